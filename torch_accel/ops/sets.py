"""Unique elements and slices, and membership."""

import math

import torch
from torch import Tensor

from torch_accel.ops._checks import require, wrap_dim
from torch_accel.ops._registry import composition

Unique = tuple[Tensor, Tensor, Tensor]


def _runs(items: Tensor) -> Unique:
    """The first of each run of equal items, the run that each item is in, and the runs' lengths."""
    differs = items[1:] != items[:-1]
    is_first = items.new_ones(len(items), dtype=torch.bool)
    is_first[1:] = differs.flatten(1).any(1) if items.dim() > 1 else differs
    starts = is_first.nonzero().flatten()
    lengths = starts.diff(append=starts.new_full((1,), len(items)))
    return items.index_select(0, starts), is_first.cumsum(0) - 1, lengths


def _groups(items: Tensor, order: Tensor) -> Unique:
    """`order` brings equal items together."""
    values, runs, counts = _runs(items.index_select(0, order))
    return values, torch.empty_like(runs).scatter_(0, order, runs), counts


def _ranks(keys: Tensor) -> Tensor:
    """Numbers the distinct values in each row in ascending order."""
    values, order = keys.sort(stable=True)
    steps = torch.zeros_like(order)
    steps[:, 1:] = values[:, 1:] != values[:, :-1]
    return torch.empty_like(order).scatter_(1, order, steps.cumsum(1))


def _lexicographic_order(items: Tensor) -> Tensor:
    """Merges the ranks of neighbouring columns, which takes a logarithmic number of sorts."""
    keys = items.reshape(len(items), -1).T
    while len(keys) > 1:
        ranks = _ranks(keys)
        keys = ranks[::2] * len(items)
        keys[: len(ranks) // 2] += ranks[1::2]
    return keys[0].argsort(stable=True)


def _wanted(result: Unique, return_inverse: bool, return_counts: bool) -> Unique:
    values, inverse, counts = result
    return (
        values,
        inverse if return_inverse else inverse.new_empty(0),
        counts if return_counts else counts.new_empty(0),
    )


def _unique_slices(self: Tensor, dim: int, consecutive: bool) -> Unique:
    require(
        self.dim() > 0, f"Dimension specified as {dim} but tensor has no dimensions", IndexError
    )
    items = self.movedim(wrap_dim(dim, self), 0)
    require(
        0 not in items.shape[1:],
        "There are 0 sized dimensions, and they aren't selected, so unique cannot be applied",
    )
    values, inverse, counts = (
        _runs(items)
        if consecutive or len(items) == 0
        else _groups(items, _lexicographic_order(items))
    )
    return values.movedim(0, dim), inverse, counts


@composition("_unique2")
def unique(
    self: Tensor, sort: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Unique:
    items = self.flatten()
    values, inverse, counts = _groups(items, items.argsort(stable=True))
    return _wanted((values, inverse.view(self.shape), counts), return_inverse, return_counts)


@composition("_unique")
def unique_without_counts(
    self: Tensor, sort: bool = True, return_inverse: bool = False
) -> tuple[Tensor, Tensor]:
    return unique(self, sort, return_inverse)[:2]


@composition("unique_dim")
def unique_dim(self: Tensor, dim: int, *options: bool) -> Unique:
    """Like the CPU's, this sorts and returns everything, whatever the options say."""
    return _unique_slices(self, dim, consecutive=False)


@composition("unique_dim_consecutive")
def unique_dim_consecutive(self: Tensor, dim: int, *options: bool) -> Unique:
    return _unique_slices(self, dim, consecutive=True)


@composition("unique_consecutive")
def unique_consecutive(
    self: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Unique:
    if dim is not None and (dim != 0 or self.dim() != 1):
        return unique_dim_consecutive(self, dim)
    values, inverse, counts = _runs(self.flatten())
    return _wanted((values, inverse.view(self.shape), counts), return_inverse, return_counts)


@composition("isin.Tensor_Tensor", "isin.Tensor_Scalar", "isin.Scalar_Tensor")
def isin(
    elements: Tensor | float,
    members: Tensor | float,
    *,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    if not isinstance(members, Tensor):
        found = torch.as_tensor(elements).eq(members)
    elif not isinstance(elements, Tensor):
        found = members.eq(elements).any()
    elif members.numel() <= 32:
        dtype = torch.result_type(elements, members)
        found = (elements.to(dtype)[..., None] == members.to(dtype).flatten()).any(-1)
    else:
        table = members.flatten().to(torch.result_type(elements, members)).sort().values
        # NaN would mislead the search.
        searched = table.nan_to_num(math.inf, math.inf, -math.inf)
        places = torch.searchsorted(searched, elements.to(table.dtype).contiguous())
        found = table.take(places.clamp_max_(len(table) - 1)) == elements
    return ~found if invert else found
