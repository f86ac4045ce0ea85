"""Time scripts that run once, in a new process with an empty kernel cache, fusion on and off."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import torch
from torch.nn import functional as F

import torch_accel  # noqa: F401
from benchmarks.models import Decoder, ResNet18

_ROUNDS = 3


def _train(model: torch.nn.Module, inputs: torch.Tensor, steps: int) -> None:
    model, inputs = model.to("npu"), inputs.to("npu")
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model(inputs).square().mean()
        torch.autograd.backward(loss)
        optimizer.step()
        loss.item()


def _random_chains(repeats: int) -> None:
    """With two repeats, the worst case: each window earns its kernel and never uses it again."""
    choose = random.Random(0)
    links: list[Callable[[torch.Tensor], torch.Tensor]] = [
        torch.sin,
        torch.tanh,
        torch.neg,
        torch.abs,
        F.relu,
        F.silu,
    ]
    x = torch.ones(1000, device="npu")
    for _ in range(300):
        chain = choose.choices(links, k=8)
        for _ in range(repeats):
            value = x
            for link in chain:
                value = link(value)
            value.cpu()


_SCRIPTS: dict[str, Callable[[], None]] = {
    "300 different chains": lambda: _random_chains(1),
    "300 different chains, twice each": lambda: _random_chains(2),
    "decoder, 3 steps": lambda: _train(Decoder(), torch.randint(4096, (2, 64)), 3),
    "ResNet-18, 3 steps": lambda: _train(ResNet18(), torch.randn(8, 3, 64, 64), 3),
}


def _seconds(script: str, fusion: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"TORCH_ACCEL_CACHE_DIR": cache, "TORCH_ACCEL_FUSION": fusion}
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", __spec__.name, script], env=environment, check=True)
        return time.perf_counter() - start


def main() -> None:
    print("| Script | Fusion off (s) | Default (s) | Ratio |\n| --- | ---: | ---: | ---: |")
    for script in _SCRIPTS:
        rounds = [(_seconds(script, "0"), _seconds(script, "1")) for _ in range(_ROUNDS)]
        off, on = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {script} | {off:.2f} | {on:.2f} | {on / off:.2f}x |", flush=True)


if __name__ == "__main__":
    _SCRIPTS[sys.argv[1]]() if sys.argv[1:] else main()
