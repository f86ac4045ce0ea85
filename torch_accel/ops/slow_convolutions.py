"""The CPU's own convolution backends, for code that calls them by name."""

import functools
from collections.abc import Sequence

import torch
from torch import Tensor

from torch_accel.ops._registry import composition


def _convolve(
    transposed: bool,
    self: Tensor,
    weight: Tensor,
    kernel_size: Sequence[int],
    bias: Tensor | None = None,
    *geometry: Sequence[int],
) -> Tensor:
    defaults: list[Sequence[int]] = [[1], [0], [0], [1]] if transposed else [[1], [0], [1]]
    stride, padding, *extra, dilation = list(geometry) + defaults[len(geometry) :]
    batched = self.dim() == len(kernel_size) + 2
    images = self if batched else self[None]
    output_padding = extra[0] if transposed else [0]
    result = torch.convolution(
        images, weight, bias, stride, padding, dilation, transposed, output_padding, 1
    )
    return result if batched else result[0]


composition(
    "_slow_conv2d_forward", "slow_conv3d_forward", "slow_conv_dilated2d", "slow_conv_dilated3d"
)(functools.partial(_convolve, False))
composition("slow_conv_transpose2d", "slow_conv_transpose3d")(functools.partial(_convolve, True))


@composition("_slow_conv2d_backward.output_mask")
def slow_conv2d_backward(
    grad: Tensor,
    self: Tensor,
    weight: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    geometry = (stride, padding, [1, 1], False, [0, 0], 1)
    return tuple(
        torch.ops.aten.convolution_backward(grad, self, weight, [len(weight)], *geometry, wanted)
    )
