import pytest
import torch

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
@pytest.mark.parametrize("bias", [True, False])
def test_recurrent_layers_match_the_cpu(kind, bias):
    torch.manual_seed(0)
    assert_parity(kind(3, 5, bias=bias), torch.randn(4, 2, 3, requires_grad=True))
