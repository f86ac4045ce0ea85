"""Find the operator at which npu and the CPU part."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from torch_accel.testing.module_tracking import ModuleTracker, in_backward
from torch_accel.testing.observation import Call, Observation, named_leaves
from torch_accel.testing.placement import Placement
from torch_accel.testing.randomness import run_and_detect_draws

# Given the npu run, the CPU run and a way to get the fp64 run, lists what differs.
Judge = Callable[[Observation, Observation, Callable[[], Observation]], list[str]]

_UNDEFINED_VALUES = ("empty", "new_empty", "resize_", "resize_as_", "set_", "record_stream")
# Their other results are notes for the backward, in a form that each backend chooses.
_ONE_PUBLIC_RESULT = ("_embedding_bag", "_ctc_loss")


class Fault(NamedTuple):
    path: str
    operator: str | None
    problems: list[str]


class ShadowOnCpu(TorchDispatchMode):
    """Repeats each device operator on the CPU, from the device's own inputs."""

    def __init__(self, judge: Judge) -> None:
        super().__init__()  # type: ignore[no-untyped-call,unused-ignore]
        self._judge = judge
        self._tracker = ModuleTracker(None)
        self.first_faults: dict[bool, Fault] = {}
        """By whether they are in the backward pass."""
        self.checked = 0

    def watch(self, model: nn.Module | None) -> "ShadowOnCpu":
        self._tracker = ModuleTracker(model)
        return self

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        arguments = (args, kwargs or {})
        if in_backward() in self.first_faults or not _is_checkable(func, arguments):
            return func(*args, **arguments[1])
        before = _placed(arguments, Placement("cpu"))
        result = func(*args, **arguments[1])
        try:
            cpu, drew = _replay(func, before, in_fp64=False)
        except RuntimeError:  # Fused attention and recurrent cells have no CPU kernel.
            return result
        if not drew:
            self.checked += 1
            device = _observed(func, arguments, result)
            _drop_private_results(device.values, cpu.values)
            if problems := self._judge(device, cpu, lambda: _replay(func, before, in_fp64=True)[0]):
                fault = Fault(self._tracker.current_path(), str(func), problems)
                self.first_faults[in_backward()] = fault
        return result


class _Trace(TorchDispatchMode):
    def __init__(self, backward: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call,unused-ignore]
        self._backward = backward
        self.operators: list[str] = []
        self.results: list[Observation] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if in_backward() == self._backward and _computes_values(func):
            self.operators.append(str(func))
            self.results.append(_observed(func, ((), {}), pytree.tree_leaves(result)[:1]))
        return result


def first_operator_to_differ(call: Call, backward: bool, judge: Judge) -> str | None:
    """Lines up the operators of two free runs, which need not be the same ones."""
    cpu, device = _Trace(backward), _Trace(backward)
    call.observe("cpu", backward=backward, watch=lambda _: cpu)
    call.observe("npu", backward=backward, watch=lambda _: device)
    matcher = difflib.SequenceMatcher(a=device.operators, b=cpu.operators, autojunk=False)
    suspect = None  # An operator that only npu ran, since the last results that agreed.
    for kind, start, end, cpu_start, _ in matcher.get_opcodes():
        for offset, index in enumerate(range(start, end)):
            if kind != "equal":
                suspect = suspect or device.operators[index]
            elif judge(device.results[index], cpu.results[cpu_start + offset], Observation):
                return suspect or device.operators[index]
            else:
                suspect = None
    return suspect


def _computes_values(func: Any) -> bool:
    name = func.overloadpacket.__name__
    return not func.is_view and not name.startswith(_UNDEFINED_VALUES)


def _is_checkable(func: Any, arguments: Any) -> bool:
    leaves = pytree.tree_leaves(arguments)
    devices = [leaf.device if isinstance(leaf, Tensor) else leaf for leaf in leaves]
    on_npu = any(isinstance(device, torch.device) and device.type == "npu" for device in devices)
    return on_npu and _computes_values(func)


def _placed(arguments: Any, place: Placement) -> Any:
    placed = pytree.tree_map_only((Tensor, torch.device, torch.dtype), place, arguments)
    return pytree.tree_map_only(Tensor, Tensor.detach, placed)


def _replay(func: Any, arguments: Any, in_fp64: bool) -> tuple[Observation, bool]:
    args, kwargs = _placed(arguments, Placement("cpu", in_fp64=in_fp64))
    result, drew = run_and_detect_draws(func, args, kwargs)
    return _observed(func, (args, kwargs), result), drew


def _observed(func: Any, arguments: Any, result: Any) -> Observation:
    if func.overloadpacket.__name__.startswith(_ONE_PUBLIC_RESULT) and isinstance(result, tuple):
        result = result[0]
    # All arguments, because batch norm does not declare that it writes its running statistics.
    values = named_leaves("output", result)
    for part in arguments:
        for name, value in named_leaves("input", part).items():
            if isinstance(value, Tensor):
                values[f"{name} after the call"] = value
    return Observation(
        pytree.tree_map_only(Tensor, lambda tensor: tensor.detach().to("cpu", copy=True), values)
    )


def _drop_private_results(device: dict[str, Any], cpu: dict[str, Any]) -> None:
    """A backend may leave out, or leave empty, a result that nothing will read."""

    def is_absent(values: Mapping[str, Any], name: str) -> bool:
        value = values.get(name)
        return value is None or (isinstance(value, Tensor) and value.numel() == 0)

    for name in [name for name in cpu if name.startswith("output[")]:
        if is_absent(device, name) or is_absent(cpu, name):
            device[name] = cpu[name] = None
