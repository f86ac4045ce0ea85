#!/usr/bin/env bash
# Usage: sanitize.sh address|thread [PYTEST ARGUMENT...]
# Runs the runtime's tests under a sanitizer. It needs GCC, and a finished `make build` whose
# environment is on PATH. Only the layers that manage memory and threads are compiled again.
set -euo pipefail
cd "$(dirname "$0")/.."

tests=(test/test_{concurrency,graphs,profiler,runtime,npu_module}.py)
case ${1-} in
  address) library=libasan.so tests+=(test/stress/test_driver_faults.py) ;;
  thread) library=libtsan.so ;;
  *) echo "Usage: $0 address|thread [PYTEST ARGUMENT...]" >&2 && exit 2 ;;
esac
sanitizer=$1
shift
[ $# -gt 0 ] || set -- "${tests[@]}"

compiler=${CXX:-c++}
read -r version torch < <(python -c 'import torch; print(torch.__version__, torch.__path__[0])')
objects=$PWD/build/torch-$version/objects
copy=$PWD/build/torch-$version/sanitize-$sanitizer
layers='/csrc/(runtime|driver|jit|fusion)/'

# The tests run beside a copy of the package, so that the checkout keeps its ordinary build.
mkdir -p "$copy/objects"
cp -r torch_accel test third_party pyproject.toml "$copy"
sed "/^build /s|^build $objects/|build $copy/objects/|
  /^post_cflags/s|\$| -O1 -g1 -fno-omit-frame-pointer -fsanitize=$sanitizer|" \
  "$objects/build.ninja" >"$copy/objects/build.ninja"
list_objects() { ninja -C "$1" -t targets all | sed -n 's/: compile$//p'; }
mapfile -t instrumented < <(list_objects "$copy/objects" | grep -E "$layers")
mapfile -t plain < <(list_objects "$objects" | grep -vE "$layers")
ninja -C "$copy/objects" -j "${MAX_JOBS:-$(nproc)}" "${instrumented[@]}" >"$copy/build.log" ||
  { tail -40 "$copy/build.log" && exit 1; }
# Of the copies of an inline function, the linker keeps the first.
"$compiler" -shared "${instrumented[@]}" "${plain[@]}" -L"$torch/lib" \
  -lc10 -ltorch -ltorch_cpu -ltorch_python -o "$copy"/torch_accel/_C.*.so

cd "$copy"
rm -f report.*
# Python, torch and the vendor's library leak by design, and synchronize where TSan cannot see.
export ASAN_OPTIONS="log_path=$copy/report:detect_leaks=0:detect_stack_use_after_return=1"
# LLVM gives the first thread that compiles a signal stack, which ASan would unmap as its own.
ASAN_OPTIONS+=:use_sigaltstack=0
export TSAN_OPTIONS="log_path=$copy/report:ignore_noninstrumented_modules=1"
preload="$("$compiler" -print-file-name=$library) $("$compiler" -print-file-name=libstdc++.so)"
# The sanitizers' fixed address ranges do not suit every kernel's randomisation.
status=0
setarch --addr-no-randomize env LD_PRELOAD="$preload" PYTHONPATH="$copy" \
  python -m pytest "$@" || status=$?
if compgen -G 'report.*' >/dev/null; then
  cat report.*
  exit 1
fi
exit $status
