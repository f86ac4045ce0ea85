"""Least squares: by QR for the driver that assumes full rank, and otherwise by the SVD."""

import torch
from torch import Tensor

from torch_accel.ops.on_demand.linalg import householder
from torch_accel.ops.on_demand.linalg import matrices as m
from torch_accel.ops.on_demand.linalg.lu import is_vector_case
from torch_accel.ops.on_demand.linalg.spectral import svd
from torch_accel.ops.on_demand.linalg.triangular import substitute
from torch_accel.ops.on_demand.precision import in_double_if_small
from torch_accel.ops.on_demand.rules import decline_unless, rule


def _solve_full_rank(a: Tensor, b: Tensor) -> Tensor:
    rows, columns = a.shape[1:]
    work = m.workspace(a if rows >= columns else a.mH)
    tau = householder.reflect(work)
    decline_unless(not (m.diagonal(work) == 0).any())
    if rows >= columns:
        x = householder.apply_q(work, tau, m.workspace(b), adjoint=True)[:, :columns]
        return substitute(work[:, :columns], x, upper=True)
    x = substitute(work[:, :rows].mH.resolve_conj(), m.workspace(b), upper=False)
    return householder.apply_q(work, tau, torch.constant_pad_nd(x, (0, 0, 0, columns - rows)))


@rule("linalg_lstsq", casts=True)
def lstsq(a: Tensor, b: Tensor, rcond: float | None, *, driver: str | None) -> tuple[Tensor, ...]:
    m.require_matrices(a)
    eps = torch.finfo(a.dtype).eps
    rcond = eps * max(a.shape[-2:]) if rcond is None else rcond if rcond >= 0 else eps
    return _solve(a, b, rcond, (driver or "gelsy").lower())


@in_double_if_small
def _solve(a: Tensor, b: Tensor, rcond: float, driver: str) -> tuple[Tensor, ...]:
    decline_unless(driver in ("gels", "gelsy", "gelsd", "gelss") and a.dim() - b.dim() in (0, 1))
    vectors = is_vector_case(a, b)
    b = b[..., None] if vectors else b
    m.require_matrices(a, b)
    (rows, columns), batch = a.shape[-2:], m.common_batch(a, b)
    decline_unless(b.shape[-2] == rows)
    own_batch, b = a.shape[:-2], m.stacked(b, batch)

    nothing = a.real.new_empty(0)
    rank, values = nothing.long(), nothing
    if driver == "gels":
        x = _solve_full_rank(m.stacked(a, batch), b)
    else:
        u, values, vh = svd(a, False, True)
        kept = values > rcond * values[..., :1]
        rank = kept.sum(-1).view(own_batch)
        inverse = m.stacked(values.reciprocal().masked_fill(~kept, 0)[..., None], batch)
        x = m.stacked(vh.mH, batch) @ (inverse * (m.stacked(u.mH, batch) @ b))

    residuals = nothing
    if rows > columns and driver != "gelsy" and (rank == columns).all():
        errors = torch.baddbmm(b, m.stacked(a, batch), x, alpha=-1)
        residuals = errors.abs().square().sum(1).view(*batch, b.shape[2])
    x = m.unstacked(x, batch)
    return x[..., 0] if vectors else x, residuals, rank, nothing if driver == "gelsy" else values
