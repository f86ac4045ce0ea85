"""Hold the samples of one of PyTorch's test entries to the CPU."""

import dataclasses
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_utils import noncontiguous_like, set_rng_seed
from torch.testing._internal.opinfo.core import DecorateInfo
from torch.utils import _pytree as pytree

from torch_accel.testing.conformance.case import Case, CaseId, Options, Outcome, Verdict
from torch_accel.testing.mismatch import (
    Agreement,
    dense_on_host,
    distance,
    identical,
    is_inexact,
    listing,
    named_mismatches,
    within,
)
from torch_accel.testing.observation import Call, Observation
from torch_accel.testing.parity import fp64_errors, nearer_side
from torch_accel.testing.randomness import RandomnessProbe
from torch_accel.testing.tolerance import typical_size

# Tolerances that an entry declares for MPS or XPU excuse those backends alone.
_DEVICES_THAT_SET_TOLERANCES = (None, "cpu", "cuda")


class Tolerance(NamedTuple):
    rtol: float = 0.0
    atol: float = 0.0

    def widened(self, rtol: float, atol: float) -> "Tolerance":
        return Tolerance(max(self.rtol, rtol), max(self.atol, atol))


@dataclasses.dataclass(frozen=True)
class Sample:
    description: str
    fn: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    has_defined_values: bool = True
    may_return_to_host: bool = False

    def noncontiguous(self, integers_too: bool) -> "Sample":
        def spread_out(tensor: Tensor) -> Tensor:
            chosen = tensor.layout == torch.strided and (integers_too or is_inexact(tensor))
            return noncontiguous_like(tensor) if chosen else tensor

        args, kwargs = pytree.tree_map_only(Tensor, spread_out, (self.args, self.kwargs))
        description = f"non-contiguous {self.description}"
        return dataclasses.replace(self, description=description, args=args, kwargs=kwargs)


def declared_tolerance(decorators: Iterable[Any], dtype: torch.dtype) -> Tolerance:
    """The widest `toleranceOverride` or `precisionOverride` that an entry has for `dtype`."""
    tolerance = Tolerance()
    for decorator in decorators:
        if isinstance(decorator, DecorateInfo):
            if (
                decorator.active_if
                and decorator.device_type in _DEVICES_THAT_SET_TOLERANCES
                and (decorator.dtypes is None or dtype in decorator.dtypes)
            ):
                tolerance = tolerance.widened(*declared_tolerance(decorator.decorators, dtype))
        elif (declared := getattr(decorator, "d", {}).get(dtype)) is not None:
            if isinstance(declared, tuple):
                atol, rtol = declared
                tolerance = tolerance.widened(rtol, atol)
            else:
                tolerance = tolerance.widened(0.0, declared)
    return tolerance


def dtypes_of(options: Options) -> list[torch.dtype]:
    return [getattr(torch, name) for name in options.dtypes]


def sampled_case(
    suite: str,
    name: str,
    dtype: torch.dtype,
    make_samples: Callable[[], Iterable[Sample]],
    tolerance: Tolerance,
    options: Options,
) -> Case:
    case = CaseId(suite, name, str(dtype).removeprefix("torch."))

    def run() -> Verdict:
        set_rng_seed(options.seed)
        samples = list(make_samples())
        options.random(case).shuffle(samples)
        # The CPU's CTC loss reads the wrong labels from concatenated targets that have a stride.
        integers_too = "ctc" not in name.lower()
        return _check_all(_in_both_layouts(samples, integers_too), tolerance, options.samples)

    return Case(case, run)


def _in_both_layouts(samples: list[Sample], integers_too: bool) -> Iterator[Sample]:
    """Layouts alternate, so that a small cap sees both, and as many samples as it can."""
    for parity in (0, 1):
        for index, sample in enumerate(samples):
            yield sample if index % 2 == parity else sample.noncontiguous(integers_too)


def _check_all(samples: Iterable[Sample], tolerance: Tolerance, cap: int | None) -> Verdict:
    verdict = Verdict(Outcome.SKIPPED, "no samples")
    for sample in samples:
        result = _check(sample, tolerance)
        if result.outcome is Outcome.SKIPPED and verdict.samples:
            continue
        verdict = dataclasses.replace(
            result,
            samples=verdict.samples + result.samples,
            refereed=verdict.refereed + result.refereed,
            shapes_only=verdict.shapes_only + result.shapes_only,
        )
        if verdict.outcome.is_failure or verdict.samples == cap:
            break
    return verdict


def _check(sample: Sample, tolerance: Tolerance) -> Verdict:
    call = Call(sample.fn, sample.args, sample.kwargs)
    try:
        cpu = call.observe("cpu")
        # A run of its own, because some operators take another path under a dispatch mode.
        with RandomnessProbe() as probe:
            call.observe("cpu")
    except Exception as error:
        return Verdict(Outcome.SKIPPED, f"fails on the CPU: {_summary(error)}")
    try:
        device = call.observe("npu")
    except Exception as error:
        traceback.print_exc()
        return Verdict(Outcome.ERROR, f"{_summary(error)}\nin {sample.description}", samples=1)

    shapes_only = probe.drew or not sample.has_defined_values

    def problems(reference: Observation) -> list[str]:
        def agreement(name: str) -> Agreement:
            if shapes_only:
                return lambda actual, _: torch.ones_like(actual, dtype=torch.bool)
            return _agreement(cpu.values[name], reference.values.get(name), tolerance)

        mismatches = named_mismatches(device.values, cpu.values, agreement)
        return [
            f"{name}: {problem}{nearer_side(fp64_errors(name, cpu, device, reference))}"
            for name, problem in mismatches
        ]

    found = problems(Observation())
    refereed = bool(found)
    if refereed:
        found = problems(_fp64_reference(call))
    if not sample.may_return_to_host:
        found += device.strays()
    if found:
        detail = f"{listing(found).strip()}\nin {sample.description}"
        return Verdict(Outcome.WRONG, detail, samples=1)
    return Verdict(
        Outcome.ON_DEVICE, samples=1, refereed=int(refereed), shapes_only=int(shapes_only)
    )


def _fp64_reference(call: Call) -> Observation:
    try:
        return call.observe("cpu", in_fp64=True)
    except Exception:  # Some samples fix their own dtypes.
        return Observation()


def _agreement(expected: Any, reference: Any, declared: Tolerance) -> Agreement:
    if isinstance(expected, (float, complex)):
        expected = torch.tensor(expected)
    if not isinstance(expected, Tensor) or not is_inexact(expected):
        return identical
    rtol, atol = declared.widened(*default_tolerances(expected))
    close = within(rtol=rtol, atol=atol)
    if not isinstance(reference, Tensor) or reference.shape != expected.shape:
        return close
    exact = dense_on_host(reference)
    rounded = dense_on_host(exact.to(expected.dtype))
    # The CPU rounds too, so the device is not blamed where it is the more accurate of the two.
    # But where the CPU has lost half of its digits, or overflowed, beating it proves nothing.
    rounding = torch.finfo(expected.dtype).eps ** 0.5 * typical_size(exact)

    def agree(device: Tensor, cpu: Tensor) -> Tensor:
        cpu_error = distance(cpu, exact)
        nearer: Tensor = (distance(device, exact) < cpu_error) & (cpu_error <= rounding)
        return close(device, cpu) | close(device, rounded) | nearer

    return agree


def _summary(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:300]}"
