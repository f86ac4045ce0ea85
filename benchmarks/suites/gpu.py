"""Work that is large enough to fill a GPU."""

from collections.abc import Iterator
from functools import partial

import torch

from benchmarks.case import CPU, Case, Side, Sizes, Step

_TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 2e-2}


def large_matmul(size: Sizes) -> Iterator[Case]:
    for order in map(size, (4096, 8192)):
        for dtype, tolerance in _TOLERANCES.items():
            name = f"a @ b, {str(dtype).removeprefix('torch.')} ({order}x{order})"
            yield Case(name, partial(_product, order, dtype), tolerance)


def _product(order: int, dtype: torch.dtype, side: Side) -> Step:
    a, b = (side.randn(order, order).to(dtype) for _ in range(2))
    if side == CPU:
        # The reference. Many CPUs multiply bf16 a hundred times more slowly than fp32.
        return lambda: (a.float() @ b.float()).to(dtype)
    return lambda: a @ b
