"""Weight norm, renorm, and batch norm in the separate steps that SyncBatchNorm takes."""

import torch
from torch import Tensor

from torch_accel.ops._checks import require, require_floating, wrap_dim
from torch_accel.ops._registry import composition, widened


def _wide(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _all_but(dim: int, tensor: Tensor) -> list[int]:
    kept = wrap_dim(dim, tensor)
    return [other for other in range(tensor.dim()) if other != kept]


def _slice_sums(tensor: Tensor, dim: int) -> Tensor:
    return tensor.sum(_all_but(dim, tensor), keepdim=True) if tensor.dim() > 1 else tensor


@composition("_weight_norm_interface")
def weight_norm(v: Tensor, g: Tensor, dim: int = 0) -> tuple[Tensor, Tensor]:
    require_floating("weight_norm", v)
    norms = _slice_sums(_wide(v).square(), dim).sqrt()
    return (v * (g.reshape(norms.shape) / norms)).to(v.dtype), norms.view(g.shape)


@composition("_weight_norm_interface_backward")
@widened
def weight_norm_backward(
    grad: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int
) -> tuple[Tensor, Tensor]:
    products = _slice_sums(grad * v, dim)
    norms = norms.reshape(products.shape)
    grad_g = products / norms
    return g.reshape(norms.shape) / norms * (grad - v * (grad_g / norms)), grad_g.view(g.shape)


@composition("renorm")
@widened
def renorm(self: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    norms = torch.linalg.vector_norm(self, p, _all_but(dim, self), keepdim=True)
    return self * torch.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)


def _per_channel(vector: Tensor, image: Tensor) -> Tensor:
    return _wide(vector).reshape(-1, *[1] * (image.dim() - 2))


def _moments(image: Tensor) -> tuple[Tensor, Tensor]:
    require_floating("batch_norm", image)
    variance, mean = torch.var_mean(_wide(image), _all_but(1, image), correction=0)
    return mean, variance


def _update(running: Tensor | None, observed: Tensor, momentum: float) -> None:
    if running is not None:
        running.copy_(_wide(running) * (1 - momentum) + observed * momentum)


@composition("batch_norm_update_stats")
def update_stats(
    image: Tensor, running_mean: Tensor | None, running_var: Tensor | None, momentum: float
) -> tuple[Tensor, Tensor]:
    require(image.numel() > 0, "input tensor must have at least one element")
    mean, variance = _moments(image)
    count = image.numel() // image.size(1)
    _update(running_mean, mean, momentum)
    _update(running_var, variance * count / (count - 1), momentum)
    dtype = (image if running_mean is None else running_mean).dtype
    return mean.to(dtype), variance.to(dtype)


@composition("batch_norm_stats")
def stats(image: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    mean, variance = _moments(image)
    return mean, (variance + eps).rsqrt()


@composition("batch_norm_gather_stats", "batch_norm_gather_stats_with_counts")
def gather_stats(
    image: Tensor,
    means: Tensor,
    invstds: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor | int,
) -> tuple[Tensor, Tensor]:
    """Joins the statistics of several processes, one to a row."""
    if isinstance(counts, int):
        counts = means.new_full((len(means),), counts)
    counts = counts.to(means.dtype).reshape(-1, 1)
    total = counts.sum()
    mean = (means * counts).sum(0) / total
    spreads = invstds.pow(-2) - eps + (means - mean).square()
    squares = torch.where(counts > 0, spreads * counts, 0).sum(0)
    _update(running_mean, mean, momentum)
    _update(running_var, squares / (total - 1), momentum)
    return mean, (squares / total + eps).rsqrt()


@composition("batch_norm_elemt")
def normalize(
    image: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    invstd: Tensor,
    eps: float,
) -> Tensor:
    gain = invstd if weight is None else invstd * weight
    result = (image - _per_channel(mean, image)) * _per_channel(gain, image)
    return (result if bias is None else result + _per_channel(bias, image)).to(image.dtype)


@composition("batch_norm_backward_reduce")
def backward_reduce(
    grad: Tensor,
    image: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    for_input: bool,
    for_weight: bool,
    for_bias: bool,
) -> tuple[Tensor | None, ...]:
    dims = _all_but(1, image)
    total = _wide(grad).sum(dims)
    product = (grad * (image - _per_channel(mean, image))).sum(dims)
    dtype = (mean if weight is None else weight).dtype
    return (
        total if for_input else None,
        product if for_input else None,
        (product * invstd).to(dtype) if for_weight else None,
        total.to(dtype, copy=True) if for_bias else None,
    )


@composition("batch_norm_backward_elemt")
def backward_elementwise(
    grad: Tensor,
    image: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    total: Tensor,
    product: Tensor,
    counts: Tensor,
) -> Tensor:
    count = counts.sum()
    gain = invstd if weight is None else invstd * weight
    slope = _per_channel(product / count * invstd.square(), image)
    centered = image - _per_channel(mean, image)
    projected = grad - _per_channel(total / count, image) - centered * slope
    return (projected * _per_channel(gain, image)).to(image.dtype)


@composition("_native_batch_norm_legit.no_stats_out")
def legit_no_stats_out(*args: object, **outs: Tensor) -> tuple[Tensor, ...]:
    image, weight, bias, *settings = args
    return legit_out(image, weight, bias, None, None, *settings, **outs)


@composition("_native_batch_norm_legit.out")
def legit_out(*args: object, **outs: Tensor) -> tuple[Tensor, ...]:
    return tuple(torch.ops.aten.native_batch_norm.out(*args, **outs))


@composition("_batch_norm_with_update.out")
def with_update_out(*args: object, reserve: Tensor, **outs: Tensor) -> tuple[Tensor, ...]:
    *tensors, momentum, eps = args
    return *legit_out(*tensors, True, momentum, eps, **outs), reserve
