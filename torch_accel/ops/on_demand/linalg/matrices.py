"""Checks, layouts and small steps that the factorisations share."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from torch_accel.ops.on_demand.rules import Declined, decline_unless

# Narrower panels are worked column by column. Wider ones split in two and meet in a matmul.
PANEL = 16
_DTYPES = (torch.float, torch.double, torch.cfloat, torch.cdouble)


def require_matrices(first: Tensor, *others: Tensor) -> None:
    decline_unless(first.dtype in _DTYPES)
    decline_unless(all(x.dim() >= 2 and x.dtype == first.dtype for x in (first, *others)))


def require_square(a: Tensor, *others: Tensor) -> None:
    require_matrices(a, *others)
    decline_unless(a.shape[-1] == a.shape[-2])


def common_batch(a: Tensor, b: Tensor) -> tuple[int, ...]:
    try:
        return tuple(torch._C._infer_size(a.shape[:-2], b.shape[:-2]))
    except RuntimeError:
        raise Declined from None


def stacked(x: Tensor, batch: Sequence[int] | None = None) -> Tensor:
    """The matrices with one batch dimension, after broadcasting to `batch`. Not to be written."""
    batch = x.shape[:-2] if batch is None else batch
    shape = x.shape[-2:]
    return x.expand(*batch, *shape).reshape(math.prod(batch), *shape).resolve_conj().resolve_neg()


def workspace(x: Tensor, batch: Sequence[int] | None = None) -> Tensor:
    return stacked(x, batch).clone(memory_format=torch.contiguous_format)


def unstacked(x: Tensor, batch: Sequence[int]) -> Tensor:
    """The result in LAPACK's column-major layout, which callers may rely on."""
    return x.mT.resolve_conj().contiguous().mT.view(*batch, *x.shape[1:])


def identity(like: Tensor, rows: int, columns: int | None = None) -> Tensor:
    result = like.new_zeros(len(like), rows, rows if columns is None else columns)
    diagonal(result).fill_(1)
    return result


def diagonal(a: Tensor) -> Tensor:
    return a.diagonal(dim1=-2, dim2=-1)


def first_failure(failed: Tensor) -> Tensor:
    """LAPACK's `info`: the position from 1 of the first true in each row, or 0."""
    return torch.constant_pad_nd(failed.int(), (1, 0)).argmax(-1).int()


def report(info: Tensor, name: str) -> None:
    torch.ops.aten._linalg_check_errors(info, name, is_matrix=info.dim() == 0)


def nonzero_or_one(divisor: Tensor) -> Tensor:
    return divisor.masked_fill(divisor == 0, 1)


def pivot_size(x: Tensor) -> Tensor:
    """The measure by which LAPACK chooses pivots."""
    return x.real.abs() + x.imag.abs() if x.is_complex() else x.abs()


def swap(a: Tensor, dim: int, first: Tensor, second: Tensor) -> None:
    """Exchanges two rows or columns of each matrix. The positions have the shape (batch, 1, 1)."""
    shape = [1 if d == dim else size for d, size in enumerate(a.shape)]
    first, second = first.expand(shape), second.expand(shape)
    old_first, old_second = a.gather(dim, first), a.gather(dim, second)
    a.scatter_(dim, first, old_second).scatter_(dim, second, old_first)


def take_rows(a: Tensor, rows: Tensor) -> Tensor:
    return a.gather(1, rows[:, :, None].expand(-1, -1, a.shape[2]))
