"""The demo's task: reading 8x8 handwritten digits. Plain PyTorch, the same on either device."""

import copy
import time
from collections.abc import Sequence
from typing import NamedTuple

import torch
from sklearn.datasets import load_digits  # type: ignore[import-untyped,unused-ignore]
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm  # type: ignore[import-untyped,unused-ignore]

CREDIT = "UCI handwritten digits, by E. Alpaydin and C. Kaynak (1998), bundled with scikit-learn"
BATCH_SIZE = 64
_TRAINING_IMAGES = 22 * BATCH_SIZE
_BRIGHTEST_PIXEL = 16


class Digits(NamedTuple):
    images: Tensor
    labels: Tensor


def load() -> tuple[Digits, Digits]:
    """A random split into training and held-out images."""
    pixels, targets = load_digits(return_X_y=True)
    images = torch.tensor(pixels, dtype=torch.float32).view(-1, 1, 8, 8) / _BRIGHTEST_PIXEL
    labels = torch.tensor(targets, dtype=torch.int64)
    order = torch.randperm(len(labels))
    training, held_out = order[:_TRAINING_IMAGES], order[_TRAINING_IMAGES:]
    return Digits(images[training], labels[training]), Digits(images[held_out], labels[held_out])


def conv_net() -> nn.Module:
    # Smooth throughout: at a ReLU's kink, a last-bit difference would change a whole gradient.
    return nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1, bias=False),
        nn.BatchNorm2d(32),
        nn.SiLU(),
        nn.Conv2d(32, 64, 3, stride=2, padding=1, bias=False),
        nn.BatchNorm2d(64),
        nn.SiLU(),
        nn.Flatten(),
        nn.Linear(64 * 4 * 4, 10),
    )


def warm_up(model: nn.Module, data: Digits, title: str) -> None:
    """Takes a few steps with a copy, so that one-time costs stay out of the timed run."""
    _fit(copy.deepcopy(model), _batches(model, data)[:3], title)


def train(model: nn.Module, data: Digits, epochs: int, title: str) -> float:
    """Trains in place and returns the seconds taken."""
    batches = _batches(model, data) * epochs
    start = time.perf_counter()
    _fit(model, batches, title)
    return time.perf_counter() - start


@torch.no_grad()
def accuracy(model: nn.Module, data: Digits) -> float:
    scores = model.eval()(data.images.to(_device_of(model)))
    return float((scores.argmax(1).cpu() == data.labels).float().mean())


def _device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device


def _batches(model: nn.Module, data: Digits) -> list[Digits]:
    images, labels = (torch.split(part.to(_device_of(model)), BATCH_SIZE) for part in data)
    return [Digits(*batch) for batch in zip(images, labels, strict=True)]


def _fit(model: nn.Module, batches: Sequence[Digits], title: str) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    progress = tqdm(batches, desc=f"{title:<19}", unit="step")
    for images, labels in progress:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), labels)
        torch.autograd.backward(loss)
        optimizer.step()
        # Reading the loss waits for the device, so the bar and the clock show finished work.
        progress.set_postfix_str(f"loss {loss.item():.3f}", refresh=False)
