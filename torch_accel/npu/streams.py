"""Streams and events."""

from __future__ import annotations

from typing import Any

import torch

from torch_accel import _C
from torch_accel.npu._utils import Device, existing_index
from torch_accel.npu.devices import current_device, set_device


class Stream(torch.Stream):
    """A queue of work that runs in order. OpenCL has no priorities, so `priority` has no effect."""

    def __new__(cls, device: Device = None, priority: int = 0, **identity: int) -> Stream:
        construct: Any = super().__new__
        if identity:
            stream: Stream = construct(cls, **identity)
        else:
            stream = construct(cls, torch.device("npu", existing_index(device)), priority=priority)
        return stream

    def record_event(self, event: torch.Event | None = None) -> torch.Event:
        event = Event() if event is None else event
        event.record(self)
        return event


class Event(torch.Event):
    """A point in a stream, which the host or another stream can wait for."""

    def __new__(
        cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> Event:
        if interprocess:
            raise ValueError("npu events cannot be shared between processes")
        construct: Any = super().__new__
        event: Event = construct(cls, "npu", enable_timing=enable_timing, blocking=blocking)
        return event

    def elapsed_time(self, end_event: torch.Event) -> float:
        """Milliseconds from this event to a later one."""
        # The inherited method rejects an argument whose type is a subclass.
        return _C.elapsed_time(self, end_event)


def current_stream(device: Device = None) -> Stream:
    current = torch.accelerator.current_stream(existing_index(device))
    return _stream_with_id(current.stream_id, current)


def default_stream(device: Device = None) -> Stream:
    return _stream_with_id(0, current_stream(device))


def _stream_with_id(stream_id: int, sibling: torch.Stream) -> Stream:
    return Stream(
        stream_id=stream_id, device_index=sibling.device_index, device_type=sibling.device_type
    )


def set_stream(stream: torch.Stream | None) -> None:
    """Makes `stream` and its device the current ones."""
    if stream is not None:
        torch.accelerator.set_stream(stream)


class StreamContext:
    """Makes a stream and its device the current ones within a `with` block, unless it is None."""

    def __init__(self, stream: torch.Stream | None) -> None:
        self.stream = stream
        self._previous: list[tuple[Stream, int]] = []

    def __enter__(self) -> None:
        if self.stream is not None:
            self._previous.append((current_stream(self.stream.device), current_device()))
            set_stream(self.stream)

    def __exit__(self, *exception: object) -> None:
        if self.stream is not None:
            stream, device = self._previous.pop()
            set_stream(stream)
            set_device(device)


def stream(stream: torch.Stream | None) -> StreamContext:
    return StreamContext(stream)
