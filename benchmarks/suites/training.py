"""Whole models, and the optimizer step on its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.case import Case, Side, Sizes, Step
from benchmarks.models import MLP, Decoder, ResNet18
from benchmarks.more_models import BERT, LSTM, MobileNet, ResNet50, UNet, ViT

_CLASSES = 100
_VOCABULARY = 4096
# Training is checked on the scores after two updates, which move them by about their own size.
_SMOOTH_TOLERANCE = 1e-3
# Rounding flips a few ReLUs, so that even two CPU convolution routines end up 4% apart.
_RELU_TOLERANCE = 0.2

_SGD = partial(torch.optim.SGD, lr=1e-3, momentum=0.9)
# These nets start with such large gradients that, at the rate above, rounding decides their path.
_GENTLE_SGD = partial(torch.optim.SGD, lr=1e-6, momentum=0.9)
# At the default rate the one batch is soon learnt, and its gradients turn into slow denormals.
_ADAMW = partial(torch.optim.AdamW, lr=1e-4)


@dataclass(frozen=True)
class Task:
    name: str
    model: Callable[[], nn.Module]
    optimizer: Callable[[Iterator[nn.Parameter]], torch.optim.Optimizer]
    inputs: Callable[[], Tensor]
    classes: int
    predictions: int
    training_tolerance: float = _SMOOTH_TOLERANCE


def models(size: Sizes) -> Iterator[Case]:
    return _steps(_tasks(size))


def more_models(size: Sizes) -> Iterator[Case]:
    return _steps(_more_tasks(size))


def _steps(tasks: Iterator[Task]) -> Iterator[Case]:
    for task in tasks:
        yield Case(f"{task.name}, training", partial(_training_step, task), task.training_tolerance)
        yield Case(f"{task.name}, inference", partial(_inference_step, task))


def optimizer(size: Sizes) -> Iterator[Case]:
    parameter_sets: dict[str, Callable[[], nn.Module]] = {
        "ResNet-18": partial(ResNet18, size(1000)),
        "decoder": partial(Decoder, size(_VOCABULARY)),
        "MLP": partial(MLP, size(784), size(1024)),
    }
    for name, model in parameter_sets.items():
        yield Case(f"AdamW, {name}", partial(_optimizer_step, model, None))
        yield Case(f"AdamW fused=True, {name}", partial(_optimizer_step, model, True))


def _tasks(size: Sizes) -> Iterator[Task]:
    for batch in map(size, (8, 32)):
        pixels = size(64)
        yield Task(
            f"ResNet-18 ({batch}x3x{pixels}x{pixels})",
            partial(ResNet18, _CLASSES),
            _SGD,
            partial(torch.randn, batch, 3, pixels, pixels),
            _CLASSES,
            batch,
            _RELU_TOLERANCE,
        )
    for batch in map(size, (2, 8)):
        length = size(128)
        yield Task(
            f"decoder ({batch}x{length})",
            partial(Decoder, _VOCABULARY),
            _ADAMW,
            partial(torch.randint, _VOCABULARY, (batch, length)),
            _VOCABULARY,
            batch * length,
        )
    for batch in map(size, (64, 1024)):
        features = size(784)
        yield Task(
            f"MLP ({batch}x{features})",
            partial(MLP, features, size(1024), _CLASSES),
            _ADAMW,
            partial(torch.randn, batch, features),
            _CLASSES,
            batch,
        )


def _more_tasks(size: Sizes) -> Iterator[Task]:
    batch, pixels, length = size(8), size(96), size(128)
    images = partial(torch.randn, batch, 3, pixels, pixels)
    shape = f"({batch}x3x{pixels}x{pixels})"
    for convnet in (ResNet50, MobileNet):
        name, model = f"{convnet.__name__} {shape}", partial(convnet, _CLASSES)
        yield Task(name, model, _GENTLE_SGD, images, _CLASSES, batch, _RELU_TOLERANCE)
    yield Task(
        f"U-Net {shape}", partial(UNet, 4), _SGD, images, 4, batch * pixels**2, _RELU_TOLERANCE
    )
    yield Task(f"ViT {shape}", partial(ViT, _CLASSES, pixels), _ADAMW, images, _CLASSES, batch)
    tokens = partial(torch.randint, _VOCABULARY, (batch, length))
    for reader in (BERT, LSTM):
        name, model = f"{reader.__name__} ({batch}x{length})", partial(reader, _VOCABULARY)
        yield Task(name, model, _ADAMW, tokens, _VOCABULARY, batch * length)


def _training_step(task: Task, side: Side) -> Step:
    model = task.model().to(side.device)
    inputs = task.inputs().to(side.device)
    labels = torch.randint(task.classes, (task.predictions,)).to(side.device)
    forward, update = side.prepare(model), task.optimizer(model.parameters())

    def step() -> Sequence[Tensor]:
        update.zero_grad()
        scores = forward(inputs)
        loss = F.cross_entropy(scores.flatten(0, -2), labels)
        torch.autograd.backward(loss)
        update.step()
        return loss, scores

    return step


def _inference_step(task: Task, side: Side) -> Step:
    forward = side.prepare(task.model().to(side.device).eval())
    inputs = task.inputs().to(side.device)
    return torch.no_grad()(lambda: forward(inputs))


def _optimizer_step(model: Callable[[], nn.Module], fused: bool | None, side: Side) -> Step:
    parameters = list(model().to(side.device).parameters())
    for parameter in parameters:
        parameter.grad = side.randn(*parameter.shape)
    update = side.prepare(torch.optim.AdamW(parameters, fused=fused).step)

    def step() -> Sequence[Tensor]:
        update()
        return parameters

    return step
