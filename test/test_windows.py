"""Pooling, upsampling, edge padding and unfolding."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


LINE, IMAGE, VOLUME = (2, 5, 23), (2, 5, 11, 38), (2, 3, 6, 7, 9)

CASES = [
    (nn.MaxPool1d(3, 2, return_indices=True), LINE),
    (nn.MaxPool2d(3, 2, 1, return_indices=True), IMAGE),
    (nn.MaxPool2d((2, 3), (3, 2), 1, 2, ceil_mode=True), IMAGE[1:]),
    (nn.MaxPool2d(2), (0, 3, 4, 4)),
    (nn.MaxPool3d(3, 2, 1, return_indices=True, ceil_mode=True), VOLUME),
    (nn.AvgPool2d(3, 2, 1, ceil_mode=True), IMAGE),
    (nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False), IMAGE),
    (nn.AvgPool2d(2, divisor_override=-3), IMAGE),
    (nn.AvgPool3d((2, 3, 2), 2, 1), VOLUME),
    (nn.AdaptiveAvgPool2d((4, 19)), IMAGE),
    (nn.AdaptiveAvgPool2d((13, 50)), IMAGE),
    (nn.AdaptiveAvgPool3d((4, 3, 2)), VOLUME),
    (nn.AdaptiveMaxPool2d((4, 7), return_indices=True), IMAGE),
    (nn.AdaptiveMaxPool3d((4, 3, 2), return_indices=True), VOLUME),
    (nn.Upsample(scale_factor=1.7), IMAGE),
    (nn.Upsample((4, 9, 5), mode="nearest-exact"), VOLUME),
    (nn.Upsample(9, mode="linear"), LINE),
    (nn.Upsample(scale_factor=2.3, mode="bilinear"), IMAGE),
    (nn.Upsample((7, 50), mode="bilinear", align_corners=True), IMAGE),
    (nn.Upsample((4, 9, 9), mode="trilinear"), VOLUME),
    (nn.ReflectionPad1d((3, -2)), LINE),
    (nn.ReflectionPad2d((3, 1, 10, 2)), IMAGE),
    (nn.ReplicationPad2d((3, -1, 20, 0)), IMAGE),
    (nn.ReplicationPad3d(2), VOLUME),
    (nn.Unfold((2, 3), 2, 1, (1, 2)), IMAGE),
    (nn.Fold((5, 6), 2, padding=1), (2, 12, 42)),
]


@pytest.mark.parametrize(("layer", "shape"), CASES, ids=str)
def test_outputs_and_gradients(layer, shape):
    assert_parity(layer, torch.randn(shape, requires_grad=True))


@pytest.mark.parametrize("layer", [nn.MaxPool2d(3, 2, 1), nn.AdaptiveAvgPool2d((4, 19))], ids=str)
def test_channels_last_is_kept(layer):
    image = torch.randn(IMAGE).to(memory_format=torch.channels_last).requires_grad_()
    assert_parity(layer, image)
    assert layer(image.npu()).stride() == layer(image).stride()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64, torch.int64])
@pytest.mark.parametrize("pool", [F.max_pool2d, F.avg_pool2d])
def test_other_dtypes(pool, dtype):
    image = (torch.randn(IMAGE) * 50).to(dtype).requires_grad_(dtype.is_floating_point)
    assert_parity(pool, image, 3, 2, 1)


def test_max_pool_breaks_ties_as_the_cpu_does():
    values = torch.tensor([-torch.inf] * 12 + [1.0] * 3 + [torch.nan])
    image = values[torch.randint(len(values), IMAGE)].requires_grad_()
    assert_parity(F.max_pool2d, image, 3, 2, 1, return_indices=True)


def test_a_wide_sliding_window_needs_little_memory():
    signal = torch.randn(1, 4, 6000)
    on_device = signal.npu()
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_allocated()
    torch.testing.assert_close(F.avg_pool1d(on_device, 400, 1).cpu(), F.avg_pool1d(signal, 400, 1))
    assert torch.npu.max_memory_allocated() - before < 20 * signal.nbytes


def max_pool_backward(grad, indices, **out):
    image = grad.new_ones(1, 4, 6)
    backward = torch.ops.aten.max_pool2d_with_indices_backward
    return backward(grad, image, [2], [2], [0], [1], False, indices, **out)


def test_max_pool_backward_into_a_strided_output():
    _, indices = F.max_pool2d(torch.randn(1, 4, 6), 2, return_indices=True)
    grad, out = torch.randn(1, 2, 3), torch.ones(1, 6, 4, device="npu").mT
    max_pool_backward(grad.npu(), indices.npu(), grad_input=out)
    assert torch.equal(out.cpu(), max_pool_backward(grad, indices))


def test_max_pool_backward_reports_an_index_out_of_range():
    grad = torch.ones(1, 2, 3, device="npu")
    with pytest.raises(IndexError, match="24"):
        max_pool_backward(grad, torch.full_like(grad, 24, dtype=torch.int64)).cpu()


def test_bad_arguments_are_refused():
    volume = torch.ones(VOLUME, device="npu")
    with pytest.raises(RuntimeError, match="Output size is too small"):
        F.max_pool3d(volume, 8)
    with pytest.raises(RuntimeError, match="Padding size should be less"):
        F.pad(volume[0], (9, 0, 0, 0), "reflect")
    with pytest.raises(RuntimeError, match="batches and channels"):
        torch.ops.aten._adaptive_avg_pool3d_backward(volume, volume[:1])
    with pytest.raises(RuntimeError, match="number of sliding blocks"):
        F.fold(torch.ones(1, 4, 5, device="npu"), (4, 4), 2)
