"""A complex tensor as two real ones, whose arithmetic fuses like any other."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

Number = int | float | complex


def parts(z: Tensor) -> tuple[Tensor, Tensor]:
    """Views of the real and imaginary parts."""
    return z.real, z.imag


def join(real: Tensor, imag: Tensor, *, dtype: torch.dtype | None = None) -> Tensor:
    if real.shape != imag.shape:
        real, imag = torch.broadcast_tensors(real, imag)
    z = torch.empty_like(real, dtype=dtype or real.dtype.to_complex())
    z.real.copy_(real)
    z.imag.copy_(imag)
    return z


@dataclass
class Pair:
    re: Tensor
    im: Tensor

    @staticmethod
    def of(value: Tensor | Number, dtype: torch.dtype, device: torch.device) -> Pair:
        """`dtype` is that of the parts."""
        if isinstance(value, Tensor) and value.device != device:
            value = value.item()
        if not isinstance(value, Tensor):
            # Unlike torch.full, a copy lets a number overflow to infinity.
            numbers = torch.tensor([value.real, value.imag], dtype=dtype, device="cpu")
            return Pair(*(torch.full((), x, dtype=dtype, device=device) for x in numbers.tolist()))
        if value.is_complex():
            return Pair(*(part.to(dtype) for part in parts(value)))
        return Pair(value.to(dtype), value.new_zeros((), dtype=dtype).expand(value.shape))

    def __add__(self, other: Pair | float) -> Pair:
        if isinstance(other, Pair):
            return Pair(self.re + other.re, self.im + other.im)
        return Pair(self.re + other, self.im)

    def __sub__(self, other: Pair) -> Pair:
        return Pair(self.re - other.re, self.im - other.im)

    def __neg__(self) -> Pair:
        return Pair(-self.re, -self.im)

    def __mul__(self, other: Pair | Tensor | float) -> Pair:
        if not isinstance(other, Pair):
            return Pair(self.re * other, self.im * other)
        return Pair(
            self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re
        )

    def __truediv__(self, other: Pair | Tensor | float) -> Pair:
        if not isinstance(other, Pair):
            return Pair(self.re / other, self.im / other)
        # Scaling the divisor keeps its squares in range. Zero and infinity count as real.
        scale = torch.maximum(other.re.abs(), other.im.abs())
        unit = Pair((other.re / scale).nan_to_num(1), (other.im / scale).nan_to_num(0))
        # The squares add up to at least 1, unless the imaginary part alone is infinite.
        return (
            self * (unit.conj() / unit.re.square().addcmul(unit.im, unit.im).clamp_min(1)) / scale
        )

    def __abs__(self) -> Tensor:
        return torch.hypot(self.re, self.im)

    def to(self, dtype: torch.dtype) -> Pair:
        return Pair(self.re.to(dtype), self.im.to(dtype))

    def conj(self) -> Pair:
        return Pair(self.re, -self.im)

    def times_i(self) -> Pair:
        return Pair(-self.im, self.re)

    def over_i(self) -> Pair:
        return Pair(self.im, -self.re)

    def is_zero(self) -> Tensor:
        return (self.re == 0) & (self.im == 0)

    def constant(self, value: Number) -> Pair:
        return Pair.of(value, self.re.dtype, self.re.device)


def choose(condition: Tensor, if_true: Pair, if_false: Pair) -> Pair:
    return Pair(if_true.re.where(condition, if_false.re), if_true.im.where(condition, if_false.im))
