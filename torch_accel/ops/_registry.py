"""Registers Python functions as npu kernels, with their out= and in-place variants."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C import FunctionSchema
from torch._C._dynamo import eval_frame

from torch_accel import _C

Kernel = Callable[..., Any]

NESTED, COO, COMPRESSED = "NestedTensor", "Sparse", "SparseCsr"

_library = torch.library.Library("aten", "IMPL")
_is_alias_of = torch._C._is_alias_of  # type: ignore[attr-defined]
_HALVES = (torch.float16, torch.bfloat16)


def composition[F: Kernel](*names: str) -> Callable[[F], F]:
    """Makes a function the kernel of the functional operators `names`, such as "median.dim".

    The function needs the schema's defaults, because the dispatcher omits default arguments.
    A structured operator's functional and in-place variants keep PyTorch's own kernels, which
    check the arguments in meta() and then call the out= variant.
    """

    def register(function: F) -> F:
        for name in names:
            _register_family(name, function)
        return function

    return register


def decomposition(name: str) -> Kernel:
    """PyTorch's own decomposition of the operator `name`, which is looked up when it is called."""

    def call(*args: Any, **kwargs: Any) -> Any:
        from torch._decomp import decomposition_table

        return decomposition_table[_operator(name)](*args, **kwargs)

    return call


def reuse_cpu_composition(*names: str, layout: str = "") -> None:
    """For operators whose CPU kernel touches no memory itself, and only calls other operators.

    `layout` begins the name of a dispatch key, and is empty for strided tensors.
    """
    source = getattr(torch.DispatchKey, f"{layout}CPU")
    for name in names:
        kernel = functools.partial(_operator(name)._op_dk, source)
        _library.impl(name, kernel, f"{layout}PrivateUse1")


def replace_composite(name: str, kernel: Kernel) -> None:
    """For an operator that PyTorch composes above autograd. `kernel` must be differentiable."""
    # Inference mode skips the autograd key.
    for key in ("AutogradPrivateUse1", "PrivateUse1"):
        _register(_operator(name)._schema, kernel, key)


def original_composite(name: str) -> Kernel:
    """PyTorch's own kernel, which `replace_composite` hides."""
    return functools.partial(_operator(name)._op_dk, torch.DispatchKey.CompositeImplicitAutograd)


def layout_kernel[F: Kernel](name: str, *layouts: str) -> Callable[[F], F]:
    """Makes a function the kernel of the operator `name` for tensors that are not strided."""

    def register(function: F) -> F:
        for layout in layouts:
            _register(_operator(name)._schema, function, f"{layout}PrivateUse1")
        return function

    return register


def has_fp64(device: torch.device) -> bool:
    return device.type == "cpu" or _C.device_properties(device.index).has_fp64


def lacks_fp64(value: Any) -> bool:
    """Whether this is a double-precision tensor on a device that cannot compute with it."""
    is_double = isinstance(value, Tensor) and value.dtype in (torch.double, torch.cdouble)
    return is_double and not has_fp64(value.device)


def store_out(out: Tensor, result: Tensor) -> Tensor:
    _check_destination(out, result)
    torch._prims_common.wrappers._maybe_resize_out(out, result.shape).copy_(result)
    return out


def converted(values: Any, dtypes: Mapping[torch.dtype, torch.dtype]) -> Any:
    """Takes a value or a tuple of them, and casts the tensors whose dtype is a key."""

    def convert(value: Any) -> Any:
        is_listed = isinstance(value, Tensor) and value.dtype in dtypes
        return value.to(dtypes[value.dtype]) if is_listed else value

    return _map(convert, values)


