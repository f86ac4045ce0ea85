"""PyTorch's optimizer database: a case for each optimizer, implementation and dtype."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.testing._internal.common_optimizers import optim_db

from torch_accel.testing.conformance.case import Case, Options
from torch_accel.testing.conformance.comparison import (
    Sample,
    declared_tolerance,
    dtypes_of,
    sampled_case,
)

# RAdam changes its rule at the sixth step.
_STEPS = 7
_SHAPES = ((5, 3), (2, 19))


def cases(options: Options) -> Iterator[Case]:
    for dtype in dtypes_of(options):
        for entry in optim_db:
            if dtype.is_floating_point or (dtype.is_complex and entry.supports_complex):
                tolerance = declared_tolerance(entry.decorators, dtype)
                for name, flags in _implementations(entry).items():
                    samples = functools.partial(_samples, entry, flags, dtype)
                    yield sampled_case("optim_db", name, dtype, samples, tolerance, options)


def _implementations(entry: Any) -> dict[str, dict[str, bool]]:
    flags = [flag for flag in ("foreach", "fused") if flag in entry.supported_impls]
    return {
        entry.name: dict.fromkeys(flags, False),
        **{f"{entry.name}.{flag}": {flag: True} for flag in flags},
    }


def _samples(entry: Any, flags: dict[str, bool], dtype: torch.dtype) -> Iterator[Sample]:
    for inputs in entry.optim_inputs_func(device="cpu", dtype=dtype):
        settings = {**inputs.kwargs, **flags}
        starts, targets = ([torch.randn(shape, dtype=dtype) for shape in _SHAPES] for _ in range(2))
        train = functools.partial(_train, entry, settings)
        yield Sample(f"{entry.name}({settings})", train, (starts, targets))


def _train(
    entry: Any, settings: dict[str, Any], starts: list[Tensor], targets: list[Tensor]
) -> list[Tensor]:
    parameters = [start.clone().requires_grad_() for start in starts]
    optimizer = entry.optim_cls(parameters, **settings)

    @torch.no_grad()
    def squared_distance() -> Tensor:
        gaps = [parameter - target for parameter, target in zip(parameters, targets, strict=True)]
        for parameter, gap in zip(parameters, gaps, strict=True):
            parameter.grad = gap.to_sparse() if entry.only_supports_sparse_grads else gap
        return torch.stack([gap.abs().square().sum() for gap in gaps]).sum() / 2

    for _ in range(_STEPS):
        optimizer.step(squared_distance)
    return [parameter.detach() for parameter in parameters]
