#!/usr/bin/env bash
# Gets the headers that the tests check third_party/ against, for the `python` on PATH. The dev
# extra brings those of CUDA and NVRTC. The wheels of cuBLAS and cuDNN would take 1.6 GB installed,
# so only their headers are kept. A failure is not fatal: outside CI, those tests then skip.
set -uo pipefail
cd "$(dirname "$0")/.."

prefix=$(python -c 'import sys; print(sys.prefix)')
folder=$prefix/include/nvidia

# Usage: extract HEADER REQUIREMENT
extract() {
  [ -f "$folder/$1" ] && return
  local download
  download=$(mktemp -d)
  python -m pip download --quiet --no-deps --only-binary :all: --dest "$download" "$2" &&
    mkdir -p "$folder" &&
    python - "$download"/*.whl "$folder" <<'PYTHON'
import pathlib, sys, zipfile

with zipfile.ZipFile(sys.argv[1]) as wheel:
    for name in wheel.namelist():
        if name.endswith(".h"):
            (pathlib.Path(sys.argv[2]) / pathlib.Path(name).name).write_bytes(wheel.read(name))
PYTHON
  rm -rf "$download"
}

extract cublasLt.h nvidia-cublas==13.1.1.3
extract cudnn_graph.h nvidia-cudnn-cu13==9.24.0.43
[ -f /usr/include/CL/cl.h ] || ci/apt_install.sh opencl-c-headers
exit 0
