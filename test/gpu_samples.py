"""Work that takes every path of the GPU schedules, and is small enough for a simulator.

test_gpu_schedules.py runs it in new processes. Usage: gpu_samples.py FAMILY...
"""

import sys

import torch
import torch.nn.functional as F

import torch_accel
from torch_accel.testing import assert_parity


def whole(*shape):
    """Whole numbers, whose sums are exact in any order."""
    return torch.randint(-3, 4, shape).float()


def assert_exact(function, *inputs):
    assert_parity(function, *inputs, rtol=0, atol=0)


def maps():
    for size in (1, 7, 1030):
        assert_exact(torch.add, whole(size), whole(size))
    assert_exact(torch.add, whole(1031)[1:], whole(1030))
    assert_exact(torch.add, whole(515).half(), whole(515).half())
    assert_exact(torch.add, whole(3, 5, 7), whole(3, 1, 7))
    assert_exact(torch.add, whole(37, 21), whole(21, 37).t())
    assert_exact(lambda x: x[:, ::2].mul_(2), whole(9, 14))


def reductions():
    for shape in ((1, 1), (37, 19), (3, 1030), (1, 33_001)):
        assert_exact(lambda x: x.sum(1), whole(*shape))
    for shape in ((5, 300), (300, 37), (1100, 33)):
        assert_exact(lambda x: x.sum(0), whole(*shape))
    assert_exact(lambda x: x.sum((0, 2)), whole(6, 5, 49))
    assert_exact(lambda x: x.sum(0), whole(0, 3))


def passes():
    for shape in ((9, 70), (1, 33_001)):
        assert_parity(lambda x: x.softmax(1) * x.size(1), torch.randn(shape))
    assert_exact(lambda x: x.max(0), whole(700, 20))
    assert_parity(torch.nn.BatchNorm2d(3), torch.randn(4, 3, 5, 7))


def fused_reductions():
    # The broadcast cuts the 39 * 7 elements of a row into two dimensions.
    x, y = torch.randn(6, 39, 7).npu(), torch.randn(39, 1).npu()
    results, launches = [], []
    for mode in (False, "always"):
        with torch_accel.fusion(mode):
            torch_accel.reset_stats()
            results.append([(x * y).view(6, -1).sum(1).cpu(), (x * y).view(-1, 7).sum(0).cpu()])
            launches.append(torch_accel.stats().launches)
    assert launches[1] == launches[0] - 2, launches
    assert all(map(torch.equal, *results))


def scatters():
    # The last write must win.
    index = torch.randint(0, 9, (100, 3))
    assert_exact(lambda x, i, y: x.scatter(0, i, y), whole(9, 3), index, torch.randn(100, 3))
    assert_exact(lambda x, i, y: x.index_add(0, i, y), whole(9, 5), index[:, 0], whole(100, 5))


def products():
    assert_exact(torch.bmm, whole(2, 67, 19), whole(2, 19, 9))
    # The filler beyond the end of k must not turn an infinity into NaN.
    assert_exact(torch.mm, torch.full((9, 19), torch.inf), torch.full((19, 9), torch.inf))
    assert_exact(lambda a, b: a.t() @ b.t(), whole(530, 9), whole(7, 530))
    assert_exact(
        lambda x, w, b: F.conv2d(x, w, b, padding=1), whole(2, 3, 6, 5), whole(7, 3, 3, 3), whole(7)
    )


def large_tiles():
    # Enough of them to fill the device.
    assert_exact(torch.bmm, whole(8, 125, 5), whole(8, 5, 120))


def scans():
    for shape, dim in (((5, 131), 1), ((1, 33_001), 1), ((1100, 33), 0)):
        assert_exact(lambda x, dim=dim: x.cumsum(dim), whole(*shape))
    assert_exact(lambda x: x.cummax(1), whole(5, 11))


def sorts():
    for length in (5, 300):
        assert_exact(lambda x: x.sort(stable=True), whole(2, length))
    assert_exact(lambda x: x.topk(5), torch.randperm(700).float())


FAMILIES = {
    family.__name__: family
    for family in (
        maps,
        reductions,
        passes,
        fused_reductions,
        scatters,
        products,
        large_tiles,
        scans,
        sorts,
    )
}

if __name__ == "__main__":
    torch.manual_seed(0)
    with torch_accel.fallback("error"):
        for name in sys.argv[1:]:
            FAMILIES[name]()
    print(torch.npu.get_device_name())
