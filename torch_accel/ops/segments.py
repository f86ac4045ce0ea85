"""Reductions over consecutive segments of one dimension."""

import math

import torch
from torch import Tensor

from torch_accel.ops._checks import require, require_floating, wrap_dim
from torch_accel.ops._registry import composition, widened

_IDENTITIES = {"sum": 0, "mean": 0, "prod": 1, "amax": -math.inf, "amin": math.inf}


class _Segments:
    """Results have a spare segment at each end, for the elements that are in none."""

    def __init__(
        self, data: Tensor, lengths: Tensor | None, offsets: Tensor | None, axis: int
    ) -> None:
        if offsets is None:
            if lengths is None:
                raise RuntimeError("segment_reduce(): Either lengths or offsets must be defined.")
            offsets = torch.nn.functional.pad(lengths.cumsum(-1), (1, 0))
        self.axis = wrap_dim(axis, data)
        require(
            offsets.shape[:-1] == data.shape[: self.axis],
            "segment_reduce(): Expected axis to be the last dimension of lengths or offsets",
        )
        trailing = (..., *[None] * (data.dim() - offsets.dim()))
        positions = torch.arange(data.size(axis), device=data.device)
        positions = positions.expand(*offsets.shape[:-1], -1).contiguous()
        index = torch.searchsorted(offsets.long().contiguous(), positions, right=True)
        self.index = index[trailing].expand_as(data)
        self.lengths = offsets.diff()[trailing]
        self.count = offsets.size(-1) - 1

    def reduce(self, data: Tensor, reduction: str, initial: float) -> Tensor:
        shape = (*data.shape[: self.axis], self.count + 2, *data.shape[self.axis + 1 :])
        results = data.new_full(shape, initial)
        results.scatter_reduce_(self.axis, self.index, data, reduction)
        return results.narrow(self.axis, 1, self.count)

    def spread(self, results: Tensor) -> Tensor:
        padding = (*[0, 0] * (results.dim() - 1 - self.axis), 1, 1)
        return torch.nn.functional.pad(results, padding).gather(self.axis, self.index)

    def holds_elsewhere(self, mask: Tensor) -> Tensor:
        """Whether the mask is set for any other element of each element's segment."""
        return self.spread(self.reduce(mask.long(), "sum", 0)) > mask


def _reduction(name: str) -> str:
    reduction = f"a{name}" if name in ("max", "min") else name
    require(
        reduction in _IDENTITIES,
        f"reduce argument must be either sum, prod, mean, amax or amin, got {name}",
    )
    return reduction


@composition("segment_reduce")
@widened
def segment_reduce(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Tensor:
    require_floating("segment_reduce", data)
    require(indices is None, "segment_reduce(): indices based reduction is not supported yet.")
    reduce = _reduction(reduce)
    segments = _Segments(data, lengths, offsets, axis)
    if lengths is not None and offsets is None and not unsafe:
        require((lengths >= 0).all(), "lengths contains negative value!")
        require(
            (lengths.sum(-1) == data.size(axis)).all(),
            "segment_reduce(): Expected all rows of lengths along axis to sum to "
            "data.size(lengths.dim()-1) when !unsafe.",
        )
    start = _IDENTITIES[reduce] if initial is None else initial
    if reduce != "mean":
        return segments.reduce(data, reduce, start).clone(memory_format=torch.contiguous_format)
    divisors = segments.lengths if initial is None else segments.lengths.clamp_min(1)
    return segments.reduce(data, "sum", start) / divisors


@composition("_segment_reduce_backward")
@widened
def segment_reduce_backward(
    grad: Tensor,
    output: Tensor,
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    initial: float | None = None,
) -> Tensor:
    reduce = _reduction(reduce)
    segments = _Segments(data, lengths, offsets, axis)
    if reduce in ("sum", "mean"):
        return segments.spread(grad if reduce == "sum" else grad / segments.lengths)
    if reduce == "prod":
        # Neither a zero nor a NaN can be divided out of the product again.
        zero, nan = data == 0, data.isnan()
        factors = data.masked_fill(zero | nan, 1)
        rest = segments.spread(
            grad * segments.reduce(factors, "prod", 1 if initial is None else initial)
        )
        others = torch.where(segments.holds_elsewhere(zero), 0, rest / factors)
        return others.masked_fill_(segments.holds_elsewhere(nan), math.nan)
    # Equal extremes share the gradient.
    chosen = (data == segments.spread(output)) | data.isnan()
    shares = grad / segments.reduce(chosen.long(), "sum", 0)
    return torch.where(chosen, segments.spread(shares), 0)
