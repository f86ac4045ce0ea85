"""The table of rules. One rule serves an operator's functional, in-place and out= variants."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch._prims_common.wrappers import _maybe_resize_out

from torch_accel.ops._registry import lacks_fp64, unshared

Function = Callable[..., Any]


class Declined(Exception):
    """Sends the call to the CPU. Raise it only before an argument has been written."""


def decline_unless(condition: object) -> None:
    if not condition:
        raise Declined


@dataclass(frozen=True)
class _Rule:
    function: Function
    complex_only: bool
    casts: bool


_rules: dict[str, _Rule] = {}
# A dtype arrives as its number in c10::ScalarType. Calls with any other dtype are declined.
_DTYPES = dict(
    enumerate((torch.half, torch.float, torch.double, torch.chalf, torch.cfloat, torch.cdouble), 5)
)


def rule[F: Function](
    names: str, *, complex_only: bool = False, casts: bool = False
) -> Callable[[F], F]:
    """Registers a function for operators named without overloads, and separated by spaces.

    It gets every argument of the schema but the outputs, with the keyword-only ones by name. If
    it `casts`, an output may have any dtype that holds the result. A function under a name such
    as "put_" or "eye.out" writes the results itself.
    """

    def register(function: F) -> F:
        _rules.update(dict.fromkeys(names.split(), _Rule(function, complex_only, casts)))
        return function

    return register


complex_rule = functools.partial(rule, complex_only=True)


def is_complex(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.is_complex()
    if isinstance(value, torch.dtype):
        return value.is_complex
    return any(map(is_complex, value)) if isinstance(value, list) else isinstance(value, complex)


@dataclass(frozen=True)
class _Operator:
    rule: _Rule
    # (name, is a dtype) for each argument, in order.
    parameters: list[tuple[str, bool]]
    positional: int
    outputs: list[str]
    in_place: bool
    writes: bool
    has_cpu_kernel: bool
    functional: Function


@functools.cache
def _find(name: str, overload: str) -> _Operator | None:
    namespace, _, name = name.partition("::")
    if namespace != "aten":
        return None
    base = name.removesuffix("_")
    if not (name in _rules or base in _rules or f"{name}.out" in _rules):
        return None
    schema = torch._C._get_schema(f"aten::{name}", overload)
    arguments = schema.arguments
    outputs = [argument.name for argument in arguments if argument.is_out]
    own = _rules.get(f"{name}.out" if outputs else name)
    found = own or _rules.get(base)
    if found is None:
        return None
    return _Operator(
        found,
        [(argument.name, "ScalarType" in str(argument.real_type)) for argument in arguments],
        sum(not argument.kwarg_only for argument in arguments),
        [] if own else outputs,
        not own and base != name,
        schema.is_mutable,
        torch._C._dispatch_has_computed_kernel_for_dispatch_key(
            f"aten::{name}.{overload}".rstrip("."), "CPU"
        ),
        getattr(torch.ops.aten, base if not own else name),
    )


def apply(name: str, overload: str, arguments: list[Any]) -> list[Any] | None:
    """The results of the call, or None if no rule takes it."""
    operator = _find(name, overload)
    # One trip to the CPU is better than one for each step of a composition.
    if operator is None or (operator.has_cpu_kernel and any(map(lacks_fp64, arguments))):
        return None
    try:
        return _call(operator, arguments)
    except Declined:
        return None


def _call(operator: _Operator, arguments: list[Any]) -> list[Any]:
    values: dict[str, Any] = {}
    for (name, is_dtype), value in zip(operator.parameters, arguments, strict=True):
        decline_unless(not is_dtype or value is None or value in _DTYPES)
        values[name] = _DTYPES.get(value) if is_dtype else value
    outs = [arguments[0]] if operator.in_place else [values.pop(n) for n in operator.outputs]
    items = list(values.items())
    args, kwargs = [v for _, v in items[: operator.positional]], dict(items[operator.positional :])

    function = operator.rule.function
    if operator.rule.complex_only and not is_complex(list(values.values())):
        decline_unless(is_complex(outs) and operator.rule.casts)
        function = operator.functional
    returned = function(*args, **kwargs)
    results = list(returned) if isinstance(returned, tuple) else [returned]
    if not outs:
        return results if operator.writes else [unshared(result, args) for result in results]
    decline_unless(not operator.in_place or results[0].shape == outs[0].shape)
    _store(outs, results, operator.rule.casts)
    return outs


def _store(outs: Sequence[Tensor], results: Sequence[Tensor], casts: bool) -> None:
    pairs = list(zip(outs, results, strict=True))
    for out, result in pairs:
        decline_unless(
            torch.can_cast(result.dtype, out.dtype) if casts else result.dtype == out.dtype
        )
    for out, result in pairs:
        if out.shape != result.shape:
            _maybe_resize_out(out, result.shape)
            out.as_strided_(result.shape, torch.empty_like(result, device="meta").stride())
        out.copy_(result)
