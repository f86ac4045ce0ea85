"""Shows the device to transformers and accelerate, which look for it only through torch_npu.

Neither has an extension point for this. ACCELERATE_TORCH_DEVICE moves the model, but leaves out
mixed precision and the random state in checkpoints, and would override `use_cpu`.
"""

import sys
from types import ModuleType

from torch_accel import npu
from torch_accel.integrations.import_hooks import patch_after_import

# Only these choose a device. Elsewhere the same question leads to Ascend's own kernels.
_DEVICE_CHOOSERS = ("pipelines.base", "trainer", "trainer_utils", "training_args")


def register() -> None:
    patch_after_import("accelerate", _adapt_accelerate)
    patch_after_import("accelerate.utils.constants", _replace_hccl)
    for name in _DEVICE_CHOOSERS:
        patch_after_import(f"transformers.{name}", _show_device)
    patch_after_import("transformers.training_args", _allow_bf16)
    patch_after_import("transformers.integrations.sdpa_attention", _keep_float_masks)


def _is_available(check_device: bool = False) -> bool:
    return npu.is_available()


def _adapt_accelerate(_: ModuleType) -> None:
    # Not sooner: while it loads, accelerate answers a yes by importing torch_npu.
    for name, module in list(sys.modules.items()):
        if name.startswith("accelerate.") and "is_npu_available" in vars(module):
            vars(module)["is_npu_available"] = _is_available


def _replace_hccl(constants: ModuleType) -> None:
    vars(constants).get("TORCH_DISTRIBUTED_BACKENDS", {})["npu"] = "gloo"


def _show_device(module: ModuleType) -> None:
    vars(module)["is_torch_npu_available"] = _is_available


def _allow_bf16(module: ModuleType) -> None:
    elsewhere = module.is_torch_bf16_gpu_available
    vars(module)["is_torch_bf16_gpu_available"] = lambda: npu.is_available() or elsewhere()


def _keep_float_masks(module: ModuleType) -> None:
    """For Ascend, transformers makes masks boolean, so that any finite bias hides its key."""
    vars(module)["_is_torch_npu_available"] = False
