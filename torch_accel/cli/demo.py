"""Train a small network on the device, and compare it with the CPU."""

import copy
import importlib.util
import sys
import time

import torch

import torch_accel
from torch_accel import npu
from torch_accel.testing import assert_parity

_REQUIREMENTS = {"sklearn": "scikit-learn", "tqdm": "tqdm"}
_EPOCHS = 8


def run() -> int:
    missing = [
        name for module, name in _REQUIREMENTS.items() if not importlib.util.find_spec(module)
    ]
    if missing:
        print(
            f"The demo needs {' and '.join(missing)}. Run `pip install {' '.join(missing)}`, "
            'or `pip install ".[demo]"` in the torch_accel checkout.',
            file=sys.stderr,
        )
        return 1
    try:
        npu.init()
    except RuntimeError as error:
        print(f"The demo needs a device: {error}", file=sys.stderr)
        return 1
    return _train_and_compare()


def _train_and_compare() -> int:
    from torch_accel.cli import digits  # Needs the demo extra, which the other commands do not.

    torch.manual_seed(0)
    training, held_out = digits.load()
    cpu_model = digits.conv_net()
    npu_model = copy.deepcopy(cpu_model).to("npu")
    device = npu.get_device_properties(npu.current_device())
    print(f"Device     {device.name} ({device.driver})")
    print(f"Data       {digits.CREDIT}")
    print(f"Task       a conv net, {_EPOCHS} epochs on {len(training.labels)} images\n", flush=True)

    torch_accel.reset_stats()
    start = time.perf_counter()
    with torch_accel.fusion("always"):
        digits.warm_up(npu_model, training, "Compiling kernels")
    warm_up_seconds = time.perf_counter() - start
    compiled = torch_accel.stats().compilations
    npu_seconds = digits.train(npu_model, training, _EPOCHS, "Training on npu")
    compiled_late = torch_accel.stats().compilations - compiled

    digits.warm_up(cpu_model, training, "Warming up the CPU")
    cpu_seconds = digits.train(cpu_model, training, _EPOCHS, "Training on the CPU")

    print(
        f"\nAccuracy   npu {digits.accuracy(npu_model, held_out):.1%}, "
        f"CPU {digits.accuracy(cpu_model, held_out):.1%}, on {len(held_out.labels)} held-out images"
    )
    print(
        f"Speed      npu {npu_seconds:.2f} s, CPU {cpu_seconds:.2f} s: "
        f"{cpu_seconds / npu_seconds:.2f}x the CPU's speed"
    )
    print(
        f"Compiling  {compiled} kernels in a {warm_up_seconds:.1f} s warm-up (not counted above), "
        f"{compiled_late} during training; later runs reuse them",
        flush=True,
    )

    status = 0
    try:
        assert_parity(npu_model.train(), held_out.images[: digits.BATCH_SIZE])
        print("Parity     passed: the trained net's outputs, gradients and buffers match the CPU")
    except AssertionError as error:
        print(f"Parity     FAILED: {error}")
        status = 1
    fallbacks = [f"{op} ({calls} calls)" for op, calls in torch_accel.stats().fallbacks.items()]
    print(f"Fallbacks  {', '.join(fallbacks) or 'none'}")
    return status
