"""Elementary functions of a complex number, with C99's branch cuts."""

import math

import torch
from torch import Tensor

from torch_accel.ops._registry import has_fp64
from torch_accel.ops.on_demand.complex_numbers.pair import Pair, choose


def _scaled(factor: Tensor, size: Tensor) -> Tensor:
    """The product, in which an exact zero outweighs a size that has overflowed."""
    return factor.where((factor == 0) & ~size.isfinite(), factor * size)


def _angle(z: Pair, is_moot: Tensor) -> Tensor:
    """The imaginary part, made finite where the real one alone settles the result."""
    return z.im.nan_to_num(0, 0, 0).where(is_moot, z.im)


def reciprocal(z: Pair) -> Pair:
    return z.constant(1) / z


def sgn(z: Pair) -> Pair:
    size = abs(z)
    return z / size.masked_fill(size == 0, 1)


def exp(z: Pair) -> Pair:
    size, angle = z.re.exp(), _angle(z, z.re.isneginf())
    return Pair(angle.cos() * size, angle.where(angle == 0, angle.sin() * size))


def expm1(z: Pair) -> Pair:
    half_sine = (z.im * 0.5).sin()
    return Pair(z.re.expm1() * z.im.cos() - 2 * half_sine * half_sine, z.re.exp() * z.im.sin())


def log(z: Pair) -> Pair:
    return Pair(abs(z).log(), torch.atan2(z.im, z.re))


def log1p(z: Pair) -> Pair:
    plain = log(z + 1)
    near_zero = 0.5 * (z.re * (z.re + 2) + z.im * z.im).log1p()
    return Pair(near_zero.where(abs(z) < 0.5, plain.re), plain.im)


def sqrt(z: Pair) -> Pair:
    larger = (0.5 * abs(z) + 0.5 * z.re.abs()).sqrt()
    smaller = z.im.abs() / (2 * larger.masked_fill(larger == 0, 1))
    smaller = smaller.where(~z.im.isinf(), larger)
    right = z.re >= 0
    return Pair(larger.where(right, smaller), smaller.where(right, larger).copysign(z.im))


def power(base: Pair, exponent: Pair) -> Pair:
    # The exponential magnifies the rounding error of its argument.
    wide = torch.double if has_fp64(base.re.device) else base.re.dtype
    result = exp(exponent.to(wide) * log(base.to(wide))).to(base.re.dtype)
    result = choose(base.is_zero() & (exponent.re > 0), base.constant(0), result)
    return choose(exponent.is_zero(), base.constant(1), result)


def sinh(z: Pair) -> Pair:
    return Pair(z.im.cos() * z.re.sinh(), _scaled(z.im.sin(), z.re.cosh()))


def cosh(z: Pair) -> Pair:
    return Pair(z.im.cos() * z.re.cosh(), _scaled(z.im.sin(), z.re.sinh()))


def tanh(z: Pair) -> Pair:
    # Dividing through by cosh squared leaves nothing to overflow or cancel.
    slope, size, angle = z.re.tanh(), z.re.cosh(), _angle(z, z.re.isinf())
    cosine, sine = angle.cos() / size, angle.sin() / size
    return Pair(slope, sine * cosine) / slope.square().addcmul(cosine, cosine)


def sin(z: Pair) -> Pair:
    return sinh(z.times_i()).over_i()


# The inverse functions follow Kahan, "Branch Cuts for Complex Elementary Functions".
def asin(z: Pair) -> Pair:
    below, above = sqrt(-z + 1), sqrt(z + 1)
    across = (below * above).re.where(z.re.isfinite(), z.im.abs())
    return Pair(torch.atan2(z.re, across), (below.conj() * above).im.asinh())


def acos(z: Pair) -> Pair:
    below, above = sqrt(-z + 1), sqrt(z + 1)
    angle = 2 * torch.atan2(below.re, above.re)
    angle = angle.where(z.re.isfinite(), torch.atan2(z.im.abs(), z.re))
    return Pair(angle, (above.conj() * below).im.asinh())


def acosh(z: Pair) -> Pair:
    angle = acos(z)
    return Pair(angle.im.abs(), angle.re.copysign(z.im))


def atanh(z: Pair) -> Pair:
    x, y = z.re.abs(), z.im
    distance = torch.hypot(1 - x, y)
    real = 0.25 * (4 * (x / distance) / distance).log1p()
    real = real.where(distance > 0.5, 0.5 * (torch.hypot(1 + x, y).log() - distance.log()))
    angle = 0.5 * torch.atan2(y, 0.5 * ((1 - x) * (1 + x) - y * y))
    angle = angle.masked_fill(y.isinf(), math.pi / 2).copysign(y)
    return Pair(real.masked_fill(distance.isinf(), 0).copysign(z.re), angle)


def sigmoid(z: Pair) -> Pair:
    left = z.re < 0
    small = exp(choose(left, z, -z))
    return choose(left, small, z.constant(1)) / (small + 1)


def sinc(z: Pair) -> Pair:
    return choose(z.is_zero(), z.constant(1), sin(z * math.pi) / (z * math.pi))


def logaddexp(a: Pair, b: Pair) -> Pair:
    ordered = a.re < b.re
    low, high = choose(ordered, a, b), choose(ordered, b, a)
    # Equal infinities have no difference.
    gap = Pair((low.re - high.re).masked_fill(low.re == high.re, 0), low.im - high.im)
    return choose(low.re == -math.inf, high, high + log1p(exp(gap)))
