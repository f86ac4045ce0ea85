"""Adds the accelerator "npu" to Lightning's Trainer and Fabric, and makes it their default."""

import functools
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import torch

from torch_accel import npu
from torch_accel.integrations.import_hooks import patch_after_import


class _Names(NamedTuple):
    """What the Trainer and Fabric call the same things."""

    connector_module: str
    connector: str
    registry: str
    precision: str
    precision_plugin: str
    ddp_device_ids: str


_TRAINER = _Names(
    "trainer.connectors.accelerator_connector",
    "_AcceleratorConnector",
    "AcceleratorRegistry",
    "_precision_flag",
    "_precision_plugin_flag",
    "determine_ddp_device_ids",
)
_FABRIC = _Names(
    "connector",
    "_Connector",
    "ACCELERATOR_REGISTRY",
    "_precision_input",
    "_precision_instance",
    "_determine_ddp_device_ids",
)
_PACKAGES = {
    "lightning.pytorch": _TRAINER,
    "pytorch_lightning": _TRAINER,
    "lightning.fabric": _FABRIC,
    "lightning_fabric": _FABRIC,
}


def register() -> None:
    for package, names in _PACKAGES.items():
        patch_after_import(
            f"{package}.{names.connector_module}", functools.partial(_adapt, package, names)
        )


class _Accelerator:
    """Lightning's Accelerator interface. Each of its packages has a base class of its own."""

    def setup_device(self, device: torch.device) -> None:
        npu.set_device(device)

    def teardown(self) -> None:
        npu.empty_cache()

    def get_device_stats(self, device: torch.device) -> dict[str, Any]:
        return npu.memory_stats(device)

    @staticmethod
    def parse_devices(devices: int | str | list[int]) -> list[int]:
        """Takes a count (-1 for all) or indices, either of which may be written as text."""
        present = range(npu.device_count())
        if isinstance(devices, str):
            items = [int(item) for item in devices.split(",") if item.strip()]
            devices = items if "," in devices else int(devices)
        if isinstance(devices, int):
            indices = list(present if devices == -1 else range(devices))
        else:
            indices = list(devices)
        if not indices or len(set(indices) & set(present)) < len(indices):
            raise ValueError(f"devices={devices!r} does not fit the npu devices {list(present)}")
        return indices

    @staticmethod
    def get_parallel_devices(devices: list[int]) -> list[torch.device]:
        return [torch.device("npu", index) for index in devices]

    @staticmethod
    def auto_device_count() -> int:
        return 1

    @staticmethod
    def is_available() -> bool:
        return npu.is_available()

    @staticmethod
    def name() -> str:
        return "npu"


def _adapt(package: str, names: _Names, module: ModuleType) -> None:
    base = import_module(f"{package}.accelerators").Accelerator
    # Kept in the module under this name, so that a strategy can be pickled for a new process.
    accelerator = type("NPUAccelerator", (_Accelerator, base), {"__module__": module.__name__})
    vars(module)[accelerator.__name__] = accelerator
    # All is looked up before anything changes, so that an unknown version stays as it was.
    registry = getattr(module, names.registry)
    ddp = import_module(f"{package}.strategies").DDPStrategy
    device_ids = getattr(ddp, names.ddp_device_ids)
    _adapt_connector(module, names, accelerator)
    registry.register("npu", accelerator, "torch_accel", override=True)
    # Given device ids, Lightning sets DDP up on a CUDA stream. DDP needs none for one device.
    setattr(
        ddp,
        names.ddp_device_ids,
        lambda self: None if self.root_device.type == "npu" else device_ids(self),
    )


def _adapt_connector(module: ModuleType, names: _Names, accelerator: type) -> None:
    """For an accelerator that it does not know, it would train on the CPU and autocast on CUDA."""
    connector = getattr(module, names.connector)
    choose_accelerator = connector._choose_auto_accelerator
    choose_strategy = connector._choose_strategy
    choose_precision = connector._check_and_init_precision

    def strategy(self: Any) -> Any:
        chosen = choose_strategy(self)
        if (
            isinstance(self.accelerator, accelerator)
            and type(chosen) is module.SingleDeviceStrategy
        ):
            return module.SingleDeviceStrategy(device=self._parallel_devices[0])
        return chosen

    def precision(self: Any) -> Any:
        wanted = getattr(self, names.precision)
        is_mixed = wanted in ("16-mixed", "bf16-mixed") and not getattr(
            self, names.precision_plugin
        )
        if isinstance(self.accelerator, accelerator) and is_mixed:
            return module.MixedPrecision(wanted, "npu")
        return choose_precision(self)

    connector._choose_auto_accelerator = staticmethod(
        lambda: "npu" if npu.is_available() else choose_accelerator()
    )
    connector._choose_strategy = strategy
    connector._check_and_init_precision = precision
