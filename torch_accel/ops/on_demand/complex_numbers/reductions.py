"""The reductions and scans of complex numbers that are not linear."""

import math
from typing import Any

import torch
from torch import Tensor

from torch_accel.ops.on_demand.complex_numbers.pair import parts
from torch_accel.ops.on_demand.precision import in_double_if_small
from torch_accel.ops.on_demand.rules import Function, complex_rule, decline_unless

aten = torch.ops.aten


def _register_on_truth(name: str) -> None:
    complex_rule(name)(lambda self, *args: getattr(aten, name)(self != 0, *args))


for _name in ("all", "any", "count_nonzero", "nonzero"):
    _register_on_truth(_name)


@complex_rule("equal")
def equal(self: Tensor, other: Tensor) -> bool:
    return self.shape == other.shape and bool((self == other).all())


def _register_norm(name: str) -> None:
    @complex_rule(name)
    def call(self: Tensor, *args: Any, dtype: torch.dtype | None = None) -> Any:
        wide = dtype or self.dtype
        decline_unless(self.is_complex() and torch.promote_types(self.dtype, wide) == wide)
        return getattr(aten, name)(self.to(wide).abs(), *args)


_register_norm("linalg_vector_norm")
_register_norm("norm")


@complex_rule("var", casts=True)
def var(self: Tensor, dim: list[int] | None, **options: Any) -> Tensor:
    real, imag = (torch.var(part, dim, **options) for part in parts(self))
    return real + imag


@complex_rule("std", casts=True)
def std(self: Tensor, dim: list[int] | None, **options: Any) -> Tensor:
    return var(self, dim, **options).sqrt()


@complex_rule("var_mean")
def var_mean(self: Tensor, dim: list[int] | None, **options: Any) -> tuple[Tensor, Tensor]:
    return var(self, dim, **options), self.mean(dim, options["keepdim"])


@complex_rule("std_mean")
def std_mean(self: Tensor, dim: list[int] | None, **options: Any) -> tuple[Tensor, Tensor]:
    variance, mean = var_mean(self, dim, **options)
    return variance.sqrt(), mean


@complex_rule("prod", casts=True)
def prod(
    self: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: torch.dtype | None
) -> Tensor:
    x = self.to(dtype or self.dtype)
    if dim is None:
        x, dim = x.flatten(), 0
    if x.dim() == 0:
        return x.squeeze(dim).clone()
    x = x.movedim(dim, 0)
    # Halving takes a logarithmic number of launches.
    while len(x) != 1:
        if len(x) % 2 or len(x) == 0:
            x = torch.cat([x, x.new_ones(1, *x.shape[1:])])
        if len(x) > 1:
            x = torch.mul(*x.chunk(2))
    return (x.movedim(0, dim) if keepdim else x[0]).clone()


def _scan(combine: Function, self: Tensor, dim: int) -> Tensor:
    result = self.clone(memory_format=torch.contiguous_format)
    x = torch.atleast_1d(result).movedim(dim, 0)
    for level in range(math.ceil(math.log2(max(len(x), 1)))):
        x[1 << level :] = combine(x[: -(1 << level)], x[1 << level :])
    return result


@complex_rule("cumprod", casts=True)
def cumprod(self: Tensor, dim: int, *, dtype: torch.dtype | None) -> Tensor:
    return _scan(torch.mul, self.to(dtype or self.dtype), dim)


@complex_rule("_logcumsumexp")
@in_double_if_small
def logcumsumexp(self: Tensor, dim: int) -> Tensor:
    result = _scan(torch.logaddexp, self, dim)
    terms, sums = (torch.atleast_1d(x).movedim(dim, -1) for x in (self, result))
    # The imaginary part is free up to whole turns. Summed in order, as on the CPU, it stays near
    # that of the larger of each term and the sum before it.
    previous, position = sums.roll(1, -1), torch.arange(sums.shape[-1], device=self.device)
    leads = (terms.real >= previous.real) | (position == 0)
    turns = ((terms.imag.where(leads, previous.imag) - sums.imag) / math.tau).round()
    total = turns.nan_to_num_(0, 0, 0).cumsum(-1)
    last_lead = (position * leads).cummax(-1).values
    sums.imag.add_(total - (total - turns).gather(-1, last_lead), alpha=math.tau)
    return result
