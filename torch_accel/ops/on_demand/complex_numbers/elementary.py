"""Elementary functions of a complex number, with C99's branch cuts."""

import math

import torch
from torch import Tensor

from torch_accel.ops._registry import has_fp64
from torch_accel.ops.on_demand.complex_numbers.pair import Pair, choose


def _scaled(factor: Tensor, size: Tensor) -> Tensor:
    """The product, in which an exact zero outweighs a size that has overflowed."""
    return factor.where((factor == 0) & ~size.isfinite(), factor * size)


def reciprocal(z: Pair) -> Pair:
    return z.constant(1) / z


def sgn(z: Pair) -> Pair:
    size = abs(z)
    return z / size.masked_fill(size == 0, 1)


def exp(z: Pair) -> Pair:
    size = z.re.exp()
    return Pair(z.im.cos() * size, _scaled(z.im.sin(), size))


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
    slope, sech = z.re.tanh(), z.re.cosh().reciprocal()
    cosine, sine = z.im.cos() * sech, z.im.sin() * sech
    return Pair(slope, sine * cosine) / (slope * slope + cosine * cosine)


def sin(z: Pair) -> Pair:
    return sinh(z.times_i()).over_i()


# The inverse functions follow Kahan, "Branch Cuts for Complex Elementary Functions".
def asin(z: Pair) -> Pair:
    below, above = sqrt(-z + 1), sqrt(z + 1)
    return Pair(torch.atan2(z.re, (below * above).re), (below.conj() * above).im.asinh())


def acos(z: Pair) -> Pair:
    below, above = sqrt(-z + 1), sqrt(z + 1)
    return Pair(2 * torch.atan2(below.re, above.re), (above.conj() * below).im.asinh())


def acosh(z: Pair) -> Pair:
    angle = acos(z)
    return Pair(angle.im.abs(), angle.re.copysign(z.im))


def atanh(z: Pair) -> Pair:
    x, y = z.re.abs(), z.im
    distance = torch.hypot(1 - x, y)
    real = 0.25 * (4 * (x / distance) / distance).log1p()
    real = real.where(distance > 0.5, 0.5 * (torch.hypot(1 + x, y).log() - distance.log()))
    return Pair(real.copysign(z.re), 0.5 * torch.atan2(2 * y, (1 - x) * (1 + x) - y * y))


def sigmoid(z: Pair) -> Pair:
    left = z.re < 0
    small = exp(choose(left, z, -z))
    return choose(left, small, z.constant(1)) / (small + 1)


def sinc(z: Pair) -> Pair:
    return choose(z.is_zero(), z.constant(1), sin(z * math.pi) / (z * math.pi))


def logaddexp(a: Pair, b: Pair) -> Pair:
    ordered = a.re < b.re
    low, high = choose(ordered, a, b), choose(ordered, b, a)
    return choose(low.re == -math.inf, high, high + log1p(exp(low - high)))
