"""Gated, randomised and masked activations."""

import math

import torch
from torch import Tensor

from torch_accel.ops._checks import require, require_dtype, require_floating, wrap_dim
from torch_accel.ops._registry import composition, reuse_cpu_composition, widened

reuse_cpu_composition("glu_backward_jvp")


def _halves(self: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    require_floating("glu", self)
    require(self.dim() > 0, "glu does not support 0-dimensional tensors")
    size = self.size(dim)
    require(size % 2 == 0, f"Halving dimension must be even, but dimension {dim} is size {size}")
    return self.narrow(dim, 0, size // 2), self.narrow(dim, size // 2, size // 2)


@composition("glu")
@widened
def glu(self: Tensor, dim: int = -1) -> Tensor:
    value, gate = _halves(self, dim)
    return value * gate.sigmoid()


@composition("glu_backward")
@widened
def glu_backward(grad: Tensor, self: Tensor, dim: int) -> Tensor:
    value, gate = _halves(self, dim)
    gate = gate.sigmoid()
    return torch.cat([grad * gate, grad * value * gate * (1 - gate)], dim)


@composition("glu_jvp")
@widened
def glu_jvp(result: Tensor, self: Tensor, tangent: Tensor, dim: int) -> Tensor:
    gate = _halves(self, dim)[1].sigmoid()
    value_tangent, gate_tangent = _halves(tangent, dim)
    return value_tangent * gate + result * gate_tangent * (1 - gate)


@composition("rrelu_with_noise")
def rrelu_with_noise(
    self: Tensor,
    noise: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: torch.Generator | None = None,
) -> Tensor:
    require_floating("rrelu", self)
    require(
        noise.shape == self.shape,
        f"noise tensor shape must match self tensor shape. Got self.shape = {list(self.shape)} "
        f"noise.shape = {list(noise.shape)}",
    )
    if not training:
        return torch.nn.functional.leaky_relu(self, (lower + upper) / 2)
    return self * noise.uniform_(lower, upper, generator=generator).masked_fill_(self > 0, 1)


@composition("_add_relu.Tensor", "_add_relu.Scalar")
def add_relu(self: Tensor, other: Tensor | float, alpha: float = 1) -> Tensor:
    return torch.add(self, other, alpha=alpha).relu_()


def expand_mask(mask: Tensor, shape: torch.Size, mask_type: int | None) -> Tensor:
    """Type 0 masks pairs of positions, type 1 each batch's keys, and type 2 single elements."""
    require(mask_type in (0, 1, 2), "Mask Type should be 0 (src_mask), 1 (key padding) or 2")
    expected: tuple[int, ...] = shape
    if mask.dim() == 2 and len(shape) == 4 and mask_type != 2:
        expected = (shape[0], shape[3]) if mask_type == 1 else shape[2:]
    require(
        mask.shape == expected,
        f"For mask_type == {mask_type} mask shape should be {list(expected)}, "
        f"but got {list(mask.shape)}",
    )
    return mask[:, None, None] if mask_type == 1 and mask.dim() < len(shape) else mask


@composition("_masked_softmax")
def masked_softmax(
    self: Tensor, mask: Tensor, dim: int | None = None, mask_type: int | None = None
) -> Tensor:
    require_dtype("masked_softmax", mask, torch.bool)
    hidden = self.masked_fill(expand_mask(mask, self.shape, mask_type), -math.inf)
    return hidden.softmax(-1 if dim is None else dim)


@composition("_masked_softmax_backward")
@widened
def masked_softmax_backward(
    grad: Tensor, output: Tensor, mask: Tensor, dim: int | None = None
) -> Tensor:
    require(mask.shape == grad.shape, "Mask shape should match grad shape")
    product = (grad * output).masked_fill_(mask, 0)
    total = product.sum(wrap_dim(-1 if dim is None else dim, output), keepdim=True)
    return (product - output * total).masked_fill_(mask, 0)
