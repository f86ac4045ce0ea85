"""Hinge losses over several classes."""

import torch
from torch import Tensor

from torch_accel.ops._checks import require, require_floating
from torch_accel.ops._registry import composition, widened

_NONE, _MEAN, _SUM = range(3)


def _as_batch(name: str, scores: Tensor, weight: Tensor | None = None) -> Tensor:
    require_floating(name, scores, weight)
    require(
        scores.dim() == 0 or (scores.dim() <= 2 and scores.size(-1) > 0),
        "Expected non-empty vector or matrix with optional 0-dim batch size, but got: "
        f"{list(scores.shape)}",
    )
    return scores if scores.dim() == 2 else scores.reshape(1, -1)


def _check_classes(target: Tensor, least: int, classes: int) -> None:
    found = target.type().rpartition(".")[2].removesuffix("Tensor")
    require(target.dtype == torch.int64, f"expected scalar type Long but found {found}")
    require(((target >= least) & (target < classes)).all(), "target out of range")


def _positive(gaps: Tensor) -> Tensor:
    """Unlike relu, and as on the CPU, NaN counts as outside the margin."""
    return gaps.where(gaps > 0, 0)


def _reduce(losses: Tensor, reduction: int, batched: bool) -> Tensor:
    if reduction == _NONE and batched:
        return losses
    # As on the CPU, the mean of no samples is 0.
    return losses.sum() / max(len(losses), 1) if reduction == _MEAN else losses.sum()


def _scale(slopes: Tensor, grad: Tensor, reduction: int) -> Tensor:
    return slopes * grad.reshape(-1, 1) / (slopes.numel() if reduction == _MEAN else slopes.size(1))


def _hinges(
    scores: Tensor, target: Tensor, p: float, margin: float, weight: Tensor | None
) -> tuple[Tensor, Tensor | int]:
    """How far each wrong class is inside the margin, and each sample's weight."""
    scores = _as_batch("multi_margin_loss", scores, weight)
    batch, classes = scores.shape
    require(p in (1, 2), "only p == 1 and p == 2 supported")
    require(
        target.dim() <= 1 and target.numel() == batch,
        "multi_margin_loss: target tensor should be 1-D with size equal to the batch size. "
        f"Expected target size [{batch}], but got {list(target.shape)}",
    )
    if weight is not None:
        require(
            weight.dim() <= 1 and weight.numel() == classes,
            f"inconsistent weight size, expected {classes} but got {list(weight.shape)}",
        )
    _check_classes(target, 0, classes)
    target = target.reshape(-1, 1)
    hinges = _positive(margin - scores.gather(1, target) + scores).scatter_(1, target, 0)
    return hinges, 1 if weight is None else weight.take(target)


@composition("multi_margin_loss")
@widened
def multi_margin_loss(
    scores: Tensor,
    target: Tensor,
    p: float = 1,
    margin: float = 1,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Tensor:
    hinges, weights = _hinges(scores, target, p, margin, weight)
    losses = torch.where(hinges > 0, hinges**p * weights, 0)
    return _reduce(losses.mean(1), reduction, target.dim() > 0)


@composition("multi_margin_loss_backward")
@widened
def multi_margin_loss_backward(
    grad: Tensor,
    scores: Tensor,
    target: Tensor,
    p: float,
    margin: float,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Tensor:
    hinges, weights = _hinges(scores, target, p, margin, weight)
    slopes = torch.where(hinges > 0, weights if p == 1 else 2 * hinges * weights, hinges)
    slopes.scatter_(1, target.reshape(-1, 1), -slopes.sum(1, keepdim=True))
    return _scale(slopes, grad, reduction).reshape(scores.shape)


def _pair_hinges(scores: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The hinges as [sample, label, class], the labels, and which classes are among them."""
    batch = _as_batch("multilabel_margin_loss", scores)
    require(
        target.dim() <= 1 and target.numel() == scores.numel()
        if scores.dim() <= 1
        else target.shape == scores.shape,
        f"inconsistent target size: {list(target.shape)} for input of size: {list(scores.shape)}",
    )
    target = target.reshape(batch.shape)
    _check_classes(target, -1, batch.size(1))
    # A sample's labels end at the first -1.
    listed = (target < 0).cumsum(1) == 0
    labels = target.clamp_min(0)
    is_target = torch.zeros_like(labels).scatter_add_(1, labels, listed.long()) > 0
    hinges = _positive(1 - batch.gather(1, labels)[:, :, None] + batch[:, None])
    return hinges.masked_fill_(~listed[:, :, None] | is_target[:, None], 0), labels, is_target


@composition("multilabel_margin_loss_forward")
@widened
def multilabel_margin_loss(scores: Tensor, target: Tensor, reduction: int) -> tuple[Tensor, Tensor]:
    hinges, _, is_target = _pair_hinges(scores, target)
    loss = _reduce(hinges.sum((1, 2)) / hinges.size(2), reduction, scores.dim() == 2)
    return loss, is_target.to(scores.dtype).reshape(target.shape)


@composition("multilabel_margin_loss_backward")
@widened
def multilabel_margin_loss_backward(
    grad: Tensor, scores: Tensor, target: Tensor, reduction: int, is_target: Tensor
) -> Tensor:
    hinges, labels, _ = _pair_hinges(scores, target)
    active = hinges.sign()
    slopes = active.sum(1).scatter_add_(1, labels, -active.sum(2))
    return _scale(slopes, grad, reduction).reshape(scores.shape)
