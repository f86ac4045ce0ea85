"""The Cholesky factorisation and its solves."""

from torch import Tensor

from torch_accel.ops.on_demand.linalg import matrices as m
from torch_accel.ops.on_demand.linalg.triangular import substitute
from torch_accel.ops.on_demand.rules import decline_unless, rule


def _factor(panel: Tensor) -> None:
    """Factors the leading columns of a matrix in place. It leaves rubbish above the diagonal."""
    n = panel.shape[2]
    if n > m.PANEL:
        half = n // 2
        _factor(panel[:, :, :half])
        done = panel[:, half:, :half]
        _factor(panel[:, half:, half:].baddbmm_(done, done[:, : n - half].mH, alpha=-1))
        return
    for j in range(n):
        pivot, column = panel[:, j : j + 1, j : j + 1], panel[:, j + 1 :, j : j + 1]
        root = pivot.real.sqrt()
        pivot.copy_(root)
        column.div_(root)
        panel[:, j + 1 :, j + 1 :].addcmul_(column, column[:, : n - j - 1].mH, value=-1)


@rule("linalg_cholesky_ex")
def cholesky_ex(a: Tensor, *, upper: bool, check_errors: bool) -> tuple[Tensor, Tensor]:
    m.require_square(a)
    work = m.workspace(a.mH if upper else a)
    _factor(work)
    info = m.first_failure(~(m.diagonal(work).real > 0)).view(a.shape[:-2])
    if check_errors:
        m.report(info, "linalg.cholesky_ex")
    return m.unstacked(work.tril().mH if upper else work.tril(), a.shape[:-2]), info


@rule("cholesky", casts=True)
def cholesky(a: Tensor, upper: bool) -> Tensor:
    factor, info = cholesky_ex(a, upper=upper, check_errors=False)
    m.report(info, "cholesky")
    return factor


def _solve(factor: Tensor, x: Tensor, upper: bool) -> Tensor:
    lower = factor.mH.resolve_conj() if upper else factor
    return substitute(lower.mH.resolve_conj(), substitute(lower, x, upper=False), upper=True)


@rule("_cholesky_solve_helper")
def cholesky_solve(b: Tensor, factor: Tensor, upper: bool) -> Tensor:
    m.require_square(factor, b)
    decline_unless(factor.shape[:-1] == b.shape[:-1])
    return m.unstacked(_solve(m.stacked(factor), m.workspace(b), upper), b.shape[:-2])


@rule("cholesky_inverse", casts=True)
def cholesky_inverse(factor: Tensor, upper: bool) -> Tensor:
    m.require_square(factor)
    m.report(m.first_failure(m.diagonal(factor) == 0), "cholesky_inverse")
    stack = m.stacked(factor)
    inverse = _solve(stack, m.identity(stack, stack.shape[1]), upper)
    return m.unstacked((inverse + inverse.mH) * 0.5, factor.shape[:-2])
