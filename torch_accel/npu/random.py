"""The default generators, one to a device."""

from collections.abc import Iterable

import torch

from torch_accel import _C
from torch_accel.npu._utils import Device, existing_index
from torch_accel.npu.devices import device_count, is_available


def default_generator(device: Device = None) -> torch.Generator:
    return _C.default_generator(existing_index(device))


def get_rng_state(device: Device = "npu") -> torch.Tensor:
    return default_generator(device).get_state()


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state(new_state: torch.Tensor, device: Device = "npu") -> None:
    default_generator(device).set_state(new_state)


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def manual_seed(seed: int) -> None:
    """Seeds the current device. Does nothing if there is none."""
    if is_available():
        default_generator().manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    """Seeds every device, without opening the driver."""
    _C.seed_default_generators(int(seed) % 2**64)


def seed() -> None:
    manual_seed(torch.Generator().seed())


def seed_all() -> None:
    manual_seed_all(torch.Generator().seed())


def initial_seed() -> int:
    return default_generator().initial_seed()
