"""QR by Householder reflections, stored and signed as LAPACK does."""

import torch
from torch import Tensor

from torch_accel.ops.on_demand.linalg import matrices as m
from torch_accel.ops.on_demand.linalg.triangular import substitute
from torch_accel.ops.on_demand.rules import decline_unless, rule

# This many reflections are applied at once, by matmul.
_BLOCK = 32


def _reflect_first_column(panel: Tensor, tau: Tensor) -> None:
    head, tail = panel[:, :1, :1], panel[:, 1:, :1]
    # What is left of a dependent column can be so small that its squares would underflow.
    sizes = panel[:, :, :1].abs()
    scale = sizes.amax(1, keepdim=True).clamp_min(torch.finfo(sizes.dtype).tiny)
    column = panel[:, :, :1] / scale
    alpha = column[:, :1]
    beta = -torch.linalg.vector_norm(column, dim=1, keepdim=True).copysign(alpha.real)
    done = (tail == 0).all(1, keepdim=True)
    if panel.is_complex():
        done &= head.imag == 0
    tau.copy_(((beta - alpha) / beta).masked_fill(done, 0))
    vector = column / (alpha - beta).masked_fill(done, 1)
    vector[:, :1] = 1
    head.copy_(torch.where(done, head, beta * scale))
    tail.copy_(vector[:, 1:])
    rest = panel[:, :, 1:]
    rest.addcmul_(vector, tau.conj() * (vector.mH @ rest), value=-1)


def _apply_block(panel: Tensor, tau: Tensor, x: Tensor, adjoint: bool) -> None:
    """Multiplies `x` in place by the panel's reflections, in the form I - V T V^H."""
    vectors = panel.tril()
    m.diagonal(vectors).fill_(1)
    coupling = tau[:, :, None] * (vectors.mH @ vectors)
    t = substitute(coupling, torch.diag_embed(tau), upper=True, unit=True)
    x.baddbmm_(vectors, (t.mH if adjoint else t) @ (vectors.mH @ x), alpha=-1)


def reflect(a: Tensor) -> Tensor:
    """Overwrites `a` with R and the reflections, and returns their factors."""
    rank = min(a.shape[1:])
    tau = a.new_empty(len(a), rank)
    for start in range(0, rank, _BLOCK):
        stop = min(start + _BLOCK, rank)
        for j in range(start, stop):
            _reflect_first_column(a[:, j:, j:stop], tau[:, j : j + 1, None])
        if stop < a.shape[2]:
            _apply_block(a[:, start:, start:stop], tau[:, start:stop], a[:, start:, stop:], True)
    return tau


def apply_q(a: Tensor, tau: Tensor, x: Tensor, adjoint: bool = False) -> Tensor:
    """Overwrites `x` with Q @ x, or with Q^H @ x."""
    starts = range(0, tau.shape[1], _BLOCK)
    for start in starts if adjoint else reversed(starts):
        block = slice(start, min(start + _BLOCK, tau.shape[1]))
        _apply_block(a[:, start:, block], tau[:, block], x[:, start:], adjoint)
    return x


def form_q(a: Tensor, tau: Tensor, columns: int) -> Tensor:
    return apply_q(a, tau, m.identity(a, a.shape[1], columns))


def _stacked_factors(a: Tensor, tau: Tensor) -> Tensor:
    decline_unless(tau.dtype == a.dtype and tau.dim() >= 1 and tau.shape[:-1] == a.shape[:-2])
    return m.stacked(tau[..., None])[:, :, 0]


@rule("geqrf", casts=True)
def geqrf(a: Tensor) -> tuple[Tensor, Tensor]:
    m.require_matrices(a)
    work = m.workspace(a)
    tau = reflect(work)
    return m.unstacked(work, a.shape[:-2]), tau.view(*a.shape[:-2], tau.shape[1])


@rule("linalg_householder_product", casts=True)
def householder_product(a: Tensor, tau: Tensor) -> Tensor:
    m.require_matrices(a)
    tau = _stacked_factors(a, tau)
    decline_unless(a.shape[-2] >= a.shape[-1] >= tau.shape[1])
    return m.unstacked(form_q(m.stacked(a), tau, a.shape[-1]), a.shape[:-2])


@rule("ormqr")
def ormqr(a: Tensor, tau: Tensor, other: Tensor, left: bool, transpose: bool) -> Tensor:
    m.require_matrices(a, other)
    tau = _stacked_factors(a, tau)
    x = other if left else other.mH
    decline_unless(x.shape[:-1] == a.shape[:-1] and tau.shape[1] == min(a.shape[-2:]))
    x = apply_q(m.stacked(a), tau, m.workspace(x), adjoint=transpose == left)
    return m.unstacked(x if left else x.mH, a.shape[:-2])


@rule("linalg_qr")
def qr(a: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    m.require_matrices(a)
    decline_unless(mode in ("reduced", "complete", "r"))
    work, batch = m.workspace(a), a.shape[:-2]
    tau = reflect(work)
    inner = a.shape[-2] if mode == "complete" else tau.shape[1]
    q = a.new_empty(0) if mode == "r" else m.unstacked(form_q(work, tau, inner), batch)
    return q, m.unstacked(work[:, :inner].triu(), batch)
