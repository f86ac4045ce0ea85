"""Check one case against the CPU, then time it on each side."""

import statistics
import time
from collections.abc import Sequence

import torch
from torch import Tensor

import torch_accel
from benchmarks.case import CPU, NPU, Case, Side, Step
from torch_accel import npu

_FUSED_WARM_UP_CALLS = 2
_MIN_ROUNDS, _MAX_ROUNDS = 3, 7
_CASE_SECONDS = 2.0
_TURN_SECONDS = 0.08
# OpenMP threads spin for a while after a CPU run, on the cores that a CPU device needs.
_PAUSE_SECONDS = 0.05


def measure(case: Case, sides: Sequence[Side]) -> dict[Side, float]:
    """The median seconds per step on each side. Raises AssertionError if npu is wrong."""
    torch.compiler.reset()  # Cases share code, and would run into the recompilation limit.
    with torch_accel.fallback("error"):
        steps = {side: _build(case, side) for side in sides}
        _check(case, {side: _warm_up(step) for side, step in steps.items()})
        return _time_interleaved(steps)


def _build(case: Case, side: Side) -> Step:
    torch.manual_seed(0)
    return case.build(side)


def _warm_up(step: Step) -> list[Tensor]:
    """Returns the results of a step under the settings that will be timed."""
    # By default a fused kernel is compiled only once its window has recurred, and within a time
    # budget. This fills the cache now, so that no timed step compiles.
    with torch_accel.fusion("always"):
        for _ in range(_FUSED_WARM_UP_CALLS):
            result = step()
            npu.synchronize()
    result = step()
    npu.synchronize()
    return [tensor.detach().cpu() for tensor in ([result] if torch.is_tensor(result) else result)]


def _check(case: Case, results: dict[Side, list[Tensor]]) -> None:
    for actual, expected in zip(results[NPU], results[CPU], strict=True):
        atol = case.tolerance * float(expected.abs().mean()) if expected.is_floating_point() else 0
        rtol = case.tolerance if expected.is_floating_point() else 0
        torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol)


def _time_interleaved(steps: dict[Side, Step]) -> dict[Side, float]:
    """Sides take turns, so that a change in the machine's load hits them all."""
    samples: dict[Side, list[float]] = {side: [] for side in steps}
    deadline = time.perf_counter() + _CASE_SECONDS
    for round_number in range(1, _MAX_ROUNDS + 1):
        for side, step in steps.items():
            time.sleep(_PAUSE_SECONDS)
            end_of_turn = time.perf_counter() + _TURN_SECONDS
            samples[side].append(_time_once(side, step))
            while time.perf_counter() < end_of_turn:
                samples[side].append(_time_once(side, step))
        if round_number >= _MIN_ROUNDS and time.perf_counter() > deadline:
            break
    return {side: statistics.median(seconds) for side, seconds in samples.items()}


def _time_once(side: Side, step: Step) -> float:
    start = time.perf_counter()
    result = step()
    if side is NPU:
        npu.synchronize()
    seconds = time.perf_counter() - start
    del result  # Only now: npu never computes a result that is dropped while pending.
    return seconds
