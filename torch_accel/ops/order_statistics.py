"""Medians, k-th values and modes, all picked from a stable sort, which puts NaN last."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from torch_accel.ops._checks import require, wrap_dim
from torch_accel.ops._registry import composition


def _pick(
    name: str, self: Tensor, dim: int, keepdim: bool, rank_in: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """`rank_in` takes rows sorted along the last dimension, and gives a position in each."""
    dim = wrap_dim(dim, self)
    rows = torch.atleast_1d(self).movedim(dim, -1)
    require(
        rows.size(-1) > 0,
        f"{name}(): Expected reduction dim {dim} to have non-zero size.",
        IndexError,
    )
    values, indices = rows.sort(stable=True)
    rank = rank_in(values).expand(rows.shape[:-1]).unsqueeze(-1)
    shape = (*self.shape[:dim], *[1] * (keepdim and self.dim() > 0), *self.shape[dim + 1 :])
    return values.gather(-1, rank).reshape(shape), indices.gather(-1, rank).reshape(shape)


def _numbers(rows: Tensor) -> Tensor:
    return (rows == rows).sum(-1)


@composition("kthvalue")
def kthvalue(self: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    def rank_in(rows: Tensor) -> Tensor:
        require(
            1 <= k <= rows.size(-1),
            f"kthvalue(): selected number k out of range for dimension {wrap_dim(dim, self)}",
        )
        return rows.new_full((), k - 1, dtype=torch.int64)

    return _pick("kthvalue", self, dim, keepdim, rank_in)


@composition("median.dim")
def median_along(self: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    def middle_or_first_nan(rows: Tensor) -> Tensor:
        numbers = _numbers(rows)
        return numbers.masked_fill(numbers == rows.size(-1), (rows.size(-1) - 1) // 2)

    return _pick("median", self, dim, keepdim, middle_or_first_nan)


@composition("nanmedian.dim")
def nanmedian_along(self: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return _pick("median", self, dim, keepdim, lambda rows: (_numbers(rows) - 1).clamp_min(0) // 2)


def _of_nothing(self: Tensor) -> Tensor:
    return self.new_full((), math.nan, dtype=torch.float32).to(self.dtype)


@composition("median")
def median(self: Tensor) -> Tensor:
    return median_along(self.flatten(), 0)[0] if self.numel() else _of_nothing(self)


@composition("nanmedian")
def nanmedian(self: Tensor) -> Tensor:
    return nanmedian_along(self.flatten(), 0)[0] if self.numel() else _of_nothing(self)


@composition("mode")
def mode(self: Tensor, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    def end_of_first_longest_run(rows: Tensor) -> Tensor:
        positions = torch.arange(rows.size(-1), device=rows.device)
        run_starts = (positions * (rows != rows.roll(1, -1))).cummax(-1).values
        return (positions - run_starts).argmax(-1)

    return _pick("mode", self, dim, keepdim, end_of_first_longest_run)
