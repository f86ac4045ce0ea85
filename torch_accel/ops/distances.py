"""Distances between all pairs of rows."""

import math

import torch
from torch import Tensor

from torch_accel.ops._checks import require, require_floating
from torch_accel.ops._registry import composition, widened

# Bounds the memory that the differences of all pairs take at once.
_DIFFERENCES_AT_ONCE = 1 << 24


def _rows_at_once(x1: Tensor, x2: Tensor) -> int:
    batch = math.prod(torch.broadcast_shapes(x1.shape[:-2], x2.shape[:-2]))
    return max(_DIFFERENCES_AT_ONCE // max(batch * x2.size(-2) * x2.size(-1), 1), 1)


def _differences(x1: Tensor, x2: Tensor) -> Tensor:
    return x1.unsqueeze(-2) - x2.unsqueeze(-3)


def _norms(differences: Tensor, p: float) -> Tensor:
    if p == 0:
        # Unlike a norm, this count lets NaN through.
        return differences.abs().ceil().clamp_max(1).sum(-1)
    norms: Tensor = torch.linalg.vector_norm(differences, p if differences.size(-1) else 1, -1)
    return norms


def _slopes(differences: Tensor, distances: Tensor, p: float) -> Tensor:
    """The derivative of each distance by its differences."""
    if p == 1:
        return differences.sign()
    if p == math.inf:
        return differences.sign() * (differences.abs() == distances)
    ratios = differences / distances
    slopes = ratios if p == 2 else ratios.sign() * ratios.abs() ** (p - 1)
    return slopes.masked_fill_(differences == 0, 0)


@composition("_cdist_forward")
@widened
def cdist(x1: Tensor, x2: Tensor, p: float, compute_mode: int | None = None) -> Tensor:
    require_floating("cdist", x1, x2)
    require(min(x1.dim(), x2.dim()) >= 2, "cdist only supports at least 2D tensors")
    require(x1.size(-1) == x2.size(-1), "X1 and X2 must have the same number of columns")
    require(p >= 0, "cdist only supports non-negative p values")
    blocks = x1.split(_rows_at_once(x1, x2), -2)
    return torch.cat([_norms(_differences(block, x2), p) for block in blocks], -2)


@composition("_cdist_backward")
@widened
def cdist_backward(grad: Tensor, x1: Tensor, x2: Tensor, p: float, distances: Tensor) -> Tensor:
    if p == 0:
        return grad.new_zeros(*grad.shape[:-1], x1.size(-1))
    rows = _rows_at_once(x1, x2)
    blocks = zip(*(tensor.split(rows, -2) for tensor in (grad, x1, distances)), strict=True)
    sums = [
        (_slopes(_differences(x, x2), d[..., None], p) * g[..., None]).sum(-2) for g, x, d in blocks
    ]
    return torch.cat(sums, -2)


def _pairs(rows: Tensor) -> tuple[Tensor, ...]:
    return torch.triu_indices(len(rows), len(rows), 1, device=rows.device).unbind()


@composition("_pdist_forward")
def pdist(self: Tensor, p: float = 2) -> Tensor:
    distances: Tensor = cdist(self, self, p)
    return distances[_pairs(self)]


@composition("_pdist_backward")
def pdist_backward(grad: Tensor, self: Tensor, p: float, distances: Tensor) -> Tensor:
    pairs = _pairs(self)

    def symmetric(values: Tensor) -> Tensor:
        upper = values.new_zeros(len(self), len(self)).index_put_(pairs, values)
        return upper + upper.T

    result: Tensor = cdist_backward(symmetric(grad), self, self, p, symmetric(distances))
    return result
