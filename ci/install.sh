#!/usr/bin/env bash
# Usage: install.sh PYTHON VENV TORCH_VERSION
# Makes a virtual environment with torch and an editable build of this checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1 venv=$2 torch_version=$3

if ! command -v "$python" >/dev/null; then
  echo "$python was not found. Install Python, or name another with PYTHON=..." >&2
  exit 1
fi

missing=()
command -v "${CXX:-c++}" >/dev/null || missing+=(g++)
"$python" -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
[ -f "$headers/Python.h" ] || missing+=(python3-dev)
if [ ${#missing[@]} -gt 0 ] && ! ci/apt_install.sh "${missing[@]}"; then
  echo "The build needs these Debian packages, or their equivalents: ${missing[*]}" >&2
  exit 1
fi

[ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
PATH="$(cd "$venv/bin" && pwd):$PATH"

# Without build isolation the build is incremental, but its tools must be installed first.
python -m pip install "torch==$torch_version" "setuptools>=77" wheel packaging pybind11 ninja pyyaml
echo "Building torch_accel. The first build takes a few minutes."
python -m pip install --no-build-isolation --editable ".[dev]"
