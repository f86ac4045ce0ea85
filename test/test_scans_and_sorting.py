"""Scans, and the compaction, sorting and searching that depend on order."""

import pytest
import torch

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")

NAN, INF = float("nan"), float("inf")
SPECIAL = torch.tensor([-INF, -INF, 1, -0.0, 0, 1, -2, INF, INF, NAN, 3, -NAN])


@pytest.mark.parametrize("dim", [0, -1])
@pytest.mark.parametrize("scan", [torch.cumsum, torch.cumprod, torch.logcumsumexp, torch.cummax])
def test_scans(scan, dim):
    assert_parity(scan, torch.randn(5, 2, 300), dim)


@pytest.mark.parametrize("scan", [torch.logcumsumexp, torch.cummax, torch.cummin])
def test_scans_of_special_values(scan):
    assert_parity(scan, SPECIAL, 0)


def test_cumsum():
    assert_parity(torch.cumsum, torch.randn(4, 9, requires_grad=True), 1)
    assert_parity(torch.cumsum, torch.rand(99) > 0.5, 0)
    assert_parity(torch.cumsum, torch.tensor(2.0), 0)


@pytest.mark.fp64
def test_a_long_cumsum_carries_a_double():
    assert_parity(torch.cumsum, torch.full((1_000_000,), 0.1), 0, rtol=1e-7)


@pytest.mark.parametrize("shape", [(), (0, 3), (4, 5, 6)])
def test_nonzero(shape):
    assert_parity(torch.nonzero, torch.randn(shape).relu())


def test_masked_select_and_scatter():
    x, mask = torch.randn(4, 6, requires_grad=True), torch.arange(6) % 2 == 0
    assert_parity(torch.masked_select, x, mask)
    assert_parity(torch.masked_scatter, x, mask, torch.randn(5, 3).t())


def test_repeat_interleave():
    x, repeats = torch.randn(4, 3, requires_grad=True), torch.tensor([2, 0, 3, 0])
    assert_parity(torch.repeat_interleave, x, repeats, dim=0)
    assert_parity(torch.repeat_interleave, x, repeats, dim=0, output_size=5)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    "x",
    [
        SPECIAL,
        SPECIAL.double(),
        torch.tensor([0, 2**63 - 1, -(2**63), -1]),
        torch.tensor(1.0),
        torch.empty(0, 3),
        (torch.arange(100_003.0) * 7919) % 1000,
        (torch.arange(7000.0).view(70, 100) * 7919) % 13,
    ],
)
def test_sort_is_stable(x, descending):
    assert_parity(torch.sort, x, dim=0, descending=descending, stable=True)


@pytest.mark.parametrize("k", [0, 1, 50, 3000, 50_001])
def test_topk(k):
    distinct = torch.randperm(2 * 50_001).view(2, -1).float().requires_grad_()
    assert_parity(torch.topk, distinct, k)
    assert_parity(torch.topk, distinct, k, largest=False)


@pytest.mark.parametrize("right", [False, True])
def test_searching(right):
    unsorted, values = torch.randint(9, (3, 16)), torch.randint(-1, 11, (3, 20))
    ordered, sorter = unsorted.sort()
    assert_parity(torch.searchsorted, ordered, values, right=right)
    assert_parity(torch.searchsorted, unsorted, values, right=right, sorter=sorter)
    assert_parity(torch.searchsorted, ordered[0], 4.5, right=right)
    assert_parity(torch.bucketize, SPECIAL, ordered[0], right=right, out_int32=True)
    assert_parity(torch.bucketize, values, ordered[0, :0], right=right)


def test_bad_values():
    x = torch.ones(4, device="npu")
    with pytest.raises(RuntimeError, match="source < number of ones in mask"):
        x.masked_scatter(x.bool(), x[:3]).cpu()
    with pytest.raises(RuntimeError, match="can not be negative"):
        torch.repeat_interleave(torch.tensor([1, -1]).npu())
    with pytest.raises(RuntimeError, match="output_size does not match"):
        torch.repeat_interleave(torch.tensor([1, 1]).npu(), output_size=3).cpu()
