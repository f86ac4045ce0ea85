"""Operators that make complex numbers."""

import torch
from torch import Tensor

from torch_accel.ops.on_demand.complex_numbers.pair import Number, join
from torch_accel.ops.on_demand.rules import complex_rule, decline_unless, rule


def _require_parts(first: Tensor, second: Tensor) -> None:
    decline_unless(
        first.dtype == second.dtype and first.dtype in (torch.half, torch.float, torch.double)
    )


@rule("complex")
def from_parts(real: Tensor, imag: Tensor) -> Tensor:
    _require_parts(real, imag)
    return join(real.to(imag.device) if real.is_cpu else real, imag)


@rule("polar")
def polar(size: Tensor, angle: Tensor) -> Tensor:
    _require_parts(size, angle)
    return join(size * angle.cos(), size * angle.sin())


@complex_rule("eye.out")
def eye(*sizes: int, out: Tensor) -> Tensor:
    real = torch.eye(sizes[0], sizes[-1], dtype=out.dtype.to_real(), device=out.device)
    return out.resize_(real.shape).copy_(real)


def _line(start: Number, end: Number, steps: int, like: Tensor) -> Tensor:
    decline_unless(like.is_complex())
    real, imag = (
        torch.linspace(a, b, steps, dtype=like.dtype.to_real(), device=like.device)
        for a, b in ((start.real, end.real), (start.imag, end.imag))
    )
    return join(real, imag)


def _fill(out: Tensor, values: Tensor) -> Tensor:
    if out.numel() != values.numel():
        out.resize_(values.shape)
    return out.copy_(values.view(out.shape))


@complex_rule("linspace.out")
def linspace(start: Number, end: Number, steps: int, *, out: Tensor) -> Tensor:
    return _fill(out, _line(start, end, steps, out))


@complex_rule("logspace.out")
def logspace(start: Number, end: Number, steps: int, base: float, *, out: Tensor) -> Tensor:
    return _fill(out, torch.pow(base, _line(start, end, steps, out)))


@complex_rule("uniform_")
def uniform_(self: Tensor, low: float, high: float, *, generator: torch.Generator | None) -> Tensor:
    torch.view_as_real(self).uniform_(low, high, generator=generator)
    return self


@complex_rule("normal_")
def normal_(self: Tensor, mean: float, std: float, *, generator: torch.Generator | None) -> Tensor:
    decline_unless(std >= 0)
    # Each part has half of the variance.
    torch.view_as_real(self).normal_(mean, std * 0.5**0.5, generator=generator)
    return self
