"""Times steps. This never imports torch_accel, so that a baseline's process can use it."""

import contextlib
import statistics
import time
from collections.abc import Iterator

import torch

from benchmarks.case import Side, Step

_MIN_ROUNDS, _MAX_ROUNDS = 3, 7
_CASE_SECONDS = 2.0
_TURN_SECONDS = 0.08
# OpenMP threads spin for a while after a CPU run, on the cores that a CPU device needs.
_PAUSE_SECONDS = 0.05


@contextlib.contextmanager
def tf32(allowed: bool) -> Iterator[None]:
    """Sets PyTorch's switches for CUDA, which npu obeys too."""
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    before = matmul.allow_tf32, cudnn.allow_tf32
    matmul.allow_tf32 = cudnn.allow_tf32 = allowed
    try:
        yield
    finally:
        matmul.allow_tf32, cudnn.allow_tf32 = before


def time_interleaved(steps: dict[Side, Step]) -> dict[Side, float]:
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
    side.synchronize()
    seconds = time.perf_counter() - start
    del result  # Only now: npu never computes a result that is dropped while pending.
    return seconds
