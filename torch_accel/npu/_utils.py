import torch

from torch_accel import _C

Device = torch.device | str | int | None


def _get_device_index(device: Device, optional: bool = True) -> int:
    """The index that `device` names, or the current one. torch.load calls this by name."""
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device):
        if device.type != "npu":
            raise ValueError(f"Expected an npu device, but got: {device}")
        device = device.index
    if device is None and not optional:
        raise ValueError("Expected an npu device with an index")
    return _C.resolve_device(-1) if device is None else device


def existing_index(device: Device) -> int:
    """Raises, with the cause, if there is no such device."""
    index = _get_device_index(device)
    if index < 0:
        raise ValueError(f"Invalid device index {index}")
    return _C.resolve_device(index)
