"""Fourier transforms of any length in O(n log n), with most of the arithmetic in matmul.

A signal here is a real tensor of shape (2, length, batch): the real plane, then the imaginary one.
"""

import math

import torch
from torch import Tensor

from torch_accel.ops.on_demand.complex_numbers.pair import Pair, join
from torch_accel.ops.on_demand.rules import decline_unless, rule

# A pass costs about the same up to this radix, because memory is the limit.
_LARGEST_RADIX = 32
# Up to this prime, one DFT matrix is cheaper than Bluestein's three transforms.
_LARGEST_PRIME = 251
_FORWARD, _INVERSE = -1, 1


def _cosine(steps: Tensor, quarters: Tensor, period: int, dtype: torch.dtype) -> Tensor:
    """cos(2 pi (steps / period + quarters / 4)). Folding the angle in integers loses no bits."""
    folded = ((4 * steps + period * quarters) % (4 * period) - 2 * period).abs() - period
    return (folded.to(dtype) * (math.pi / (2 * period))).sin()


def _roots(steps: Tensor, period: int, dtype: torch.dtype) -> Tensor:
    """exp(2 pi i steps / period) as planes, for a matrix of steps."""
    return _cosine(steps, -torch.arange(2, device=steps.device).view(2, 1, 1), period, dtype)


def _steps(rows: int, columns: int, sign: int, device: torch.device) -> Tensor:
    return torch.arange(rows, device=device)[:, None] * sign * torch.arange(columns, device=device)


def _multiply(a: Tensor, b: Tensor) -> Tensor:
    product = Pair(a[0], a[1]) * Pair(b[0], b[1])
    return torch.stack([product.re, product.im])


def _butterflies(x: Tensor, radix: int, sign: int) -> Tensor:
    """Transforms the slowest `radix` of the length, as one real matrix product."""
    steps = _steps(radix, radix, sign, x.device)
    quarters = torch.arange(2, device=x.device)
    matrix = _cosine(steps[:, None], quarters[:, None] - quarters.view(2, 1, 1, 1), radix, x.dtype)
    return matrix.reshape(2 * radix, 2 * radix) @ x.reshape(2 * radix, -1)


def _radix(length: int) -> int | None:
    candidates = (*range(_LARGEST_RADIX, 1, -1), *range(_LARGEST_RADIX + 1, _LARGEST_PRIME + 1))
    return next((radix for radix in candidates if length % radix == 0), None)


def _transform(x: Tensor, sign: int) -> Tensor:
    """Stockham's form: each pass moves one factor from the length into the batch."""
    shape = x.shape
    while (length := x.shape[1]) > 1:
        radix = _radix(length)
        if radix is None:
            return _bluestein(x, sign).reshape(shape)
        rest = length // radix
        x = _butterflies(x, radix, sign).view(2, radix, rest, -1).transpose(1, 2)
        if rest > 1:
            twiddles = _roots(_steps(rest, radix, sign, x.device), length, x.dtype)
            x = _multiply(x, twiddles[..., None])
        x = x.reshape(2, rest, -1)
    return x.reshape(shape)


def _padded(x: Tensor, length: int) -> Tensor:
    return torch.constant_pad_nd(x, (0, 0, 0, length - x.shape[1]))


def _bluestein(x: Tensor, sign: int) -> Tensor:
    """The transform as a convolution with a chirp, whose length may be any power of two."""
    length = x.shape[1]
    size = 1 << (2 * length - 2).bit_length()
    position = torch.arange(size, device=x.device)[:, None]
    distance = torch.minimum(position, size - position)
    squares = sign * distance * distance
    chirp = _roots(squares[:length], 2 * length, x.dtype)
    kernel = _transform(_roots(-squares, 2 * length, x.dtype) * (distance < length), _FORWARD)
    spectrum = _transform(_padded(_multiply(x, chirp), size), _FORWARD)
    return _multiply(_transform(_multiply(spectrum, kernel / size), _INVERSE)[:, :length], chirp)


def _along(planes: Tensor, dims: list[int], sign: int) -> Tensor:
    """`dims` do not count the leading dimension of the planes."""
    for dim in dims:
        moved = planes.movedim(dim + 1, 1)
        signal = _transform(moved.reshape(2, moved.shape[1], -1), sign)
        planes = signal.view(moved.shape).movedim(1, dim + 1)
    return planes


def _planes(z: Tensor) -> Tensor:
    decline_unless(z.dtype in (torch.cfloat, torch.cdouble))
    return torch.view_as_real(z.resolve_conj()).movedim(-1, 0)


def _check(self: Tensor, dims: list[int], normalization: int) -> None:
    decline_unless(self.numel() > 0 and normalization in (0, 1, 2))
    decline_unless(len(set(dims)) == len(dims) and all(0 <= dim < self.dim() for dim in dims))


def _normalized(x: Tensor, lengths: list[int], normalization: int) -> Tensor:
    out = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    return torch.mul(x, math.prod(lengths) ** (-normalization / 2), out=out)


@rule("_fft_c2c")
def complex_to_complex(self: Tensor, dims: list[int], normalization: int, forward: bool) -> Tensor:
    _check(self, dims, normalization)
    planes = _along(_planes(self), dims, _FORWARD if forward else _INVERSE)
    return join(*_normalized(planes, [self.shape[dim] for dim in dims], normalization))


@rule("_fft_r2c")
def real_to_complex(self: Tensor, dims: list[int], normalization: int, onesided: bool) -> Tensor:
    _check(self, dims, normalization)
    decline_unless(dims and self.dtype in (torch.float, torch.double))
    *others, last = dims
    planes = _along(torch.stack([self, torch.zeros_like(self)]), [last], _FORWARD)
    # The constant and the alternating frequency are real, even if the signal is not finite.
    length = self.shape[last]
    planes[1].movedim(last, 0)[:: length if length % 2 else length // 2].zero_()
    if onesided:
        planes = planes.narrow(last + 1, 0, length // 2 + 1)
    planes = _along(planes, others, _FORWARD)
    return join(*_normalized(planes, [self.shape[dim] for dim in dims], normalization))


@rule("_fft_c2r")
def complex_to_real(self: Tensor, dims: list[int], normalization: int, length: int) -> Tensor:
    _check(self, dims, normalization)
    kept = length // 2 + 1
    decline_unless(dims and length > 0 and self.shape[dims[-1]] >= kept)
    *others, last = dims
    half = _along(_planes(self.narrow(last, 0, kept)), others, _INVERSE).movedim(last + 1, 1)
    # A frequency and its mirror image add the same real part, so each one counts twice.
    whole = half.new_zeros(2, length, *half.shape[2:])
    whole[0, :kept] = half[0]
    paired = slice(1, (length + 1) // 2)
    whole[:, paired] = 2 * half[:, paired]
    signal = _along(whole, [0], _INVERSE)[0].movedim(0, last)
    return _normalized(signal, [signal.shape[dim] for dim in dims], normalization)
