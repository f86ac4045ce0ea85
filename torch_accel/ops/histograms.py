"""Counts of values by bin."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from torch_accel.ops._checks import require, require_floating
from torch_accel.ops._registry import composition


def _count(bins: Tensor, size: int, weights: Tensor | None) -> Tensor:
    """Without weights, in integers. The bin `size` takes whatever is not to be counted."""
    if weights is None:
        weights = bins.new_ones(1, dtype=torch.int64).expand_as(bins)
    dtype = (
        torch.promote_types(weights.dtype, torch.float32) if weights.is_floating_point() else None
    )
    return weights.new_zeros(size + 1, dtype=dtype).index_add_(0, bins, weights.to(dtype))[:size]


def _extremes(values: Tensor) -> list[float]:
    return torch.stack(values.aminmax()).tolist()


def _outer_edges(name: str, low: float, high: float, spread: float) -> tuple[float, float]:
    require(
        math.isfinite(low) and math.isfinite(high),
        f"torch.{name}: range of [{low}, {high}] is not finite",
    )
    require(low <= high, f"torch.{name}: max must be larger than min")
    return (low - spread, high + spread) if low == high else (low, high)


@composition("bincount")
def bincount(self: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    require(
        not self.is_floating_point() and self.dtype != torch.bool,
        f"bincount not implemented for '{self.dtype}'",
        NotImplementedError,
    )
    require(minlength >= 0, "minlength should be >= 0")
    if self.shape == (0,):
        return self.new_zeros(minlength, dtype=torch.int64)
    low, high = _extremes(self) if self.dim() == 1 else (-1, -1)
    require(low >= 0, "bincount only supports 1-d non-negative integral inputs.")
    if weights is not None:
        require(
            weights.shape == self.shape, "weights should be 1-d and have the same length as input"
        )
        weights = weights if weights.dtype == torch.float32 else weights.double()
    return _count(self.long(), max(int(high) + 1, minlength), weights)


@composition("histc")
def histc(self: Tensor, bins: int = 100, low: float = 0, high: float = 0) -> Tensor:
    """Takes integers too, as CUDA does: mixture-of-experts layers count their routes with it."""
    require(self.dtype != torch.bool, "histc not implemented for 'Bool'", NotImplementedError)
    require(bins > 0, f"bins must be > 0, but got {bins}")
    if low == high and self.numel() > 0:
        low, high = _extremes(self)
    low, high = _outer_edges("histc", low, high, 1)
    values = self.flatten() if self.is_floating_point() else self.flatten().long()
    left, right = values.new_full((), low), values.new_full((), high)
    rounding = None if self.is_floating_point() else "trunc"
    places = ((values - left) * bins).div(right - left, rounding_mode=rounding)
    places = places.long().clamp_(0, bins - 1)
    inside = (values >= left) & (values <= right)
    return _count(torch.where(inside, places, bins), bins, None).to(self.dtype)


def _points(self: Tensor, bins: Sequence[object]) -> Tensor:
    require_floating("histogramdd", self)
    require(self.dim() >= 2, "torch.histogramdd: input tensor should have at least 2 dimensions")
    require(
        len(bins) == self.size(-1),
        "histogramdd: The size of bins must be equal to the innermost dimension of the input.",
    )
    return self.flatten(0, -2)


@composition("_histogramdd_bin_edges")
def bin_edges(
    self: Tensor, bins: Sequence[int], *, range: Sequence[float] | None = None, **unused: object
) -> list[Tensor]:
    columns = _points(self, bins).unbind(1)
    require(
        range is None or len(range) == 2 * len(bins),
        f"torch.histogramdd: range should have {2 * len(bins)} elements",
    )
    edges = []
    for dim, (column, count) in enumerate(zip(columns, bins, strict=True)):
        require(count > 0, f"torch.histogram(): bins must be > 0, but got {count}")
        if range is not None:
            low, high = range[2 * dim : 2 * dim + 2]
        else:
            low, high = _extremes(column) if len(column) else (0, 1)
        low, high = _outer_edges("histogramdd", low, high, 0.5)
        edges.append(torch.linspace(low, high, count + 1, dtype=self.dtype, device=self.device))
    return edges


@composition("_histogramdd_from_bin_tensors")
def from_edges(
    self: Tensor, bins: Sequence[Tensor], *, weight: Tensor | None = None, density: bool = False
) -> Tensor:
    points = _points(self, bins)
    require_floating("histogramdd", self, weight, *bins)
    if weight is not None:
        require(
            (weight.shape or (1,)) == self.shape[:-1],
            "torch.histogramdd: weight should have the shape of the input without its last "
            f"dimension, but got {list(weight.shape)} for {list(self.shape)}",
        )
        weight = weight.flatten()
    places = points.new_zeros(len(points), dtype=torch.int64)
    inside = torch.ones_like(places, dtype=torch.bool)
    volumes = points.new_ones(())
    for column, edges in zip(points.unbind(1), bins, strict=True):
        require(
            edges.dim() == 1 and len(edges) > 1,
            "torch.histogramdd: bins tensor should have one dimension and at least 2 elements",
        )
        # The last bin includes its right edge.
        place = torch.searchsorted(edges[1:-1].contiguous(), column.contiguous(), right=True)
        places = places * (len(edges) - 1) + place
        inside &= (column >= edges[0]) & (column <= edges[-1])
        volumes = volumes[..., None] * edges.diff()
    size = volumes.numel()
    counts = _count(torch.where(inside, places, size), size, weight).view(volumes.shape)
    return (counts / counts.sum().to(self.dtype) / volumes if density else counts).to(self.dtype)


@composition("_histogramdd_from_bin_cts")
def from_counts(
    self: Tensor,
    bins: Sequence[int],
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Tensor:
    return from_edges(self, bin_edges(self, bins, range=range), weight=weight, density=density)


@composition("histogram.bin_ct", "histogram.bins_tensor")
def histogram(
    self: Tensor,
    bins: Tensor | int = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> tuple[Tensor, Tensor]:
    points = self.reshape(-1, 1)
    edges = bins if isinstance(bins, Tensor) else bin_edges(points, [bins], range=range)[0]
    weight = None if weight is None else weight.flatten()
    return from_edges(points, [edges], weight=weight, density=density), edges
