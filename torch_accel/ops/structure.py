"""Operators that make indices, or move elements without changing them."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torch_accel.ops._checks import require, wrap_dim
from torch_accel.ops._registry import composition, decomposition

composition("channel_shuffle")(decomposition("channel_shuffle"))


@composition("trace")
def trace(self: Tensor) -> Tensor:
    require(self.dim() == 2, f"trace: expected a matrix, but got tensor with dim {self.dim()}")
    return self.diagonal().sum()


@composition("narrow_copy")
def narrow_copy(self: Tensor, dim: int, start: int, length: int) -> Tensor:
    return self.narrow(dim, start, length).clone(memory_format=torch.contiguous_format)


@composition("unfold_backward")
def unfold_backward(grad: Tensor, shape: Sequence[int], dim: int, size: int, step: int) -> Tensor:
    require(step > 0, f"step is {step} but must be > 0")
    result = grad.new_zeros(shape)
    if not shape:
        return result.add_(grad.sum())
    dim = wrap_dim(dim, result)
    places = torch.arange(shape[dim], device=grad.device).unfold(0, size, step).flatten()
    return result.index_add_(dim, places, grad.movedim(-1, dim + 1).flatten(dim, dim + 1))


def _triangle_indices(
    upper: bool, rows: int, columns: int, offset: int, options: dict[str, Any]
) -> Tensor:
    require(rows >= 0, f"row must be non-negative, got {rows}")
    require(columns >= 0, f"col must be non-negative, got {columns}")
    device = options["device"]
    # Only the rows that reach into the triangle.
    first = 0 if upper else min(max(-offset, 0), rows)
    last = min(max(columns - offset, 0), rows) if upper else rows
    row = torch.arange(first, last, device=device)
    boundary = (row + offset + (not upper)).clamp_(0, columns)
    lengths = columns - boundary if upper else boundary
    owner = torch.repeat_interleave(lengths)
    origins = lengths.cumsum(0) - (columns if upper else lengths)
    column = torch.arange(len(owner), device=device) - origins[owner]
    return torch.stack([owner + first, column]).to(options.get("dtype") or torch.int64)


@composition("tril_indices")
def tril_indices(rows: int, columns: int, offset: int = 0, **options: Any) -> Tensor:
    return _triangle_indices(False, rows, columns, offset, options)


@composition("triu_indices")
def triu_indices(rows: int, columns: int, offset: int = 0, **options: Any) -> Tensor:
    return _triangle_indices(True, rows, columns, offset, options)


@composition("range.out")
def closed_range(start: float, end: float, step: float = 1, *, out: Tensor) -> Tensor:
    require(step != 0, "step must be nonzero")
    require(math.isfinite(start) and math.isfinite(end), f"unsupported range: {start} -> {end}")
    require((end - start) * step >= 0, "upper bound and lower bound inconsistent with step sign")
    if not out.is_floating_point():
        start, step = int(start), int(step)
        require(step != 0, "step must be nonzero")
    count = int((end - start) / step) + 1
    stop = start + count * step - (step / 2 if out.is_floating_point() else 0)
    return torch.arange(start, stop, step, out=out)


@composition("nonzero_static")
def nonzero_static(self: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """Unlike nonzero, this does not wait for the device."""
    require(size >= 0, "nonzero_static: 'size' must be an non-negative integer")
    wanted = torch.arange(1, size + 1, device=self.device)
    places = torch.searchsorted((self != 0).flatten().cumsum(0), wanted)
    result = places.new_empty(size, self.dim())
    for dim, length in enumerate(self.shape):
        result[:, dim] = places // max(math.prod(self.shape[dim + 1 :]), 1) % max(length, 1)
    return result.masked_fill_(places[:, None] == self.numel(), fill_value)


@composition("hash_tensor")
def hash_tensor(
    self: Tensor, dim: Sequence[int] = (), *, keepdim: bool = False, mode: int = 0
) -> Tensor:
    """The exclusive or of the elements' bits, as doubles or as 64-bit integers."""
    require(mode == 0, f"Unknown hash_tensor mode: {mode}")
    words = self.double().view(torch.int64) if self.is_floating_point() else self.long()
    dims = sorted({wrap_dim(d, self) for d in dim} or range(self.dim())) if self.dim() else []
    for d in reversed(dims):
        while (length := words.size(d)) > 1:
            kept, folded = words.split([length - length // 2, length // 2], d)
            words = kept.clone()
            words.narrow(d, 0, length // 2).bitwise_xor_(folded)
        words = words.sum(d, keepdim)
    return words.view(torch.uint64)


@composition("_convert_indices_from_coo_to_csr")
def compress_rows(rows: Tensor, size: int, *, out_int32: bool = False) -> Tensor:
    wanted = torch.arange(size + 1, device=rows.device)
    return torch.searchsorted(rows.long().flatten(), wanted, out_int32=out_int32)


@composition("_convert_indices_from_csr_to_coo")
def expand_rows(
    starts: Tensor, columns: Tensor, *, out_int32: bool = False, transpose: bool = False
) -> Tensor:
    places = torch.arange(columns.size(-1), device=columns.device).expand_as(columns).contiguous()
    rows = torch.searchsorted(starts.long().contiguous(), places, right=True) - 1
    batches = torch.ones_like(rows).nonzero().T[:-1]
    pair = [rows.flatten(), columns.flatten().long()]
    result = torch.cat([batches, torch.stack(pair[::-1] if transpose else pair)])
    return result.int() if out_int32 else result
