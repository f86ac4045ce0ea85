"""LU with partial pivoting, and the solves, inverses and determinants that come from it."""

import torch
from torch import Tensor

from torch_accel.ops.on_demand.linalg import matrices as m
from torch_accel.ops.on_demand.linalg.triangular import substitute
from torch_accel.ops.on_demand.rules import decline_unless, rule


def _eliminate(a: Tensor, pivots: Tensor, start: int, stop: int) -> None:
    """Factors a range of columns in place. Whole rows are exchanged at once."""
    if stop - start > m.PANEL:
        middle = (start + stop) // 2
        _eliminate(a, pivots, start, middle)
        _update(a, start, middle, stop)
        _eliminate(a, pivots, middle, stop)
        return
    top = pivots.new_zeros(len(a), 1, 1)
    for j in range(start, stop):
        rows, here, rest = a[:, j:], slice(j, j + 1), slice(j + 1, stop)
        best = m.pivot_size(rows[:, :, here]).argmax(1, keepdim=True)
        torch.add(best[:, 0, 0], j + 1, out=pivots[:, j])
        m.swap(rows, 1, top, best)
        column = rows[:, 1:, here].div_(m.nonzero_or_one(rows[:, :1, here]))
        rows[:, 1:, rest].addcmul_(column, rows[:, :1, rest], value=-1)


def _update(a: Tensor, start: int, middle: int, stop: int) -> None:
    """Applies the factored columns from `start` to those from `middle` to `stop`."""
    done, todo = slice(start, middle), slice(middle, stop)
    substitute(a[:, done, done], a[:, done, todo], upper=False, unit=True)
    a[:, middle:, todo].baddbmm_(a[:, middle:, done], a[:, done, todo], alpha=-1)


def _row_order(pivots: Tensor, rows: int) -> Tensor:
    """The rows of A that make up L @ U. The exchanges are composed in pairs, not one by one."""
    batch, count = pivots.shape
    row = torch.arange(rows, device=pivots.device)
    orders = row.repeat(batch, 1 << max(count - 1, 0).bit_length(), 1)
    here, there = row[:count, None], pivots[:, :, None].long() - 1
    orders[:, :count] = torch.where(row == here, there, torch.where(row == there, here, row))
    while orders.shape[1] > 1:
        orders = orders[:, 0::2].gather(2, orders[:, 1::2])
    return orders[:, 0]


def _require_pivots(pivots: Tensor, lu: Tensor) -> None:
    decline_unless(
        pivots.dtype == torch.int32 and pivots.shape == (*lu.shape[:-2], min(lu.shape[-2:]))
    )
    decline_unless(not ((pivots < 1) | (pivots > lu.shape[-2])).any())


