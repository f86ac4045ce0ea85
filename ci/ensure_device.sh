#!/usr/bin/env bash
# Installs an OpenCL runtime for the CPU, unless the `python` on PATH already finds a device.
set -euo pipefail
cd "$(dirname "$0")/.."

# A device that the user has hidden needs no runtime installed.
unset NPU_VISIBLE_DEVICES TORCH_ACCEL_DRIVER

exit_if_device() {
  local count
  count=$(python -c 'import torch, torch_accel; print(torch.npu.device_count())')
  if [ "$count" -gt 0 ]; then
    exit 0
  fi
}

exit_if_device
if ci/apt_install.sh pocl-opencl-icd ocl-icd-libopencl1; then
  exit_if_device
fi
if [ "$(uname -m)" = x86_64 ]; then
  echo "PoCL is not available. Installing Intel's OpenCL runtime into the virtual environment."
  python -m pip install --no-build-isolation --editable ".[cpu]"
  exit_if_device
fi

echo "No OpenCL device could be set up." >&2
python -m torch_accel info >&2
exit 1
