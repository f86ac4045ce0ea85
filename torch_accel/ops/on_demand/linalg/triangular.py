"""Triangular solves."""

from torch import Tensor

from torch_accel.ops.on_demand.linalg import matrices as m
from torch_accel.ops.on_demand.rules import decline_unless, rule


def substitute(a: Tensor, x: Tensor, *, upper: bool, unit: bool = False) -> Tensor:
    """Overwrites `x` with the solution of `a @ solution = x`, reading one triangle of `a`."""
    n = a.shape[1]
    if n > m.PANEL:
        head, tail = slice(0, n // 2), slice(n // 2, n)
        first, second = (tail, head) if upper else (head, tail)
        substitute(a[:, first, first], x[:, first], upper=upper, unit=unit)
        x[:, second].baddbmm_(a[:, second, first], x[:, first], alpha=-1)
        substitute(a[:, second, second], x[:, second], upper=upper, unit=unit)
        return x
    for j in reversed(range(n)) if upper else range(n):
        here, rest = slice(j, j + 1), slice(0, j) if upper else slice(j + 1, n)
        if not unit:
            x[:, here].div_(a[:, here, here])
        x[:, rest].addcmul_(a[:, rest, here], x[:, here], value=-1)
    return x


@rule("linalg_solve_triangular", casts=True)
def solve_triangular(
    a: Tensor, b: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    m.require_square(a, b)
    if not left:
        a, b, upper = a.mT, b.mT, not upper
    decline_unless(a.shape[-1] == b.shape[-2])
    batch = m.common_batch(a, b)
    x = substitute(m.stacked(a, batch), m.workspace(b, batch), upper=upper, unit=unitriangular)
    return m.unstacked(x if left else x.mT, batch)


@rule("triangular_solve")
def triangular_solve(
    b: Tensor, a: Tensor, upper: bool, transpose: bool, unit: bool
) -> tuple[Tensor, Tensor]:
    m.require_square(a, b)
    x = solve_triangular(a.mT if transpose else a, b, upper=upper != transpose, unitriangular=unit)
    return x, m.unstacked(m.stacked(a, x.shape[:-2]), x.shape[:-2])
