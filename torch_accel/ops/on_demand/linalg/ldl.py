"""The Bunch-Kaufman factorisation of symmetric indefinite matrices, stored as LAPACK does.

Each matrix of a batch chooses between pivots of one and two columns, so every step computes both.
"""

import torch
from torch import Tensor

from torch_accel.ops.on_demand.linalg import lu
from torch_accel.ops.on_demand.linalg import matrices as m
from torch_accel.ops.on_demand.linalg.triangular import substitute
from torch_accel.ops.on_demand.rules import decline_unless, rule

# Minimises the bound on the growth of the entries.
_ALPHA = (1 + 17**0.5) / 8


def _mirror(a: Tensor, hermitian: bool) -> Tensor:
    return a.mH if hermitian else a.mT


def _choose_pivot(a: Tensor) -> tuple[Tensor, Tensor]:
    """The row to bring forward, and whether it is the second of a pair."""
    corner = m.pivot_size(a[:, :1, :1])
    column_max, row = m.pivot_size(a[:, 1:, :1]).max(1, keepdim=True)
    row = row + 1
    sizes = m.pivot_size(m.take_rows(a, row[:, 0]))
    row_max = sizes.scatter(2, row, 0).amax(2, keepdim=True)
    stays = (corner >= _ALPHA * column_max) | (corner >= _ALPHA * column_max * column_max / row_max)
    return row.masked_fill(stays, 0), ~stays & (sizes.gather(2, row) < _ALPHA * row_max)


def _eliminate(a: Tensor, finished: Tensor, hermitian: bool) -> tuple[Tensor, Tensor]:
    """Takes one step, except in matrices whose first column was `finished` by the last step."""
    row, paired = _choose_pivot(a)
    row, paired = row.masked_fill(finished, 0), paired & ~finished
    for dim in (1, 2):
        m.swap(a, dim, paired.long(), row)
    first, second = a[:, 1:, :1], a[:, 1:, 1:2]
    d00, d01, d10, d11 = (a[:, i : i + 1, j : j + 1] for i in (0, 1) for j in (0, 1))
    # Ratios to the large off-diagonal entry keep the determinant in range.
    r0, r1 = d00 / d10, d11 / d01
    l0 = torch.where(paired, (first * r1 - second * (d10 / d01)) / d10, first)
    l0 = l0 / torch.where(paired, r0 * r1 - 1, m.nonzero_or_one(d00))
    l1 = (second * r0 - first * (d01 / d10)) / d01 / (r0 * r1 - 1)
    below_pair = torch.arange(a.shape[1] - 1, device=a.device)[:, None] > 0
    in_first, in_second = ~finished & (below_pair | ~paired), paired & below_pair
    update = l0 * _mirror(first, hermitian)
    update = torch.where(paired, update + l1 * _mirror(second, hermitian), update)
    a[:, 1:, 1:].sub_(update.masked_fill(~(in_first & in_first.mT), 0))
    first.copy_(l0.where(in_first, first))
    second.copy_(l1.where(in_second, second))
    return row, paired


@rule("linalg_ldl_factor_ex")
def factor(self: Tensor, *, hermitian: bool, check_errors: bool) -> tuple[Tensor, Tensor, Tensor]:
    m.require_square(self)
    stack, n = m.stacked(self), self.shape[-1]
    a = stack.tril() + _mirror(stack.tril(-1), hermitian)
    pivots = a.new_zeros(len(a), n, 1, dtype=torch.long)
    finished = a.new_zeros(len(a), 1, 1, dtype=torch.bool)
    pivot = finished.long()
    for j in range(n):
        if hermitian and a.is_complex():
            m.diagonal(a).imag.zero_()
        if j < n - 1:
            row, paired = _eliminate(a[:, j:, j:], finished, hermitian)
        else:
            row, paired = torch.zeros_like(pivot), torch.zeros_like(finished)
        pivot = torch.where(finished, pivot, torch.where(paired, -1 - j - row, 1 + j + row))
        pivots[:, j : j + 1], finished = pivot, paired
    batch = self.shape[:-2]
    info = m.first_failure((m.diagonal(a) == 0) & (pivots[:, :, 0] > 0)).view(batch)
    if check_errors:
        m.report(info, "torch.linalg.ldl_factor_ex")
    return m.unstacked(a.tril(), batch), pivots.int().view(*batch, n), info


@rule("linalg_ldl_solve")
def solve(factors: Tensor, pivots: Tensor, b: Tensor, *, hermitian: bool) -> Tensor:
    m.require_square(factors, b)
    n, batch = factors.shape[-1], m.common_batch(factors, b)
    decline_unless(b.shape[-2] == n and pivots.shape == factors.shape[:-1])
    decline_unless(not (pivots.is_floating_point() or pivots.is_complex()))
    decline_unless(not ((pivots == 0) | (pivots.abs() > n)).any())
    packed, pivots = m.stacked(factors, batch), m.stacked(pivots[..., None], batch).long()
    position = torch.arange(n, device=b.device)[:, None]
    opens_pair = (pivots < 0) & ((pivots < 0).cumsum(1) % 2 == 1)
    in_d = opens_pair.mT & (position == position.mT + 1)
    couplings = packed.masked_fill(~in_d, 0)
    d = torch.diag_embed(m.diagonal(packed)) + couplings + _mirror(couplings, hermitian)

    # LAPACK leaves earlier columns as they were, so the exchanges are applied to them now.
    lower = packed.tril(-1).masked_fill(in_d, 0)
    order = position.repeat(len(packed), 1, 1)
    targets = torch.where(opens_pair, position, pivots.abs() - 1)
    for j in range(n):
        here, there, old = position[j], targets[:, j : j + 1], lower[:, :, j - 1 : j].clone()
        m.swap(lower[:, :, :j], 1, here, there)
        m.swap(order, 1, here, there)
        if j:
            previous = lower[:, :, j - 1 : j]
            previous.copy_(old.where(opens_pair[:, j - 1 : j], previous))

    x = substitute(lower, m.take_rows(m.stacked(b, batch), order[:, :, 0]), upper=False, unit=True)
    x = lu.solve(d, x, left=True, check_errors=False)[0]
    x = substitute(_mirror(lower, hermitian).resolve_conj(), x, upper=True, unit=True)
    return m.unstacked(torch.empty_like(x).scatter_(1, order.expand_as(x), x), batch)
