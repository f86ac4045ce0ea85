"""Hold a function or module on npu to the CPU."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor

from torch_accel import npu
from torch_accel.testing.mismatch import dense_on_host, distance, is_inexact, listing
from torch_accel.testing.observation import Call, Observation
from torch_accel.testing.tolerance import check_tolerances, parity_mismatches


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
    check_tolerances(rtol, atol)
    call = Call(fn_or_module, inputs, keyword_inputs)
    npu.init()
    cpu, device = call.observe("cpu"), call.observe("npu")

    if strays := device.strays():
        raise AssertionError(f"outputs of the npu run left the device:{listing(strays)}")

    if mismatches := parity_mismatches(device, cpu, rtol, atol):
        raise AssertionError(_report(mismatches, call, cpu, device))


def _report(mismatches: dict[str, str], call: Call, cpu: Observation, device: Observation) -> str:
    try:
        reference, footnote = call.observe("cpu", in_fp64=True), ""
    except Exception as error:  # Code that fixes its own dtypes must not hide the real failure.
        reference, footnote = Observation(), f"\nThe fp64 reference could not run: {error}"
    problems = [
        f"{name}: {problem}{nearer_side(fp64_errors(name, cpu, device, reference))}"
        for name, problem in mismatches.items()
    ]
    return f"npu differs from the CPU:{listing(problems)}{footnote}"


class LargestErrors(NamedTuple):
    cpu: float
    npu: float


def fp64_errors(
    name: str, cpu: Observation, device: Observation, reference: Observation
) -> LargestErrors | None:
    """How far each side's value is from the fp64 reference, where there is one to speak of."""
    *sides, exact = (run.values.get(name) for run in (cpu, device, reference))
    if not (isinstance(exact, Tensor) and is_inexact(exact) and exact.numel()):
        return None
    errors = [
        float(distance(dense_on_host(side), dense_on_host(exact)).max())
        for side in sides
        if isinstance(side, Tensor) and side.shape == exact.shape
    ]
    return LargestErrors(*errors) if len(errors) == len(sides) else None


def nearer_side(errors: LargestErrors | None) -> str:
    if errors is None:
        return ""
    if errors.cpu == errors.npu:
        nearer = "neither"
    else:
        nearer = "the CPU" if errors.cpu < errors.npu else "npu"
    return (
        f"\n    {nearer} is nearer the fp64 reference "
        f"(largest error: CPU {errors.cpu:.3g}, npu {errors.npu:.3g})"
    )
