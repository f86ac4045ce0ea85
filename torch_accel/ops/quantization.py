"""Fake quantisation for quantisation-aware training, and products with 8-bit integers."""

import torch
from torch import Tensor

from torch_accel.ops._checks import require, require_dtype, require_floating, wrap_dim
from torch_accel.ops._registry import composition, widened

# Smaller scales overflow half precision when they are inverted.
_LEAST_SCALE = 6.1e-5


def _fake_quantize(
    self: Tensor, scale: Tensor, zero_point: Tensor, low: int, high: int
) -> tuple[Tensor, Tensor]:
    """The rounded values, and where they were not clamped."""
    require_floating("fake_quantize", self)
    require(low <= high, "`quant_min` should be less than or equal to `quant_max`.")
    steps = self.to(torch.promote_types(self.dtype, torch.float32)) * scale.float().reciprocal()
    levels = (
        (steps + zero_point).round()
        if zero_point.is_floating_point()
        else steps.round() + zero_point
    )
    clamped = levels.clamp(low, high)
    return ((clamped - zero_point) * scale).to(self.dtype), clamped == levels


def _along(axis: int, self: Tensor, vector: Tensor) -> Tensor:
    require(
        vector.shape == (self.size(axis),),
        "dimensions of scale and zero-point are not consistent with input tensor",
    )
    return vector.reshape(-1, *[1] * (self.dim() - 1 - wrap_dim(axis, self)))


