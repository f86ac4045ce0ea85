"""PyTorch's module database: a case for each module and dtype, in training and evaluation."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch.testing._internal.common_modules import module_db

from torch_accel.testing.conformance.case import Case, Options
from torch_accel.testing.conformance.comparison import (
    Sample,
    declared_tolerance,
    dtypes_of,
    sampled_case,
)


def cases(options: Options) -> Iterator[Case]:
    for dtype in dtypes_of(options):
        for entry in module_db:
            if dtype in entry.dtypes:
                samples = functools.partial(_samples, entry, dtype)
                tolerance = declared_tolerance(entry.decorators, dtype)
                yield sampled_case("module_db", entry.name, dtype, samples, tolerance, options)


def _samples(entry: Any, dtype: torch.dtype) -> Iterator[Sample]:
    for training in (True, False) if entry.train_and_eval_differ else (True,):
        for inputs in entry.module_inputs_func(
            entry, device="cpu", dtype=dtype, requires_grad=True, training=training
        ):
            constructor, forward = inputs.constructor_input, inputs.forward_input
            if forward is None:
                continue
            module = entry.module_cls(*constructor.args, **constructor.kwargs)
            module.to(dtype).train(training)
            if entry.is_lazy:
                # Otherwise each device would draw its own parameters.
                module(*forward.args, **forward.kwargs)
            mode = "training" if training else "evaluation"
            description = f"{module._get_name()}({module.extra_repr()}) {inputs.desc}, {mode}"
            yield Sample(description, module, forward.args, forward.kwargs)
