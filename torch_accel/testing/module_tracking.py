"""Know which module an operator works for, forward and backward."""

import functools
from typing import Any, NamedTuple

import torch
from torch import nn


class _Span(NamedTuple):
    """The autograd nodes, by sequence number, that one call of a module created."""

    nodes: range
    path: str


class ModuleTracker:
    """Hooks into `model` for good, so give it a private copy."""

    def __init__(self, model: nn.Module | None) -> None:
        self._running: list[tuple[str, int]] = []
        self._finished: list[_Span] = []
        for path, module in hookable_modules(model):
            module.register_forward_pre_hook(functools.partial(self._enter, path), prepend=True)
            module.register_forward_hook(self._leave, always_call=True)

    def current_path(self) -> str:
        if self._running:
            return self._running[-1][0]
        node = torch._C._current_autograd_node()
        number = -1 if node is None else node._sequence_nr()
        # Inner modules finish first.
        return next((span.path for span in self._finished if number in span.nodes), "")

    def _enter(self, path: str, *_: Any) -> None:
        self._running.append((path, torch._C._autograd._get_sequence_nr()))

    def _leave(self, *_: Any) -> None:
        path, first = self._running.pop()
        self._finished.append(_Span(range(first, torch._C._autograd._get_sequence_nr()), path))


def hookable_modules(model: nn.Module | None) -> list[tuple[str, nn.Module]]:
    named = [] if model is None else model.named_modules()
    return [entry for entry in named if not isinstance(entry[1], torch.jit.ScriptModule)]


def in_backward() -> bool:
    return torch._C._current_autograd_node() is not None
