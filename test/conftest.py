import pytest
import torch

import torch_accel


@pytest.fixture
def no_fallback():
    """Makes the CPU fallback an error, and the test's random inputs repeatable."""
    torch.manual_seed(0)
    with torch_accel.fallback("error"):
        yield