@rule("linalg_lu_factor_ex")
def factor(
    a: Tensor, *, pivot: bool = True, check_errors: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    m.require_matrices(a)
    decline_unless(pivot)
    work, batch, rank = m.workspace(a), a.shape[:-2], min(a.shape[-2:])
    pivots = work.new_empty(len(work), rank, dtype=torch.long)
    _eliminate(work, pivots, 0, rank)
    if rank < work.shape[2]:
        _update(work, 0, rank, work.shape[2])
    info = m.first_failure(m.diagonal(work) == 0).view(batch)
    if check_errors:
        m.report(info, "torch.linalg.lu_factor_ex")
    return m.unstacked(work, batch), pivots.int().view(*batch, rank), info


def _triangles(lu: Tensor) -> tuple[Tensor, Tensor]:
    rank = min(lu.shape[-2:])
    lower = lu[..., :rank].tril()
    m.diagonal(lower).fill_(1)
    return lower, lu[..., :rank, :].triu()


def _permutation_matrix(lu: Tensor, pivots: Tensor) -> Tensor:
    rows = lu.shape[-2]
    order = _row_order(m.stacked(pivots[..., None])[:, :, 0], rows)
    ones = order[:, None] == torch.arange(rows, device=lu.device)[:, None]
    return ones.to(lu.dtype).view(*lu.shape[:-2], rows, rows)


@rule("lu_unpack")
def unpack(
    lu: Tensor, pivots: Tensor, unpack_data: bool, unpack_pivots: bool
) -> tuple[Tensor, ...]:
    decline_unless(lu.dim() >= 2)
    if unpack_pivots:
        _require_pivots(pivots, lu)
    nothing = lu.new_empty(0)
    permutation = _permutation_matrix(lu, pivots) if unpack_pivots else nothing
    return permutation, *(_triangles(lu) if unpack_data else (nothing, nothing))


@rule("linalg_lu")
def explicit_factors(a: Tensor, *, pivot: bool) -> tuple[Tensor, ...]:
    lu, pivots, _ = factor(a, pivot=pivot)
    return _permutation_matrix(lu, pivots), *_triangles(lu)


def _solve(lu: Tensor, pivots: Tensor, b: Tensor, left: bool, adjoint: bool = False) -> Tensor:
    m.require_square(lu, b)
    if not left:
        b, adjoint = b.mH, not adjoint
    n, batch = lu.shape[-1], m.common_batch(lu, b)
    decline_unless(b.shape[-2] == n)
    order = _row_order(m.stacked(pivots[..., None], batch)[:, :, 0], n)
    lu = m.stacked(lu.mH if adjoint else lu, batch)
    x = m.workspace(b, batch) if adjoint else m.take_rows(m.stacked(b, batch), order)
    substitute(lu, x, upper=False, unit=not adjoint)
    substitute(lu, x, upper=True, unit=adjoint)
    if adjoint:
        x = torch.empty_like(x).scatter_(1, order[:, :, None].expand_as(x), x)
    return m.unstacked(x if left else x.mH, batch)


@rule("linalg_lu_solve")
def lu_solve(lu: Tensor, pivots: Tensor, b: Tensor, *, left: bool, adjoint: bool) -> Tensor:
    m.require_square(lu, b)
    _require_pivots(pivots, lu)
    return _solve(lu, pivots, b, left, adjoint)


def is_vector_case(a: Tensor, b: Tensor) -> bool:
    return b.dim() == 1 or b.shape == a.shape[:-1]


@rule("_linalg_solve_ex")
def solve(a: Tensor, b: Tensor, *, left: bool, check_errors: bool) -> tuple[Tensor, ...]:
    m.require_square(a)
    vectors = is_vector_case(a, b)
    decline_unless(left or not vectors)
    lu, pivots, info = factor(a)
    x = _solve(lu, pivots, b[..., None] if vectors else b, left)
    if check_errors:
        m.report(info, "torch.linalg.solve_ex")
    return x[..., 0] if vectors else x, lu, pivots, info


@rule("linalg_inv_ex")
def inverse(a: Tensor, *, check_errors: bool) -> tuple[Tensor, Tensor]:
    m.require_square(a)
    lu, pivots, info = factor(a)
    if check_errors:
        m.report(info, "linalg.inv_ex")
    ones = torch.eye(a.shape[-1], dtype=a.dtype, device=a.device)
    return _solve(lu, pivots, ones, left=True), info


def _determinant_factors(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    m.require_square(a)
    # PyTorch's derivatives assume the CPU's shortcut, which factors the transpose in this case.
    lu, pivots, _ = factor(a.mT if a.is_contiguous() and not a.is_complex() else a)
    exchanged = pivots != torch.arange(1, a.shape[-1] + 1, device=a.device)
    return torch.where(exchanged, -m.diagonal(lu), m.diagonal(lu)), lu, pivots


@rule("_linalg_det")
def det(a: Tensor) -> tuple[Tensor, ...]:
    factors, lu, pivots = _determinant_factors(a)
    return factors.prod(-1), lu, pivots


@rule("_linalg_slogdet")
def slogdet(a: Tensor) -> tuple[Tensor, ...]:
    factors, lu, pivots = _determinant_factors(a)
    return factors.sgn().prod(-1), factors.abs().log().sum(-1), lu, pivots
