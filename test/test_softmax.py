import math

import pytest
import torch

import torch_accel
from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


@pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax])
@pytest.mark.parametrize(
    "shape, dim",
    [
        ((5, 131), 1),
        ((40, 3), 1),
        ((3, 9, 50), 1),
        ((2, 70_001), 1),
        ((2000, 8), 0),
        ((), 0),
        ((3, 0), 1),
    ],
)
def test_shapes(function, shape, dim):
    assert_parity(function, (torch.randn(shape) * 3 + 100).requires_grad_(), dim)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_dtypes(dtype):
    assert_parity(torch.softmax, torch.randn(5, 70, dtype=dtype, requires_grad=True), 1)


def test_strided_input():
    assert_parity(torch.softmax, torch.randn(70, 10).t()[::2].requires_grad_(), 1)


@pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax, torch._safe_softmax])
def test_values_that_are_not_finite(function):
    x = torch.randn(4, 40)
    x[0] = x[1, 3] = -math.inf
    x[2, 5], x[3, 7] = math.inf, math.nan
    assert_parity(function, x, 1)


def test_is_one_launch():
    x = torch.randn(8, 100).npu()
    torch_accel.reset_stats()
    y = x.softmax(1)
    assert torch_accel.stats().launches == 1
    torch.testing.assert_close(y.cpu().sum(1), torch.ones(8))


def test_rejects_integers():
    with pytest.raises(NotImplementedError, match="not implemented for 'Long'"):
        torch.ones(3, dtype=torch.long, device="npu").softmax(0)
