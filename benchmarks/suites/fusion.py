"""Runs of pointwise operators, as people write them in eager code."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from benchmarks.case import Case, Sizes, function_case
from benchmarks.models import rotate

# One operator each. The cycle shrinks errors, so that a long chain can still be checked.
_LINKS: tuple[Callable[[Tensor, Tensor, Tensor], Tensor], ...] = (
    lambda value, x, y: value * y,
    lambda value, x, y: value + x,
    lambda value, x, y: value.relu(),
    lambda value, x, y: value * 0.5,
    lambda value, x, y: value - y,
    lambda value, x, y: value.sigmoid(),
    lambda value, x, y: value + 0.25,
    lambda value, x, y: torch.maximum(value, x),
    lambda value, x, y: value / 3.0,
    lambda value, x, y: -value,
)
# Operators times elements. Beyond this, one eager step on the CPU takes seconds.
_MAX_WORK = 500_000_000


def chain(length: int, x: Tensor, y: Tensor) -> Tensor:
    value = x
    for link in range(length):
        value = _LINKS[link % len(_LINKS)](value, x, y)
    return value


def gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5) * weight


def spiking_neurons(steps: int, voltage: Tensor, current: Tensor) -> tuple[Tensor, Tensor]:
    """Leaky integrate-and-fire neurons: their last voltages and their spike counts."""
    spikes = torch.zeros_like(voltage)
    for _ in range(steps):
        voltage = voltage + 0.2 * (current - voltage)
        fired = voltage > 0.5
        spikes = spikes + fired
        voltage = torch.where(fired, 0.0, voltage)
    return voltage, spikes


def oscillators(steps: int, position: Tensor, velocity: Tensor) -> tuple[Tensor, Tensor]:
    """Damped springs, updated in place."""
    position, velocity = position.clone(), velocity.clone()
    for _ in range(steps):
        velocity.mul_(0.99).sub_(position, alpha=0.05)
        position.add_(velocity, alpha=0.05)
    return position, velocity


def chains(size: Sizes) -> Iterator[Case]:
    lengths, element_counts = (3, 10, 30, 100, 300), (100_000, 1_000_000, 16_000_000)
    for length, elements in itertools.product(lengths, element_counts):
        if length * elements <= _MAX_WORK:
            shape = (size(elements),)
            yield function_case(f"{length} ops", partial(chain, length), shape, shape)
    rows, columns = size(2048), size(2048)
    yield function_case("GELU", gelu, (rows, columns))
    yield function_case("RMS norm", rms_norm, (rows, columns), (columns,))
    table = size(512), 2 * size(32)
    yield function_case("rotary embedding", rotate, (size(8), size(16), *table), table, table)
    shape = (size(250_000),)
    yield function_case("spiking neurons, 50 steps", partial(spiking_neurons, 50), shape, shape)


def tiny(size: Sizes) -> Iterator[Case]:
    for elements in (1, 16, 256):
        shape = (size(elements),)
        yield function_case("1000 ops", partial(chain, 1000), shape, shape)
    shape = (size(64),)
    yield function_case("spiking neurons, 200 steps", partial(spiking_neurons, 200), shape, shape)
    yield function_case("oscillators, 300 steps", partial(oscillators, 300), shape, shape)
