"""Tell the calls that draw random numbers, whose values no two devices share."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode


def run_and_detect_draws(
    operator: Callable[..., Any], args: Any, kwargs: dict[str, Any]
) -> tuple[Any, bool]:
    """Runs an operator on the CPU. Its tag is not enough: attention has it without dropout too."""
    if torch.Tag.nondeterministic_seeded not in getattr(operator, "tags", ()):
        return operator(*args, **kwargs), False
    generator = kwargs.get("generator") or torch.default_generator
    before = generator.get_state()
    result = operator(*args, **kwargs)
    return result, not torch.equal(before, generator.get_state())


class RandomnessProbe(TorchDispatchMode):
    """Notes whether any CPU operator in its scope drew a random number."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call,unused-ignore]
        self.drew = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, drew = run_and_detect_draws(func, args, kwargs or {})
        self.drew |= drew
        return result
