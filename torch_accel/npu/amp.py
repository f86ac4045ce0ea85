"""Mixed precision."""

import functools

import torch

autocast = functools.partial(torch.autocast, "npu")
GradScaler = functools.partial(torch.GradScaler, "npu")


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Kernels store bfloat16 and compute in float32, so every device supports it."""
    return True
