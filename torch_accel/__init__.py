"""The "npu" device for PyTorch. Importing this opens no driver and starts no thread."""

from torch_accel import _build_check  # noqa: F401

# isort: split
from torch_accel import _environment, _registration, npu
from torch_accel._controls import Stats, cache_dir, fallback, fusion, reset_stats, stats

__version__ = "0.1.0"
__all__ = ["Stats", "cache_dir", "fallback", "fusion", "npu", "reset_stats", "stats"]

_environment.apply()
_registration.register()
