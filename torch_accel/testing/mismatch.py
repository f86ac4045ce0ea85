"""Say how two results differ."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from torch_accel.testing.placement import widened

# Takes two host tensors of one shape and dtype, and marks the elements that agree.
Agreement = Callable[[Tensor, Tensor], Tensor]

_MAX_LISTED = 8


def is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def dense_on_host(tensor: Tensor) -> Tensor:
    """The tensor's values, widened so that the comparison itself does not round."""
    return tensor.detach().cpu().to_dense().to(widened(tensor.dtype))


def distance(first: Tensor, second: Tensor) -> Tensor:
    """Elementwise; zero between equal infinities or two NaNs, infinite for an unmatched NaN."""
    wide = torch.promote_types(first.dtype, torch.float64)
    gap = (first.to(wide) - second.to(wide)).abs().nan_to_num(nan=math.inf, posinf=math.inf)
    return gap.masked_fill((first == second) | (first.isnan() & second.isnan()), 0)


def within(*, rtol: float, atol: float) -> Agreement:
    """The rule of `torch.testing.assert_close`, with NaNs equal."""
    return lambda actual, expected: torch.isclose(actual, expected, rtol, atol, equal_nan=True)


def identical(actual: Tensor, expected: Tensor) -> Tensor:
    """The same bits, so that 0.0 is not -0.0, except that all NaNs are equal."""
    if actual.is_complex():
        return identical(actual.real, expected.real) & identical(actual.imag, expected.imag)
    if not actual.is_floating_point():
        return actual == expected
    same = (actual == expected) & (actual.signbit() == expected.signbit())
    return same | (actual.isnan() & expected.isnan())


def tensor_mismatch(actual: Tensor, expected: Tensor, agree: Agreement) -> str | None:
    for attribute in ("shape", "dtype", "layout"):
        got, wanted = getattr(actual, attribute), getattr(expected, attribute)
        if got != wanted:
            return f"{attribute} is {got}, expected {wanted}"
    actual, expected = dense_on_host(actual), dense_on_host(expected)
    wrong = ~agree(actual, expected)
    count = int(wrong.sum())
    if count == 0:
        return None
    if wrong.dim() == 0:
        return f"is {actual.item()}, expected {expected.item()}"
    worst = distance(actual, expected).masked_fill(~wrong, -1).argmax()
    index = tuple(int(i) for i in torch.unravel_index(worst, wrong.shape))
    return (
        f"{count} of {wrong.numel()} elements differ ({100 * count / wrong.numel():.3g}%); "
        f"the worst, at {list(index)}, is {actual[index].item()}, expected {expected[index].item()}"
    )


def named_mismatches(
    actual: Mapping[str, Any], expected: Mapping[str, Any], agreement: Callable[[str], Agreement]
) -> Iterator[tuple[str, str]]:
    """Yields the name and a description of each value that differs between two runs."""
    for name in {**expected, **actual}:
        if name not in actual or name not in expected:
            yield name, "missing" if name in expected else "not expected"
        elif problem := _value_mismatch(actual[name], expected[name], agreement(name)):
            yield name, problem


def listing(problems: list[str]) -> str:
    lines = problems[:_MAX_LISTED]
    if len(problems) > _MAX_LISTED:
        lines.append(f"and {len(problems) - _MAX_LISTED} more")
    return "".join(f"\n  {line}" for line in lines)


def _value_mismatch(actual: Any, expected: Any, agree: Agreement) -> str | None:
    if type(actual) is not type(expected):
        return f"is {type(actual).__name__}, expected {type(expected).__name__}"
    if isinstance(expected, Tensor):
        return tensor_mismatch(actual, expected, agree)
    if isinstance(expected, (float, complex)):
        dtype = torch.float64 if isinstance(expected, float) else torch.complex128
        same = bool(agree(*torch.tensor([actual, expected], dtype=dtype, device="cpu")))
    else:
        same = actual == expected
    return None if same else f"is {actual!r}, expected {expected!r}"
