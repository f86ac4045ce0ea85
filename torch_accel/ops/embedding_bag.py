"""Sums, means and maxima over bags of embeddings."""

import math

import torch
from torch import Tensor

from torch_accel.ops._checks import require, require_dtype, require_floating
from torch_accel.ops._registry import composition, reuse_cpu_composition, widened

_SUM, _MEAN, _MAX = range(3)

reuse_cpu_composition("_embedding_bag_backward")


def _check(weight: Tensor, indices: Tensor, offsets: Tensor, include_last_offset: bool) -> None:
    require(weight.dim() == 2, f"weight has to be a 2D Tensor, but got {weight.dim()} dimensions")
    for name, tensor in (("input", indices), ("offsets", offsets)):
        require_dtype("embedding_bag", tensor, torch.int64, torch.int32)
        require(tensor.dim() == 1, f"{name} has to be a 1D Tensor, but got {tensor.dim()}D")
    require(
        len(offsets) >= include_last_offset,
        "include_last_offset: number of offset should be at least 1",
    )
    if len(offsets) > 0:
        first, last = torch.stack([offsets[0], offsets[-1]]).tolist()
        require(first == 0, f"offsets[0] has to be 0, but got {first}")
        require(
            last <= len(indices),
            f"offsets[-1] can not be greater than input's length {len(indices)} but got {last}",
        )


def _bag_of_each(indices: Tensor, offsets: Tensor) -> Tensor:
    positions = torch.arange(len(indices), device=indices.device)
    return torch.searchsorted(offsets.long().contiguous(), positions, right=True).sub_(1)


def bag_maxima(rows: Tensor, bags: Tensor, indices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each bag's maximum, and the first index that has it. An empty bag gives zeros."""
    bags = bags[:, None].expand_as(rows)
    maxima = rows.new_zeros(count, rows.size(1))
    maxima.scatter_reduce_(0, bags, rows, "amax", include_self=False)
    positions = torch.arange(len(rows), device=rows.device)[:, None]
    candidates = positions.where((rows == maxima.gather(0, bags)) | rows.isnan(), len(rows))
    first = bags.new_full(maxima.shape, len(rows)).scatter_reduce_(0, bags, candidates, "amin")
    return maxima, torch.cat([indices, indices.new_zeros(1)])[first]


def _drop_late_nans(rows: Tensor, bags: Tensor, count: int) -> None:
    """On the CPU and on CUDA, a NaN is a bag's maximum only if it comes first."""
    positions = torch.arange(len(bags), device=bags.device)
    first = bags.new_full((count,), len(bags)).scatter_reduce_(0, bags, positions, "amin")
    rows.masked_fill_(rows.isnan() & (positions != first.take(bags))[:, None], -math.inf)


@composition("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: int = _SUM,
    sparse: bool = False,
    sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int = -1,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    require_floating("embedding_bag", weight, sample_weights)
    _check(weight, indices, offsets, include_last_offset)
    index_dtype = torch.promote_types(indices.dtype, offsets.dtype)
    count = len(offsets) - include_last_offset
    rows = weight.index_select(0, indices).to(torch.promote_types(weight.dtype, torch.float32))
    if sample_weights is not None:
        require(mode == _SUM, "embedding_bag: per_sample_weights only supported with mode='sum'")
        require(
            sample_weights.shape == indices.shape,
            "embedding_bag: expected per_sample_weights to have the shape of the indices",
        )
        rows = rows * sample_weights[:, None]

    # Padding, and whatever follows the last offset, goes to a spare bag.
    bags = _bag_of_each(indices, offsets).clamp_min_(0).masked_fill_(indices == padding_idx, count)
    sizes = bags.new_zeros(count + 1).index_add_(0, bags, bags.new_ones(1).expand_as(bags))
    if mode == _MAX:
        _drop_late_nans(rows, bags, count + 1)
        output, winners = bag_maxima(rows, bags, indices, count + 1)
    else:
        output = rows.new_zeros(count + 1, rows.size(1)).index_add_(0, bags, rows)
        winners = torch.zeros_like(sizes)
    if mode == _MEAN:
        output /= sizes.clamp_min(1)[:, None]
    return (
        output[:count].to(weight.dtype),
        bags.to(index_dtype),
        sizes[:count].to(index_dtype),
        winners[:count].to(index_dtype),
    )


def _gradient_of_each(grad: Tensor, bags: Tensor) -> Tensor:
    return torch.cat([grad, grad.new_zeros(1, grad.size(1))]).index_select(0, bags)


@composition("_embedding_bag_dense_backward")
@widened
def dense_backward(
    grad: Tensor,
    indices: Tensor,
    bags: Tensor,
    sizes: Tensor,
    winners: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> Tensor:
    if mode == _MAX:
        table = grad.new_zeros(num_weights, grad.size(1))
        return table.scatter_add_(0, winners.long(), grad.masked_fill(sizes[:, None] == 0, 0))
    rows = _gradient_of_each(grad / sizes.clamp_min(1)[:, None] if mode == _MEAN else grad, bags)
    if sample_weights is not None:
        rows *= sample_weights[:, None]
    result: Tensor = torch.ops.aten.embedding_dense_backward(
        rows, indices, num_weights, padding_idx, scale_grad_by_freq
    )
    return result


@composition("_embedding_bag_per_sample_weights_backward")
@widened
def sample_weights_backward(
    grad: Tensor,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    bags: Tensor,
    mode: int,
    padding_idx: int = -1,
) -> Tensor:
    products = _gradient_of_each(grad, bags) * weight.index_select(0, indices)
    return products.sum(1).masked_fill_(indices == padding_idx, 0)
