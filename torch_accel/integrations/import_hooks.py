"""Acts on a module once it is imported, without importing it.

Only the standard library may be used here: the run command loads this file ahead of torch.
"""

import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], object]


def after_import(name: str, action: Action) -> None:
    """Calls `action(module)` now if the module is fully loaded, and otherwise once it is."""
    module = sys.modules.get(name)
    if module is None:
        _finder.actions.setdefault(name, []).append(action)
        if _finder not in sys.meta_path:
            sys.meta_path.insert(0, _finder)
    elif getattr(module.__spec__, "_initializing", False):
        _when_loaded(module.__spec__, action)
    else:
        action(module)


def patch_after_import(name: str, patch: Action) -> None:
    """For a patch to a library's internals. A version that has others must still import."""

    def attempt(module: ModuleType) -> None:
        try:
            patch(module)
        except AttributeError as error:
            warnings.warn(
                f"torch_accel does not know this version of {name.partition('.')[0]}, whose "
                f"support for npu is therefore incomplete: {error}",
                stacklevel=1,
            )

    after_import(name, attempt)


def _when_loaded(spec: Any, action: Action) -> None:
    """Watches the flag that importlib clears as an import ends.

    Wrapping the loader would miss a module that is already loading. Under the run command that is
    the usual case: a library imports torch, which brings in torch_accel.
    """

    class Watched(type(spec)):  # type: ignore[misc]
        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            # A failed import leaves no module.
            if name == "_initializing" and not value and self.name in sys.modules:
                action(sys.modules[self.name])

    spec.__class__ = Watched


class _Finder:
    def __init__(self) -> None:
        self.actions: dict[str, list[Action]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.actions:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            # Like the import system, this passes over finders that predate find_spec.
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                for action in self.actions[name]:
                    _when_loaded(spec, action)
                return spec
        return None


_finder = _Finder()
