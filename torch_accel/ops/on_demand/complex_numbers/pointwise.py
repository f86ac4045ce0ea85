"""The pointwise operators on complex numbers."""

import math
from typing import Any

import torch
from torch import Tensor

from torch_accel.ops.on_demand.complex_numbers import elementary as f
from torch_accel.ops.on_demand.complex_numbers.pair import Number, Pair, choose, join, parts
from torch_accel.ops.on_demand.rules import Function, complex_rule, decline_unless, is_complex, rule

Operand = Tensor | Number


def _promoted(operands: tuple[Operand, ...]) -> torch.dtype:
    # Tensors with dimensions have the most say, so one of them goes first.
    first, *rest = sorted(operands, key=lambda x: -x.dim() if isinstance(x, Tensor) else 1)
    assert isinstance(first, Tensor)
    dtype = first.dtype
    for other in rest:
        dtype = torch.promote_types(dtype, torch.result_type(first, other))
    return dtype


def evaluate(formula: Function, *operands: Operand) -> Tensor:
    """Applies a function of Pairs, which gives a Pair, a real tensor or a mask."""
    dtype = _promoted(operands)
    decline_unless(dtype.is_complex)
    tensors = [x for x in operands if isinstance(x, Tensor)]
    device = next((x for x in tensors if not x.is_cpu), tensors[0]).device
    part_dtype = torch.promote_types(dtype.to_real(), torch.float32)
    result = formula(*(Pair.of(x, part_dtype, device) for x in operands))
    if isinstance(result, Pair):
        return join(result.re, result.im, dtype=dtype)
    assert isinstance(result, Tensor)
    return result.to(dtype.to_real()) if result.is_floating_point() else result


def _lerp(start: Pair, end: Pair, weight: Pair) -> Pair:
    step = end - start
    return choose(abs(weight) < 0.5, start + weight * step, end - step * (-weight + 1))


_FORMULAS: dict[str, Function] = {
    "abs": abs,
    "angle": lambda z: torch.atan2(z.im, z.re),
    "neg": lambda z: -z,
    "sgn": f.sgn,
    "reciprocal": f.reciprocal,
    "sqrt": f.sqrt,
    "rsqrt": lambda z: f.reciprocal(f.sqrt(z)),
    "exp": f.exp,
    "exp2": lambda z: f.exp(z * math.log(2)),
    "expm1": f.expm1,
    "log": f.log,
    "log2": lambda z: f.log(z) / math.log(2),
    "log10": lambda z: f.log(z) / math.log(10),
    "log1p": f.log1p,
    "logaddexp": f.logaddexp,
    "sigmoid": f.sigmoid,
    "silu": lambda z: z * f.sigmoid(z),
    "sinc": f.sinc,
    "sin": f.sin,
    "cos": lambda z: f.cosh(z.times_i()),
    "tan": lambda z: f.tanh(z.times_i()).over_i(),
    "sinh": f.sinh,
    "cosh": f.cosh,
    "tanh": f.tanh,
    "asin": f.asin,
    "acos": f.acos,
    "atan": lambda z: f.atanh(z.times_i()).over_i(),
    "asinh": lambda z: f.asin(z.times_i()).over_i(),
    "acosh": f.acosh,
    "atanh": f.atanh,
    "lerp": _lerp,
    "sigmoid_backward": lambda grad, y: grad * (y * (-y + 1)).conj(),
    "tanh_backward": lambda grad, y: grad * (-(y * y) + 1).conj(),
    "eq": lambda a, b: (a.re == b.re) & (a.im == b.im),
    "ne": lambda a, b: (a.re != b.re) | (a.im != b.im),
    "isnan": lambda z: z.re.isnan() | z.im.isnan(),
    "logical_not": Pair.is_zero,
    "logical_and": lambda a, b: ~(a.is_zero() | b.is_zero()),
    "logical_or": lambda a, b: ~(a.is_zero() & b.is_zero()),
    "logical_xor": lambda a, b: a.is_zero() ^ b.is_zero(),
}
for _name, _formula in _FORMULAS.items():
    complex_rule(_name, casts=True)(lambda *xs, formula=_formula: evaluate(formula, *xs))

_POWERS: dict[Number, Function] = {
    2: lambda z: z * z,
    3: lambda z: z * z * z,
    -2: lambda z: f.reciprocal(z * z),
    1: lambda z: z,
    -1: f.reciprocal,
    0.5: f.sqrt,
    -0.5: _FORMULAS["rsqrt"],
}


def _times(z: Pair, factor: Number) -> Pair:
    if factor == 1:
        return z
    return z * (z.constant(factor) if isinstance(factor, complex) else factor)


@complex_rule("add", casts=True)
def add(self: Operand, other: Operand, alpha: Number = 1) -> Tensor:
    return evaluate(lambda a, b: a + _times(b, alpha), self, other)


@complex_rule("sub", casts=True)
def sub(self: Operand, other: Operand, alpha: Number = 1) -> Tensor:
    decline_unless(
        not any(getattr(x, "dtype", type(x)) in (bool, torch.bool) for x in (self, other))
    )
    return evaluate(lambda a, b: a - _times(b, alpha), self, other)


@complex_rule("mul", casts=True)
def mul(self: Operand, other: Operand) -> Tensor:
    if not is_complex(self):
        self, other = other, self
    return evaluate(lambda a, b: a * (b if is_complex(other) else b.re), self, other)


@complex_rule("div", casts=True)
def div(self: Operand, other: Operand, rounding_mode: str | None = None) -> Tensor:
    decline_unless(rounding_mode is None)
    return evaluate(lambda a, b: a / (b if is_complex(other) else b.re), self, other)


@complex_rule("addcmul", casts=True)
def addcmul(*operands: Tensor, value: Number) -> Tensor:
    return evaluate(lambda a, b, c: a + _times(b, value) * c, *operands)


@complex_rule("addcdiv", casts=True)
def addcdiv(*operands: Tensor, value: Number) -> Tensor:
    return evaluate(lambda a, b, c: a + _times(b, value) / c, *operands)


@complex_rule("pow", casts=True)
def power(base: Operand, exponent: Operand) -> Tensor:
    if not isinstance(base, Tensor) and base == 1:
        return torch.ones_like(evaluate(lambda _, z: z, base, exponent))
    if isinstance(exponent, Tensor) or exponent not in _POWERS:
        return evaluate(f.power, base, exponent)
    return evaluate(lambda z, _: _POWERS[exponent](z), base, exponent)


@complex_rule("nan_to_num")
def nan_to_num(self: Tensor, *replacements: Any) -> Tensor:
    return join(*(part.nan_to_num(*replacements) for part in parts(self)))


@rule("conj_physical")
def conj_physical(self: Tensor) -> Tensor:
    return self.conj().clone()
