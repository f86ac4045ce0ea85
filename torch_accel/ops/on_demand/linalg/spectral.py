"""Hermitian eigenvalues and the singular value decomposition."""

import torch
from torch import Tensor

from torch_accel.ops.on_demand.linalg import householder, jacobi
from torch_accel.ops.on_demand.linalg import matrices as m
from torch_accel.ops.on_demand.precision import in_double_if_small
from torch_accel.ops.on_demand.rules import decline_unless, rule


def _scale(a: Tensor) -> Tensor:
    """A divisor for each matrix that keeps squares in range. The CPU deals with NaN."""
    largest = a.abs().amax((1, 2), keepdim=True)
    decline_unless(largest.isfinite().all())
    return m.nonzero_or_one(largest)


@rule("_linalg_eigh")
@in_double_if_small
def eigh(a: Tensor, triangle: str, compute_vectors: bool) -> tuple[Tensor, Tensor]:
    m.require_square(a)
    decline_unless(triangle in ("L", "l", "U", "u"))
    stack = m.stacked(a if triangle in "Ll" else a.mH)
    if a.numel() == 0:
        values, rows = m.diagonal(stack).real, stack
    else:
        below = stack.tril(-1)
        hermitian = below + below.mH
        m.diagonal(hermitian).copy_(m.diagonal(stack).real)
        scale = _scale(hermitian)
        hermitian /= scale
        rows = jacobi.diagonalize(hermitian)
        values, order = (((rows @ hermitian) * rows.conj()).real.sum(2) * scale[:, 0]).sort(1)
        rows = m.take_rows(rows, order)
    vectors = m.unstacked(rows.mH, a.shape[:-2]) if compute_vectors else a.new_empty(0)
    return values.reshape(a.shape[:-1]), vectors


def _tall_svd(a: Tensor, columns: int, compute_vectors: bool) -> tuple[Tensor, Tensor, Tensor]:
    """U, S and V. U has the given number of columns."""
    n = a.shape[2]
    if a.numel() == 0:
        return m.identity(a, a.shape[1], columns), m.diagonal(a).real, m.identity(a, n)
    scale = _scale(a)
    # The rows of R are nearer to orthogonal than those of A, and there are fewer.
    work = (a / scale).contiguous()
    tau = householder.reflect(work)
    basis, rows = jacobi.orthogonalize(work[:, :n].triu())
    values, order = torch.linalg.vector_norm(rows, dim=2).sort(1, descending=True)
    values = values * scale[:, 0]
    if not compute_vectors:
        return a, values, a
    u = m.identity(a, a.shape[1], columns)
    u[:, :n, :n] = m.take_rows(basis, order).mH
    # QR normalises the rows, and also finds directions for those that vanish.
    directions = m.workspace(m.take_rows(rows, order).mH)
    v = householder.form_q(directions, householder.reflect(directions), n)
    v = torch.where(m.diagonal(directions).real[:, None] < 0, -v, v)
    return householder.apply_q(work, tau, u), values, v


@rule("_linalg_svd")
@in_double_if_small
def svd(
    a: Tensor, full_matrices: bool, compute_vectors: bool, *, driver: str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    m.require_matrices(a)
    decline_unless(driver is None)
    batch, wide = a.shape[:-2], a.shape[-2] < a.shape[-1]
    tall = m.stacked(a.mH if wide else a)
    u, values, v = _tall_svd(tall, tall.shape[1 if full_matrices else 2], compute_vectors)
    values = values.reshape(*batch, tall.shape[2])
    if not compute_vectors:
        return a.new_empty(0), values, a.new_empty(0)
    if wide:
        u, v = v, u
    return m.unstacked(u, batch), values, m.unstacked(v.mH, batch)
