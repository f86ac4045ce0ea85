"""The caching allocator's statistics and controls."""

from typing import Any

import torch

from torch_accel import _C
from torch_accel.npu._utils import Device, existing_index


def empty_cache() -> None:
    """Returns cached memory that no tensor uses to the driver."""
    torch.accelerator.empty_cache()


def memory_stats(device: Device = None) -> dict[str, Any]:
    """The keys are those of torch.cuda.memory_stats."""
    return torch.accelerator.memory_stats(existing_index(device))


def memory_allocated(device: Device = None) -> int:
    return torch.accelerator.memory_allocated(existing_index(device))


def max_memory_allocated(device: Device = None) -> int:
    return torch.accelerator.max_memory_allocated(existing_index(device))


def memory_reserved(device: Device = None) -> int:
    return torch.accelerator.memory_reserved(existing_index(device))


def max_memory_reserved(device: Device = None) -> int:
    return torch.accelerator.max_memory_reserved(existing_index(device))


def reset_peak_memory_stats(device: Device = None) -> None:
    torch.accelerator.reset_peak_memory_stats(existing_index(device))


def reset_accumulated_memory_stats(device: Device = None) -> None:
    torch.accelerator.reset_accumulated_memory_stats(existing_index(device))


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """The bytes that this process has not reserved, and the device's total."""
    return torch.accelerator.get_memory_info(existing_index(device))


def set_per_process_memory_fraction(fraction: float, device: Device = None) -> None:
    """Reserving more than this share of the device's memory raises torch.OutOfMemoryError."""
    _C.set_memory_fraction(existing_index(device), fraction)
