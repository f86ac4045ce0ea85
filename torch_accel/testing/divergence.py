"""Find where in a model npu first parts from the CPU."""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor, nn
from torch.utils import _pytree as pytree

from torch_accel import npu
from torch_accel.testing.mismatch import listing
from torch_accel.testing.module_tracking import hookable_modules
from torch_accel.testing.observation import Call, Observation
from torch_accel.testing.operator_checks import Fault, Judge, ShadowOnCpu, first_operator_to_differ
from torch_accel.testing.parity import fp64_errors, nearer_side
from torch_accel.testing.placement import Placement
from torch_accel.testing.randomness import RandomnessProbe
from torch_accel.testing.tolerance import check_tolerances, parity_mismatches

# Where the CPU's own result is mostly rounding error, another order of summation is no fault.
_ROUNDING_SLACK = 4


@dataclass(frozen=True)
class Divergence:
    """What `find_divergence` found. It is true if something differs, and prints as a report."""

    module: str | None = None
    """The path, as in `named_modules`: "" is the model itself. None if nothing differs."""
    operator: str | None = None
    phase: Literal["forward", "backward"] | None = None
    report: str = ""

    def __bool__(self) -> bool:
        return self.module is not None

    def __str__(self) -> str:
        return self.report


def find_divergence(
    model: Callable[..., Any],
    /,
    *inputs: Any,
    rtol: float | None = None,
    atol: float | None = None,
    **keyword_inputs: Any,
) -> Divergence:
    """Names the first module and operator whose forward or backward differs on npu.

    Each operator, then each module, is given identical inputs on both devices, so an error is
    not blamed on the layers that inherit it. What draws random numbers is passed over. Arguments
    and tolerances are those of `assert_parity`.
    """
    check_tolerances(rtol, atol)
    call = Call(model, inputs, keyword_inputs)
    npu.init()
    judge = functools.partial(_problems, rtol=rtol, atol=atol)
    modules = _ModuleCalls()
    call.observe("cpu", watch=modules.watch)
    shadow = ShadowOnCpu(judge)
    call.observe("npu", watch=shadow.watch)

    for backward, calls in ((False, modules.by_finish), (True, modules.by_start[::-1])):
        fault = shadow.first_faults.get(backward) or _first_faulty_module(
            [*calls, ("", call)], backward, judge
        )
        if fault:
            return _describe(fault, "backward" if backward else "forward", modules.class_names)
    return Divergence(report=f"No divergence, in {shadow.checked} operator calls or any module.")


class _ModuleCalls:
    """Every call of a submodule during a CPU run, ready to be repeated alone."""

    def __init__(self) -> None:
        self.by_start: list[tuple[str, Call]] = []
        self.by_finish: list[tuple[str, Call]] = []
        self.class_names: dict[str, str] = {}
        self._running: list[tuple[str, Call]] = []

    @contextlib.contextmanager
    def watch(self, model: nn.Module | None) -> Iterator[None]:
        untouched = dict(hookable_modules(copy.deepcopy(model)))
        for path, module in hookable_modules(model):
            self.class_names[path] = type(module).__name__
            if path:
                untouched[path].register_forward_pre_hook(_make_writable, prepend=True)
                enter = functools.partial(self._enter, path, untouched[path])
                module.register_forward_pre_hook(enter, prepend=True, with_kwargs=True)
                module.register_forward_hook(self._leave, always_call=True)
        yield

    def _enter(self, path: str, untouched: nn.Module, _: Any, args: Any, kwargs: Any) -> None:
        args, kwargs = pytree.tree_map_only(Tensor, Placement("cpu"), (args, kwargs))
        self._running.append((path, Call(untouched, args, kwargs)))
        self.by_start.append(self._running[-1])

    def _leave(self, *_: Any) -> None:
        self.by_finish.append(self._running.pop())


def _make_writable(_: nn.Module, args: Any) -> Any:
    """A recorded input is a leaf, which autograd would not let a module change in place."""
    return pytree.tree_map_only(
        Tensor, lambda x: x.clone() if x.is_leaf and x.requires_grad else x, args
    )


def _first_faulty_module(
    calls: list[tuple[str, Call]], backward: bool, judge: Judge
) -> Fault | None:
    """Sees what no single operator shows: fused kernels, and code that asks for its device."""
    for path, call in calls:
        observe = functools.partial(call.observe, backward=backward)
        try:
            with RandomnessProbe() as probe:
                call.observe("cpu", backward=False)
            if probe.drew:
                continue
            cpu, device = observe("cpu"), observe("npu")
        except (RuntimeError, TypeError):
            # It exchanges objects that cannot be copied or compared. Its parent covers it.
            if path:
                continue
            raise
        if problems := judge(device, cpu, functools.partial(observe, "cpu", in_fp64=True)):
            return Fault(path, first_operator_to_differ(call, backward, judge), problems)
    return None


def _problems(
    device: Observation,
    cpu: Observation,
    run_in_fp64: Callable[[], Observation],
    rtol: float | None,
    atol: float | None,
) -> list[str]:
    mismatches = parity_mismatches(device, cpu, rtol, atol)
    reference = Observation()
    if mismatches:
        with contextlib.suppress(Exception):  # Some code fixes its own dtypes.
            reference = run_in_fp64()
    problems = []
    for name, problem in mismatches.items():
        errors = fp64_errors(name, cpu, device, reference)
        if errors is None or not errors.npu < _ROUNDING_SLACK * errors.cpu:
            problems.append(f"{name}: {problem}{nearer_side(errors)}")
    return problems


def _describe(
    fault: Fault, phase: Literal["forward", "backward"], class_names: dict[str, str]
) -> Divergence:
    where = f"module {fault.path}" if fault.path else "the model itself"
    if fault.path in class_names:
        where += f" ({class_names[fault.path]})"
    operator = f"operator {fault.operator}" if fault.operator else "no single operator"
    report = f"npu first differs from the CPU in the {phase} of {where}, at {operator}:"
    return Divergence(fault.path, fault.operator, phase, report + listing(fault.problems))
