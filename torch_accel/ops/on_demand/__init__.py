"""Compositions that get first refusal on a call that would otherwise fall back to the CPU.

Unlike a registered kernel, such a rule serves only some calls of its operator: those with complex
arguments, say. It declines a bad call, which then gets the CPU's own error. The rules are imported
when the first call arrives.
"""

from typing import Any

import torch

from torch_accel.ops._registry import hide_from_dynamo

_library = torch.library.Library("torch_accel", "FRAGMENT")


def _compose(name: str, overload: str, arguments: list[Any]) -> list[Any] | None:
    from torch_accel.ops.on_demand import complex_numbers, fft, linalg, rms_norm, rules  # noqa: F401

    with torch._C.DisableTorchFunction():
        return rules.apply(name, overload, arguments)


hide_from_dynamo(_compose)
_library.define("compose(str name, str overload, Any[] arguments) -> Any[]?")
_library.impl("compose", _compose, "CompositeExplicitAutograd")
