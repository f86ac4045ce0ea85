"""Makes the chunked `linear_cross_entropy` accumulate half precision in float32, as on the CPU.

PyTorch picks those defaults by device name, and has no extension point for them.
"""

from types import ModuleType
from typing import Any

import torch

from torch_accel.integrations.import_hooks import patch_after_import


def register() -> None:
    patch_after_import("torch.nn.modules.linear_cross_entropy_options", _use_cpu_defaults)


def _use_cpu_defaults(module: ModuleType) -> None:
    adjust = module.LinearCrossEntropyOptions._adjust

    def adjust_as_on_cpu(*args: Any, **kwargs: Any) -> Any:
        if getattr(kwargs.get("device"), "type", None) == "npu":
            kwargs["device"] = torch.device("cpu")
        return adjust(*args, **kwargs)

    module.LinearCrossEntropyOptions._adjust = adjust_as_on_cpu
