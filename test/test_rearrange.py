"""Concatenation, flips, triangles and ranges."""

import pytest
import torch

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


@pytest.mark.parametrize(
    "rearrange",
    [
        lambda x: torch.cat([x, x[:, :2], x[:, :0], x.new_empty(0)], -2),
        lambda x: torch.cat([x.half(), x.flip(0)]),
        lambda x: torch.stack([x, x], -1),
        lambda x: x.mT.flip(0, -1),
        lambda x: x.roll((1, -9), (0, 2)),
        lambda x: x.tril(-1),
        lambda x: x.mT.triu(2),
    ],
)
def test_rearranging(rearrange):
    assert_parity(rearrange, torch.randn(3, 5, 7, requires_grad=True))


@pytest.mark.parametrize(
    "make",
    [
        lambda device: torch.arange(2**60, 2**60 + 9, 2, device=device),
        lambda device: torch.arange(1, -2, -0.01, device=device),
        lambda device: torch.arange(0, device=device),
        lambda device: torch.linspace(-1, 3, 50, device=device),
        lambda device: torch.linspace(2, 3, 1, device=device),
        lambda device: torch.linspace(0, 10, 4, dtype=torch.int32, device=device),
        lambda device: torch.logspace(-2, 2, 9, base=3, device=device),
        lambda device: torch.eye(3, 5, dtype=torch.bool, device=device),
    ],
)
def test_ranges(make):
    assert_parity(make, torch.device("cpu"))


def test_bad_arguments():
    with pytest.raises(RuntimeError, match="step must be nonzero"):
        torch.arange(0, 1, 0, device="npu")
    with pytest.raises(RuntimeError, match="same device"):
        torch.cat([torch.ones(2, device="npu"), torch.ones(2)])