def widened(function: Kernel) -> Kernel:
    """Computes in float32 where the arguments are in half precision, and rounds once at the end."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        half = next((a.dtype for a in args if isinstance(a, Tensor) and a.dtype in _HALVES), None)
        if half is None:
            return function(*args, **kwargs)
        results = function(*converted(args, {half: torch.float32}), **kwargs)
        return converted(results, {torch.float32: half})

    return call


def _operator(name: str) -> Any:
    packet, _, overload = name.removeprefix("aten::").partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def _map(function: Kernel, results: Any) -> Any:
    return tuple(map(function, results)) if isinstance(results, tuple) else function(results)


def _register_family(name: str, function: Kernel) -> None:
    packet, _, overload = name.partition(".")
    schema = torch._C._get_schema(f"aten::{packet}", overload)
    outs = [variant for variant in _variants(packet, schema) if _outputs(variant)]
    if not (outs and _has_kernel(schema, "CompositeExplicitAutogradNonFunctional")):
        _register(schema, function if schema.is_mutable else _functional(function))
    for variant in filter(_lacks_kernel, outs):
        # A generated variant calls the functional one.
        if torch.Tag.generated not in _operator(_full_name(variant)).tags:
            _register(variant, _out(function, _outputs(variant)))
    for variant in filter(_lacks_kernel, _variants(f"{packet}_", schema)):
        _register(variant, _in_place(function))


def hide_from_dynamo(kernel: Kernel) -> None:
    """torch.compile must not trace into a kernel that eager code reaches after a graph break."""
    if hasattr(kernel, "__code__"):
        skip = eval_frame._FrameAction.SKIP
        eval_frame.set_code_exec_strategy(
            kernel.__code__, eval_frame._FrameExecStrategy(skip, skip)
        )


def _register(schema: FunctionSchema, kernel: Kernel, key: str = "PrivateUse1") -> None:
    hide_from_dynamo(kernel)
    _library.impl(_full_name(schema), kernel, key)


def _full_name(schema: FunctionSchema) -> str:
    return f"{schema.name}.{schema.overload_name}".rstrip(".")


def _has_kernel(schema: FunctionSchema, key: str) -> bool:
    return torch._C._dispatch_has_kernel_for_dispatch_key(_full_name(schema), key)


def _lacks_kernel(schema: FunctionSchema) -> bool:
    """Counts on no explicit composite, because some reject the devices that they do not know."""
    keys = ("PrivateUse1", "CompositeImplicitAutograd", "CompositeExplicitAutogradNonFunctional")
    known = torch._C._dispatch_has_kernel(_full_name(schema))
    return known and not any(_has_kernel(schema, key) for key in keys)


def _outputs(schema: FunctionSchema) -> list[str]:
    return [argument.name for argument in schema.arguments if argument.is_out]


def _inputs(schema: FunctionSchema) -> list[str]:
    return [str(argument.type) for argument in schema.arguments if not argument.is_out]


def _variants(packet: str, functional: FunctionSchema) -> list[FunctionSchema]:
    schemas = torch._C._jit_get_schemas_for_operator(f"aten::{packet}")
    return [schema for schema in schemas if _inputs(schema) == _inputs(functional)]


def _functional(function: Kernel) -> Kernel:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        return _map(lambda result: unshared(result, args), function(*args, **kwargs))

    return kernel


def unshared(result: Any, args: Sequence[Any]) -> Any:
    """A composition can come down to a view of an argument, which a result must not be."""
    shared = isinstance(result, Tensor) and any(
        isinstance(arg, Tensor) and _is_alias_of(result, arg) for arg in args
    )
    return result.clone() if shared else result


def _out(function: Kernel, names: Sequence[str]) -> Kernel:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        outs = tuple(kwargs.pop(name) for name in names)
        results = function(*args, **kwargs)
        for out, result in zip(outs, results if len(outs) > 1 else [results], strict=True):
            # A backward operator leaves out the gradients that nobody asked for.
            if result is not None:
                store_out(out, result)
        return outs if len(outs) > 1 else outs[0]

    return kernel


def _in_place(function: Kernel) -> Kernel:
    def kernel(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        result = function(self, *args, **kwargs)
        _check_destination(self, result)
        if result.shape != self.shape:
            raise RuntimeError(
                f"output with shape {list(self.shape)} doesn't match the broadcast shape "
                f"{list(result.shape)}"
            )
        return self.copy_(result)

    return kernel


def _check_destination(out: Tensor, result: Tensor) -> None:
    if out.device != result.device:
        raise RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"{result.device} and {out.device}!"
        )
    if not torch.can_cast(result.dtype, out.dtype):
        raise RuntimeError(
            f"result type {result.dtype} can't be cast to the desired output type {out.dtype}"
        )
