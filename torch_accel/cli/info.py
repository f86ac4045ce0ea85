"""Show versions, drivers and devices, and how to get a device if there is none."""

import platform

import torch

import torch_accel
from torch_accel import _C, npu


def run() -> int:
    print(f"torch_accel   {torch_accel.__version__}")
    print(f"torch         {torch.__version__}")
    print(f"Python        {platform.python_version()} ({platform.system()} {platform.machine()})")
    print(f"Kernel cache  {torch_accel.cache_dir()}")

    print("\nDrivers")
    for driver, status in _C.driver_reports():
        print(f"  {driver}: {status}")

    print("\nDevices")
    try:
        npu.init()
    except RuntimeError as error:
        print(f"  None: {error}")
        return 0
    for index in range(npu.device_count()):
        _print_device(index)
    return 0


def _print_device(index: int) -> None:
    device = npu.get_device_properties(index)
    print(f"  npu:{index}  {device.name}")
    details = {
        "Kind": device.kind,
        "Vendor": device.vendor,
        "Driver": f"{device.driver} {device.driver_version}",
        "Memory": f"{_gib(device.total_memory)}, at most {_gib(device.max_allocation)} a tensor",
        "Compute units": device.multi_processor_count,
        "Vector width": f"{8 * device.vector_bytes} bits",
        "fp64": "yes" if device.has_fp64 else "no",
    }
    for label, value in details.items():
        print(f"    {label:<15}{value}")


def _gib(size: int) -> str:
    return f"{size / 2**30:.1f} GiB"
