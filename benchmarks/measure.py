"""Check one case against the CPU, then time it on each side."""

from collections.abc import Sequence

import torch
from torch import Tensor

import torch_accel
from benchmarks.case import CPU, NPU, Case, Side, Step
from benchmarks.timing import tf32, time_interleaved
from torch_accel import npu

_FUSED_WARM_UP_CALLS = 2


def measure(case: Case, sides: Sequence[Side], allow_tf32: bool = False) -> dict[Side, float]:
    """The median seconds per step on each side. Raises AssertionError if npu is wrong."""
    torch.compiler.reset()  # Cases share code, and would run into the recompilation limit.
    with torch_accel.fallback("error"), tf32(False):
        steps = {side: case.start(side) for side in dict.fromkeys([CPU, *sides])}
        _check(case, {side: _warm_up(step) for side, step in steps.items()})
        # The check is made without TF32, so that its tolerance stays tight.
        with tf32(allow_tf32):
            if allow_tf32:
                _warm_up(steps[NPU])
            return time_interleaved({side: steps[side] for side in sides})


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
