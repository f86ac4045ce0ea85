"""Hold a function or module on npu to the CPU."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from torch_accel import npu
from torch_accel.testing.mismatch import (
    dense_on_host,
    distance,
    is_inexact,
    listing,
    named_mismatches,
)
from torch_accel.testing.observation import Call, Observation
from torch_accel.testing.tolerance import parity_agreement


def assert_parity(
    fn_or_module: Callable[..., Any],
    /,
    *inputs: Any,
    rtol: float | None = None,
    atol: float | None = None,
    **keyword_inputs: Any,
) -> None:
    """Asserts that `fn_or_module(*inputs, **keyword_inputs)` does the same on npu as on the CPU.

    Both runs use private copies of the module and of the inputs, which may be tensors, modules and
    `torch.device`s in nested containers. Copies keep their strides, offsets and shared memory.

    Compared are the outputs, the inputs, parameters and buffers after the call, and the gradients
    of all that requires grad, given random cotangents. A function that calls `backward` itself
    should return detached outputs. The two devices draw different random numbers, so switch
    dropout off.

    An element passes if `|npu - cpu| <= atol + rtol * |cpu|`. By default `rtol` depends on the
    dtype, and `atol` is `rtol` times the size of the tensor's larger elements. Integers must be
    equal. In a large network, rounding can put some element on the other side of a ReLU or a
    maximum, which changes every gradient upstream: check such a network in fp64.
    """
    __tracebackhide__ = True
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if tolerance is not None and not tolerance >= 0:
            raise ValueError(f"{name} must be zero or more, but got {tolerance}")
    call = Call(fn_or_module, inputs, keyword_inputs)
    npu.init()
    cpu, device = call.observe("cpu"), call.observe("npu")

    if strays := device.strays():
        raise AssertionError(f"outputs of the npu run left the device:{listing(strays)}")

    mismatches = dict(
        named_mismatches(
            device.values, cpu.values, lambda name: parity_agreement(cpu, name, rtol, atol)
        )
    )
    if mismatches:
        raise AssertionError(_report(mismatches, call, cpu, device))


def _report(mismatches: dict[str, str], call: Call, cpu: Observation, device: Observation) -> str:
    try:
        reference, footnote = call.observe("cpu", in_fp64=True), ""
    except Exception as error:  # Code that fixes its own dtypes must not hide the real failure.
        reference, footnote = Observation(), f"\nThe fp64 reference could not run: {error}"
    problems = [
        f"{name}: {problem}"
        + _verdict(cpu.values.get(name), device.values.get(name), reference.values.get(name))
        for name, problem in mismatches.items()
    ]
    return f"npu differs from the CPU:{listing(problems)}{footnote}"


def _verdict(cpu: Any, device: Any, reference: Any) -> str:
    """Which side is nearer the fp64 reference, where there is one to speak of."""
    if not all(isinstance(value, Tensor) for value in (cpu, device, reference)):
        return ""
    if not (is_inexact(cpu) and cpu.numel() and cpu.shape == device.shape == reference.shape):
        return ""
    cpu_error, device_error = (
        float(distance(dense_on_host(side), dense_on_host(reference)).max())
        for side in (cpu, device)
    )
    if cpu_error == device_error:
        nearer = "neither"
    else:
        nearer = "the CPU" if cpu_error < device_error else "npu"
    return (
        f"\n    {nearer} is nearer the fp64 reference "
        f"(largest error: CPU {cpu_error:.3g}, npu {device_error:.3g})"
    )
