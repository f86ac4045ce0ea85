"""Jacobi's methods: rotations of disjoint pairs of rows, all at once, in round-robin order.

Large matrices pair blocks of rows instead. A sweep over each pair's small matrix then gives a
rotation that matmul applies.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from torch_accel.ops.on_demand.linalg import matrices as m
from torch_accel.ops.on_demand.rules import Declined

_BLOCK = 16
_LARGEST_UNBLOCKED = 64
# Convergence is quadratic, and takes about ten.
_MOST_SWEEPS = 60


def _plan(n: int) -> tuple[int, int]:
    """The rows in a block, and how many zero rows complete the last pair. Those never rotate."""
    width = _BLOCK if n > _LARGEST_UNBLOCKED else 1
    return width, -n % (2 * width)


def _rounds(n: int, width: int, device: torch.device) -> Iterator[Tensor]:
    """Reorderings that pair every two blocks once, and leave each block where it began."""
    count = n // width
    row = torch.arange(n, device=device)
    block = row // width
    # Block 0 stays, and the others move round a ring: up the even places and down the odd ones.
    source = torch.where(block % 2 == 0, (block - 2).clamp_min(1), block + 2)
    source = source.masked_fill(block == count - 1, max(count - 2, 1)).masked_fill(block == 0, 0)
    order = source * width + row % width
    for _ in range(count - 1):
        yield order


def _rotations(pairs: Tensor) -> Tensor:
    """Unitary matrices J that bring J @ pair @ J^H nearer to diagonal."""
    if pairs.shape[1] > 2:
        return _sweep_both_sides(pairs, m.identity(pairs, pairs.shape[1]), 1)[1]
    first, second, off = pairs[:, 0, 0].real, pairs[:, 1, 1].real, pairs[:, 0, 1]
    gap, size = (second - first) * 0.5, off.abs()
    limits = torch.finfo(size.dtype)
    # Rotating away mere rounding error between equal values would undo the work on other pairs.
    negligible = size <= (first.abs() * second.abs()).sqrt() * (limits.eps / 2) + limits.tiny
    tangent = (off / (gap + gap.hypot(size).copysign(gap))).masked_fill(negligible, 0)
    cosine = (1 + tangent.abs().square()).rsqrt()
    sine = tangent * cosine
    return torch.stack([cosine, -sine, sine.conj(), cosine], 1).view(-1, 2, 2)


def _rotate(rotations: Tensor, x: Tensor, order: Tensor) -> Tensor:
    rotated = rotations @ x.reshape(*rotations.shape[:2], -1)
    return rotated.view(x.shape).index_select(1, order)


def _sweep_both_sides(a: Tensor, basis: Tensor, width: int) -> tuple[Tensor, Tensor]:
    n, size = a.shape[1], 2 * width
    for order in _rounds(n, width, a.device):
        pairs = a.view(-1, n // size, size, n // size, size).diagonal(dim1=1, dim2=3)
        rotations = _rotations(pairs.movedim(3, 1).reshape(-1, size, size))
        a = _rotate(rotations, _rotate(rotations, a, order).mH, order)
        basis = _rotate(rotations, basis, order)
    return a, basis


def _off_diagonal(a: Tensor) -> Tensor:
    sizes = a.abs()
    m.diagonal(sizes).zero_()
    return sizes


def _orthonormalized(rows: Tensor) -> Tensor:
    """One Newton step removes the rounding error that thousands of rotations leave."""
    return torch.baddbmm(rows, rows @ rows.mH, rows, beta=1.5, alpha=-0.5)


def diagonalize(a: Tensor) -> Tensor:
    """A unitary Q for which Q @ a @ Q^H is diagonal. `a` is Hermitian, with entries near 1."""
    n = a.shape[1]
    width, padding = _plan(n)
    a = torch.constant_pad_nd(a, (0, padding, 0, padding)).contiguous()
    basis = m.identity(a, n + padding)
    for _ in range(_MOST_SWEEPS):
        tolerance = m.diagonal(a).abs().amax(1) * torch.finfo(a.dtype).eps
        if (_off_diagonal(a).amax((1, 2)) <= tolerance).all():
            return _orthonormalized(basis[:, :n, :n])
        a, basis = _sweep_both_sides(a, basis, width)
        # Rounding leaves a skew part, which no rotation would remove.
        a = ((a + a.mH) * 0.5).contiguous()
    raise Declined


def _rows_are_orthogonal(x: Tensor) -> bool:
    gram, eps = x @ x.mH, torch.finfo(x.dtype).eps
    lengths = m.diagonal(gram).real.sqrt()
    # Rows that hold only rounding error may point anywhere.
    lengths = lengths.masked_fill(lengths <= eps * lengths.amax(1, keepdim=True), torch.inf)
    tolerance = lengths[:, :, None] * lengths[:, None] * (eps * max(4, x.shape[2] ** 0.5))
    return bool((_off_diagonal(gram) <= tolerance).all())


def orthogonalize(x: Tensor) -> tuple[Tensor, Tensor]:
    """A unitary Q for which Q @ x has orthogonal rows, and that product. `x` is square."""
    n = x.shape[1]
    width, padding = _plan(n)
    both = torch.constant_pad_nd(torch.cat([x, m.identity(x, n)], 2), (0, 0, 0, padding))
    for _ in range(_MOST_SWEEPS):
        if _rows_are_orthogonal(both[:, :n, :n]):
            x, basis = both[:, :n].chunk(2, 2)
            drift = torch.linalg.vector_norm(basis, dim=2, keepdim=True)
            return _orthonormalized(basis), x / drift
        for order in _rounds(n + padding, width, x.device):
            rows = both.reshape(-1, 2 * width, 2 * n)[:, :, :n]
            both = _rotate(_rotations(rows @ rows.mH), both, order)
    raise Declined
