"""PyTorch's operator database: a case for each operator and dtype."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from torch_accel.testing.conformance.case import Case, Options
from torch_accel.testing.conformance.comparison import (
    Sample,
    declared_tolerance,
    dtypes_of,
    sampled_case,
)
from torch_accel.testing.conformance.ties import judge_of_ties

# Their vectors are unique only up to sign or phase, which `output_process_fn_grad` removes.
_FREE_PHASE = {"linalg.eig", "linalg.eigh", "linalg.svd", "svd", "svd_lowrank", "pca_lowrank"}
_MAY_RETURN_TO_HOST = {"cpu", "to"}


def cases(options: Options) -> Iterator[Case]:
    for op, dtype in entries(options):
        differentiable = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
        samples = functools.partial(samples_of, op, dtype, op, differentiable=differentiable)
        tolerance = declared_tolerance(op.decorators, dtype)
        yield sampled_case("op_db", op.full_name, dtype, samples, tolerance, options)


def entries(options: Options) -> Iterator[tuple[Any, torch.dtype]]:
    for dtype in dtypes_of(options):
        yield from ((op, dtype) for op in op_db if dtype in op.supported_dtypes("cpu"))


def samples_of(
    op: Any, dtype: torch.dtype, operator: Callable[..., Any], *, differentiable: bool
) -> Iterator[Sample]:
    """`operator` is the entry `op` itself, or another way to get its results."""
    for sample in op.sample_inputs_func(op, "cpu", dtype, differentiable):
        args, kwargs = pytree.tree_map_only(
            str, _as_device, ((sample.input, *sample.args), sample.kwargs)
        )
        if op.is_factory_function and not isinstance(args[0], Tensor):
            kwargs = {"device": torch.device("cpu"), **kwargs}
        call = functools.partial(_call, op.name, operator, sample.output_process_fn_grad)
        yield Sample(
            sample.summary(),
            judge_of_ties(op.name, operator, args, kwargs) or call,
            args,
            kwargs,
            # torch 2.11 lacks the attribute.
            has_defined_values=not getattr(op, "has_nondeterministic_output", "empty" in op.name),
            may_return_to_host=op.name in _MAY_RETURN_TO_HOST,
        )


def _as_device(text: str) -> str | torch.device:
    return torch.device(text) if text == "cpu" else text


def _call(name: str, operator: Any, differentiable_part: Any, /, *args: Any, **kwargs: Any) -> Any:
    if name == "tensor_split" and isinstance(args[1], Tensor):
        args = (args[0], args[1].cpu(), *args[2:])  # Every backend wants the indices on the host.
    outputs = operator(*args, **kwargs)
    part = differentiable_part(outputs)
    if part is outputs or name in _FREE_PHASE:
        return part
    return pytree.tree_map_only(Tensor, Tensor.detach, outputs), part
