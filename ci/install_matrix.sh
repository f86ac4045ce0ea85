#!/usr/bin/env bash
# Usage: install_matrix.sh [TORCH_VERSION]...
# Installs the current commit outside the checkout, from a wheel, an sdist and a git URL, and runs
# the demo and the run command after each. It needs a device: see ensure_device.sh.
# Every install is a full build, so this is not part of .ci/run.
#   SOURCES  some of "wheel sdist git"
#   WORK     a folder that keeps the environments between runs (default: a temporary one)
#   PYTHON   the interpreter to make them with (default: python3, or python3.14 before torch 2.15)
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
commit=$(git -C "$repository" rev-parse HEAD)
[ $# -gt 0 ] || set -- 2.11.0 2.13.0 2.14.1 2.16.0

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
work=$(realpath "${WORK:-$scratch}")
# Nothing may be imported from the checkout.
unset PYTHONPATH
cd "$scratch"

# Each of these prints what to give to pip.
wheel() {
  "$python" -m pip wheel --no-deps --wheel-dir dist ./clone >&2 && echo dist/*.whl
}
sdist() {
  # An isolated environment of `build` would hide torch.
  "$python" -m build --sdist --no-isolation --outdir dist clone >&2 && echo dist/*.tar.gz
}
git_url() {
  echo "git+file://$scratch/clone@$commit"
}

check() {
  local package
  rm -rf clone dist &&
    git clone --quiet --no-checkout "$repository" clone &&
    git -C clone checkout --quiet -B installed "$commit" &&
    "$python" -m pip uninstall --quiet --yes torch_accel &&
    package=$("${1/git/git_url}") &&
    # pip's cache could hold a wheel that was built for another torch.
    "$python" -m pip install --no-cache-dir "$package" &&
    "$python" -m torch_accel demo &&
    "$python" -m torch_accel run --as-torch-npu clone/examples/written_for_ascend.py
}

results=()
for version in "$@"; do
  python=$work/torch-$version/bin/python
  if [[ $version < 2.15 ]]; then newest=python3.14; else newest=python3; fi
  [ -x "$python" ] || "${PYTHON:-$newest}" -m venv "$work/torch-$version"
  "$python" -m pip install --quiet "torch==$version" scikit-learn tqdm expecttest \
    build "setuptools>=77" ninja packaging pybind11 pyyaml
  for source in ${SOURCES:-wheel sdist git}; do
    if check "$source"; then outcome=passed; else outcome=FAILED; fi
    results+=("torch $version, $source: $outcome")
  done
done
printf '%s\n' "${results[@]}"
[[ "${results[*]}" != *FAILED* ]]
