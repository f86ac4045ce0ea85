"""Fractional max pooling, and unpooling."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from torch_accel.ops._checks import require, require_dtype, require_floating
from torch_accel.ops._registry import composition


def _window_starts(samples: Tensor, inputs: int, outputs: int, kernel: int) -> Tensor:
    """Graham's pseudo-random sequence, for each channel's sample in [0, 1)."""
    last = inputs - kernel
    step = samples.new_full((), last) / max(outputs - 1, 1)
    samples = samples[..., None]
    places = torch.arange(outputs, device=samples.device)
    starts = ((places + samples) * step).long() - (samples * step).long()
    return starts.masked_fill_(places == outputs - 1, last).clamp_(0, last)


@composition("fractional_max_pool2d", "fractional_max_pool3d")
def fractional_max_pool(
    self: Tensor, kernel: Sequence[int], output_size: Sequence[int], samples: Tensor
) -> tuple[Tensor, Tensor]:
    rank = len(kernel)
    require_floating("fractional_max_pool", self, samples)
    images = self if self.dim() == rank + 2 else self[None]
    batch, channels, *plane = images.shape
    require(
        samples.dim() == 3 and len(samples) >= batch and samples.shape[1:] == (channels, rank),
        f"Expect _random_samples to have shape {[batch, channels, rank]}, "
        f"but got {list(samples.shape)}",
    )
    starts = taps = torch.zeros(1, dtype=torch.int64, device=self.device)
    for dim, size in enumerate(plane):
        # In two dimensions, the width's sample comes first.
        sample = samples[:batch, :, 1 - dim if rank == 2 else dim]
        along = _window_starts(sample, size, output_size[dim], kernel[dim])
        starts = (starts[..., None] * size + along[..., None, :]).flatten(-2)
        taps = (taps[:, None] * size + torch.arange(kernel[dim], device=self.device)).flatten()
    windows = starts[..., None] + taps
    values, best = images.flatten(2).gather(2, windows.flatten(2)).view(windows.shape).max(-1)
    shape = (*self.shape[:-rank], *output_size)
    return values.view(shape), (starts + taps[best]).view(shape)


@composition("fractional_max_pool2d_backward", "fractional_max_pool3d_backward")
def fractional_max_pool_backward(
    grad: Tensor, self: Tensor, kernel: Sequence[int], output_size: Sequence[int], indices: Tensor
) -> Tensor:
    rank = len(kernel)
    shape = (*self.shape[:-rank], *output_size)
    require(
        grad.shape == indices.shape == shape,
        f"fractional_max_pool_backward(): gradOutput sizes unexpected: {list(grad.shape)}",
    )
    result = self.new_zeros(self.shape)
    result.flatten(-rank).scatter_add_(-1, indices.flatten(-rank), grad.flatten(-rank))
    return result


def _unpool(rank: int, self: Tensor, indices: Tensor, size: Sequence[int]) -> Tensor:
    name = f"max_unpool{rank}d"
    require_floating(name, self)
    require_dtype(name, indices, torch.int64)
    require(
        len(size) == rank and min(size) >= 0,
        f"There should be exactly {rank} non-negative elements in output_size, but got {size}",
    )
    require(
        self.dim() in (rank + 1, rank + 2) and 0 not in self.shape[1:],
        f"{name}(): Expected input to have {rank + 1} or {rank + 2} dimensions, with non-zero "
        f"size for non-batch dimensions, but got {list(self.shape)}",
    )
    require(
        self.shape == indices.shape,
        f"Expected shape of indices to be same as that of the input tensor ({list(self.shape)}) "
        f"but got indices tensor with shape: {list(indices.shape)}",
    )
    require(
        ((indices >= 0) & (indices < math.prod(size))).all(),
        f"Found an invalid max index (output volumes are of size {'x'.join(map(str, size))})",
    )
    result = self.new_zeros(*self.shape[:-rank], *size)
    result.flatten(-rank).scatter_(-1, indices.flatten(-rank), self.flatten(-rank))
    return result


@composition("max_unpool2d")
def max_unpool2d(self: Tensor, indices: Tensor, size: Sequence[int]) -> Tensor:
    layout = torch._prims_common.suggest_memory_format(self)
    return _unpool(2, self, indices, size).contiguous(memory_format=layout)


@composition("max_unpool3d")
def max_unpool3d(
    self: Tensor,
    indices: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
) -> Tensor:
    require(len(stride) == len(padding) == 3, "There should be exactly three strides and paddings")
    require(min(stride) > 0, f"strides should be greater than zero, but got stride: {stride}")
    return _unpool(3, self, indices, size)