def _unless_disabled(
    enabled: Tensor, self: Tensor, values: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    disabled = enabled.reshape(()) == 0
    return torch.where(disabled, self, values), mask | disabled


@composition("fake_quantize_per_tensor_affine_cachemask")
def per_tensor(
    self: Tensor, scale: float, zero_point: int, low: int, high: int
) -> tuple[Tensor, Tensor]:
    require(low <= zero_point <= high, "`zero_point` must be between `quant_min` and `quant_max`.")
    as_tensor = self.new_full((), scale, dtype=torch.float32)
    return _fake_quantize(self, as_tensor, torch.tensor(zero_point, device="cpu"), low, high)


@composition("_fake_quantize_per_tensor_affine_cachemask_tensor_qparams")
def per_tensor_with_tensors(
    self: Tensor, scale: Tensor, zero_point: Tensor, enabled: Tensor, low: int, high: int
) -> tuple[Tensor, Tensor]:
    results = _fake_quantize(self, scale.reshape(()), zero_point.reshape(()).long(), low, high)
    return _unless_disabled(enabled, self, *results)


@composition("fake_quantize_per_channel_affine_cachemask")
def per_channel(
    self: Tensor, scale: Tensor, zero_point: Tensor, axis: int, low: int, high: int
) -> tuple[Tensor, Tensor]:
    require_dtype("fake_quantize", zero_point, torch.int32, torch.float32, torch.float16)
    require(
        zero_point.is_floating_point() or ((zero_point >= low) & (zero_point <= high)).all(),
        "`zero_point` must be between `quant_min` and `quant_max`.",
    )
    return _fake_quantize(
        self, _along(axis, self, scale), _along(axis, self, zero_point), low, high
    )


def _learned_level(zero_point: Tensor, low: int, high: int) -> Tensor:
    return zero_point.round().clamp(low, high).int()


@composition("_fake_quantize_learnable_per_tensor_affine")
def learnable_per_tensor(
    self: Tensor, scale: Tensor, zero_point: Tensor, low: int, high: int, grad_factor: float = 1
) -> Tensor:
    return _fake_quantize(self, scale[0], _learned_level(zero_point[0], low, high), low, high)[0]


@composition("_fake_quantize_learnable_per_channel_affine")
def learnable_per_channel(
    self: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    axis: int,
    low: int,
    high: int,
    grad_factor: float = 1,
) -> Tensor:
    level = _along(axis, self, _learned_level(zero_point, low, high))
    return _fake_quantize(self, _along(axis, self, scale), level, low, high)[0]


@composition("_fake_quantize_learnable_per_tensor_affine_backward")
def learnable_backward(
    grad: Tensor,
    self: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    low: int,
    high: int,
    grad_factor: float = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    """Treats rounding as the identity. The scale and zero point broadcast against `self`."""
    values, inside = _fake_quantize(self, scale, _learned_level(zero_point, low, high), low, high)
    by_scale = grad * grad_factor * (values - self * inside) / scale
    by_zero_point = grad * -grad_factor * scale * ~inside
    shape = scale.shape if self.dim() else ()
    return (
        grad * inside,
        by_scale.reshape(self.shape).sum_to_size(shape).reshape(scale.shape),
        by_zero_point.reshape(self.shape).sum_to_size(shape).reshape(scale.shape),
    )


@composition("_fake_quantize_learnable_per_channel_affine_backward")
def learnable_per_channel_backward(
    grad: Tensor,
    self: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    axis: int,
    low: int,
    high: int,
    grad_factor: float = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    by_self, by_scale, by_zero_point = learnable_backward(
        grad,
        self,
        _along(axis, self, scale),
        _along(axis, self, zero_point),
        low,
        high,
        grad_factor,
    )
    return by_self, by_scale.flatten(), by_zero_point.flatten()


def _choose_parameters(
    least: Tensor, most: Tensor, low: int, high: int, symmetric: bool
) -> tuple[Tensor, Tensor]:
    """The scale and zero point of a grid that spans the observed range and holds zero."""
    least, most = least.clamp_max(0), most.clamp_min(0)
    scale = (most - least) / (high - low)
    zero_point = low - least / scale.masked_fill(scale == 0, 1)
    if symmetric:
        both_signs, half = (least < 0) & (most > 0), (high - low) // 2
        scale = torch.where(both_signs, torch.maximum(-least / (half + 1), most / half), scale)
        zero_point.masked_fill_(both_signs, (low + high) / 2)
    scale = scale.clamp_min(_LEAST_SCALE).masked_fill_(scale.reciprocal().isinf(), 0.1)
    return scale, zero_point.clamp(low, high).round()


@composition("_fused_moving_avg_obs_fq_helper")
def observe_and_quantize(
    self: Tensor,
    observer_on: Tensor,
    enabled: Tensor,
    running_min: Tensor,
    running_max: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    averaging: float,
    low: int,
    high: int,
    axis: int,
    per_row: bool = False,
    symmetric: bool = False,
) -> tuple[Tensor, Tensor]:
    rows = self.movedim(axis, 0).reshape(self.size(axis), -1) if per_row else self.reshape(1, -1)
    if per_row and running_min.numel() == 0:
        running_min.resize_(len(rows)).fill_(torch.inf)
        running_max.resize_(len(rows)).fill_(-torch.inf)
        scale.resize_(len(rows)).fill_(1)
        zero_point.resize_(len(rows)).zero_()

    def assign(state: Tensor, switch: Tensor, value: Tensor) -> None:
        state.copy_(torch.where(switch.reshape(()) != 0, value.reshape(state.shape), state))

    for running, seen in zip((running_min, running_max), rows.aminmax(dim=1), strict=True):
        average = running + averaging * (seen - running)
        assign(running, observer_on, torch.where(running.isinf(), seen, average))
    chosen = _choose_parameters(running_min, running_max, low, high, symmetric)
    for state, value in zip((scale, zero_point), chosen, strict=True):
        assign(state, enabled, value)
    grid, level = (_along(axis, self, t) if per_row else t.reshape(()) for t in (scale, zero_point))
    return _unless_disabled(enabled, self, *_fake_quantize(self, grid, level, low, high))


@composition("_int_mm")
def int_mm(self: Tensor, other: Tensor) -> Tensor:
    require_dtype("_int_mm", self, torch.int8, torch.uint8)
    require_dtype("_int_mm", other, torch.int8)
    return self.int().mm(other.int())


@composition("_weight_int8pack_mm")
@widened
def int8_weight_mm(self: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    require_floating("_weight_int8pack_mm", self)
    require_dtype("_weight_int8pack_mm", weight, torch.int8)
    return self.mm(weight.to(self.dtype).T) * scales
