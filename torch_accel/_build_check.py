"""Refuses, on import, an extension that was built for another torch: loading it could crash."""

import torch

_HOW = (
    "run `pip install --force-reinstall --no-deps --no-cache-dir .` in the torch_accel checkout, "
    "or `make build` for a development one"
)

try:
    from torch_accel._built_with import TORCH_VERSION
except ModuleNotFoundError:
    raise ImportError(f"torch_accel has not been built: {_HOW}.") from None

if str(torch.__version__) != TORCH_VERSION:
    raise ImportError(
        f"torch_accel was built with torch {TORCH_VERSION}, but this is torch "
        f"{torch.__version__}. To rebuild it, {_HOW}."
    )
