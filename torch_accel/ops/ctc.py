"""The connectionist temporal classification loss (Graves et al., 2006).

A path's states are the target's labels with a blank before, between and after them.
"""

import math

import torch
from torch import Tensor

from torch_accel.ops._checks import require, require_dtype, require_floating
from torch_accel.ops._registry import composition, has_fp64

Lengths = Tensor | list[int]


def _listed(name: str, lengths: Lengths, batch: int) -> list[int]:
    values = lengths.flatten().tolist() if isinstance(lengths, Tensor) else lengths
    require(len(values) == batch, f"{name} must be of size batch_size")
    require(min(values) >= 0, f"Expected {name} to have value at least 0, but got {min(values)}")
    return values


def _states(targets: Tensor, lengths: list[int], counts: Tensor, blank: int) -> Tensor:
    """[batch, state]: the class that each state emits. `counts` holds `lengths` on the device."""
    longest = max(lengths)
    positions = torch.arange(longest, device=counts.device)
    used = positions < counts[:, None]
    if targets.dim() == 1:
        require(
            len(targets) == sum(lengths),
            f"Expected targets to have size {sum(lengths)}, but got size {len(targets)}",
        )
        labels = targets[((counts.cumsum(0) - counts)[:, None] + positions) * used]
    else:
        require(
            targets.dim() == 2 and len(targets) == len(lengths) and targets.size(1) >= longest,
            f"Expected targets to have {len(lengths)} rows of size at least {longest}, "
            f"but got shape {list(targets.shape)}",
        )
        labels = targets[:, :longest]
    states = counts.new_full((len(lengths), 2 * longest + 1), blank)
    states[:, 1::2] = torch.where(used, labels, blank)
    return states


def _prepare(
    log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths, blank: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The states, and each sample's number of time steps and last state."""
    require_floating("ctc_loss", log_probs)
    require_dtype("ctc_loss", targets, torch.int64, torch.int32)
    require(log_probs.numel() > 0, "log_probs tensor must not be empty")
    require(log_probs.dim() == 3, f"Expected 3-dimensional log_probs, but got {log_probs.dim()}")
    steps, batch, classes = log_probs.shape
    require(0 <= blank < classes, "blank must be in label range")
    inputs = _listed("input_lengths", input_lengths, batch)
    labels = _listed("target_lengths", target_lengths, batch)
    require(
        max(inputs) <= steps,
        f"Expected input_lengths to have value at most {steps}, but got value {max(inputs)}",
    )
    durations, counts = torch.tensor([inputs, labels], device=log_probs.device)
    return _states(targets.to(log_probs.device), labels, counts, blank), durations, 2 * counts


def _emissions(log_probs: Tensor, states: Tensor) -> Tensor:
    emissions = log_probs.gather(2, states.expand(len(log_probs), -1, -1))
    return emissions.to(torch.promote_types(emissions.dtype, torch.float32))


def _forward_variables(emissions: Tensor, states: Tensor) -> Tensor:
    """[time + 1, batch, state + 2], led by the start and by two states that nothing reaches."""
    steps, batch, count = emissions.shape
    alpha = emissions.new_full((steps + 1, batch, count + 2), -math.inf)
    alpha[0, :, 2] = 0
    # A path may skip the blank between two different labels.
    skip = emissions.new_zeros(batch, count)
    skip[:, 2:].masked_fill_(states[:, 2:] == states[:, :-2], -math.inf)
    same, previous, skipped = (alpha[:, :, i : i + count].unbind() for i in (2, 1, 0))
    for t, emission in enumerate(emissions.unbind()):
        arrivals = same[t].logaddexp(previous[t]).logaddexp(skipped[t] + skip)
        torch.add(arrivals, emission, out=same[t + 1])
    return alpha


@composition("_ctc_loss", "_ctc_loss.Tensor")
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    zero_infinity: bool = False,
) -> tuple[Tensor, Tensor]:
    states, durations, last = _prepare(log_probs, targets, input_lengths, target_lengths, blank)
    alpha = _forward_variables(_emissions(log_probs, states), states)
    samples = torch.arange(len(states), device=states.device)
    loss = -alpha[durations, samples, last + 2].logaddexp(alpha[durations, samples, last + 1])
    return loss.to(log_probs.dtype), alpha[1:, :, 2:].transpose(0, 1).contiguous()


@composition("_ctc_loss_backward", "_ctc_loss_backward.Tensor")
def ctc_loss_backward(
    grad: Tensor,
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    loss: Tensor,
    alpha: Tensor,
    blank: int,
    zero_infinity: bool = False,
) -> Tensor:
    states, durations, last = _prepare(log_probs, targets, input_lengths, target_lengths, blank)
    emissions = _emissions(log_probs, states)
    # The logarithms grow with the length, until float32 leaves their differences only four digits.
    if has_fp64(grad.device):
        emissions = emissions.double()

    # The backward variables are the forward ones of each sample reversed in time and in state.
    # Recomputing the forward ones beside them takes no further launches.
    times = durations - 1 - torch.arange(len(log_probs), device=grad.device)[:, None]
    places = last[:, None] - torch.arange(states.size(1), device=grad.device)
    samples = torch.arange(len(states), device=grad.device)[:, None]
    mirror = (times.clamp_min(0)[:, :, None], samples, places.clamp_min(0))
    both = _forward_variables(
        torch.cat([emissions, emissions[mirror]], 1), torch.cat([states, states[mirror[1:]]])
    )
    alpha, mirrored = both[1:, :, 2:].chunk(2, 1)

    # A path is in one state at each time.
    paths = alpha + mirrored[mirror] - emissions
    visits = paths.masked_fill_((places < 0) | (emissions == -math.inf), -math.inf).softmax(2)
    visits = visits.to(torch.promote_types(log_probs.dtype, torch.float32))
    expected = visits.new_zeros(log_probs.shape).scatter_add_(2, states.expand_as(visits), visits)
    # Like the CPU's, this is the gradient by the logits that a log_softmax turned into log_probs.
    result = (log_probs.exp() - expected) * grad.reshape(-1, 1)
    result.masked_fill_(loss[:, None] == math.inf, 0 if zero_infinity else math.nan)
    return result.masked_fill_(times[:, :, None] < 0, 0).to(log_probs.dtype)
