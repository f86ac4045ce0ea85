# Each target does its own set-up. For example:
#   make test PYTHON=python3.14 TORCH_VERSION=2.11.0 ARGS="-k matmul"
#   make bench ARGS="matmul --seed 1"

PYTHON ?= python3
VENV ?= .venv
TORCH_VERSION ?= 2.16.0
ARGS ?=
# Most of a first run goes to compiling kernels, which a process does one at a time.
WORKERS ?= --numprocesses auto --maxprocesses 4

BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed-torch-$(TORCH_VERSION)
ECOSYSTEM := $(VENV)/.installed-ecosystem

.PHONY: demo test test-gpu-schedules test-ecosystem test-stress test-sanitizers bench lint device build

demo: device
	"$(BIN)/python" -m torch_accel demo

test: device
	"$(BIN)/python" -m pytest $(WORKERS) $(ARGS)

# The tests that are left out choose their own schedules, and `make test` has run them.
test-gpu-schedules: device
	TORCH_ACCEL_DEBUG=gpu_schedules "$(BIN)/python" -m pytest $(WORKERS) --ignore test/test_gpu_schedules.py $(ARGS)

# Downloads about 1.6 GB of pretrained models on its first run.
test-ecosystem: device $(ECOSYSTEM)
	"$(BIN)/python" -m pytest test/ecosystem $(ARGS)

# Needs 8 GB of free memory.
test-stress: device
	"$(BIN)/python" -m pytest test/stress $(ARGS)

test-sanitizers: device
	PATH="$(BIN):$$PATH" ci/sanitize.sh address $(ARGS)
	PATH="$(BIN):$$PATH" ci/sanitize.sh thread $(ARGS)

bench: device
	"$(BIN)/python" -m benchmarks $(ARGS)

lint: $(INSTALLED)
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/python" ci/check_layers.py
	git ls-files -z '*.cpp' '*.h' | xargs -0 -r "$(BIN)/clang-format" --dry-run --Werror

device: build
	PATH="$(BIN):$$PATH" ci/ensure_device.sh

# The build looks for ninja on PATH.
build: $(INSTALLED)
	PATH="$(BIN):$$PATH" python setup.py --quiet build_ext --inplace

$(INSTALLED): pyproject.toml setup.py ci/install.sh
	rm -f "$(VENV)"/.installed-torch-*
	ci/install.sh "$(PYTHON)" "$(VENV)" "$(TORCH_VERSION)"
	touch "$@"

# Naming torch makes pip choose the torchvision that suits it.
$(ECOSYSTEM): $(INSTALLED)
	PATH="$(BIN):$$PATH" python -m pip install --no-build-isolation --editable ".[ecosystem]" "torch==$(TORCH_VERSION)"
	touch "$@"
