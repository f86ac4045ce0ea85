"""Python imports this as it starts, in every process under `python -m torch_accel run`.

Nothing heavy loads until the program imports torch. So a program can still set variables that
torch or torch_accel read at import, and a child that needs neither starts at full speed.
"""

# A child may be an older Python, which must get as far as its own sitecustomize.
from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

_FOLDER = Path(__file__).parent
_INTEGRATIONS = _FOLDER.parent


class _TorchNpuFinder:
    """Serves integrations/ascend under the name torch_npu."""

    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == "torch_npu":
            return spec_from_file_location(name, _INTEGRATIONS / "ascend" / "__init__.py")
        if name.startswith("torch_npu.") and not PathFinder.find_spec(name, path):
            raise ModuleNotFoundError(import_module("torch_npu._absent").explanation(name))
        return None


def _execute(spec: ModuleSpec | None) -> ModuleType:
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _install_hooks(as_torch_npu: bool, redirect_cuda: bool) -> None:
    # The command may have found torch_accel in the current folder, where a script does not look.
    if PathFinder.find_spec("torch_accel") is None:
        sys.path.append(str(_INTEGRATIONS.parents[1]))
    hooks = _execute(spec_from_file_location("import_hooks", _INTEGRATIONS / "import_hooks.py"))
    hooks.after_import("torch", lambda _: import_module("torch_accel"))
    if redirect_cuda:
        redirect = "torch_accel.integrations.cuda_redirect"
        hooks.after_import("torch_accel", lambda _: import_module(redirect).apply())
    if as_torch_npu:
        sys.meta_path.insert(0, _TorchNpuFinder)


_options = json.loads(os.environ.get("_TORCH_ACCEL_RUN", "{}"))
# A child in another environment has a torch of its own, for which torch_accel was not built.
if _options.pop("prefix", None) == sys.prefix:
    _install_hooks(**_options)

# This file hides any sitecustomize that the installation has.
if _hidden := PathFinder.find_spec("sitecustomize", [p for p in sys.path if Path(p) != _FOLDER]):
    sys.modules["sitecustomize"] = _execute(_hidden)
