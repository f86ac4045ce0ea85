"""Shows what was fused, why each window ended, and the generated source."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from torch_accel import _C


@dataclass(frozen=True)
class Window:
    """Operators that were recorded together."""

    operators: list[str]
    elements: int
    ended_by: str
    """What made the window launch."""
    unfused_because: str
    """Why the operators ran one by one. Empty if they ran as one kernel."""
    source: str = field(repr=False)
    """The fused kernel, without its library. Empty for a single operator."""

    @property
    def fused(self) -> bool:
        return not self.unfused_because

    def __str__(self) -> str:
        outcome = "fused" if self.fused else f"not fused, because {self.unfused_because}"
        return (
            f"{', '.join(self.operators)} on {self.elements} elements: {outcome}; "
            f"ended by {self.ended_by}"
        )


@dataclass
class FusionTrace:
    windows: list[Window] = field(default_factory=list)
    """In launch order. Filled when the `with` block ends."""

    def __str__(self) -> str:
        return "\n".join(map(str, self.windows))


@contextmanager
def trace_fusion() -> Iterator[FusionTrace]:
    """Collects the windows that all threads record within the block."""
    trace = FusionTrace()
    _C.flush()
    mark = _C.start_trace()
    try:
        yield trace
        _C.flush()
    finally:
        trace.windows += [Window(*fields) for fields in _C.stop_trace(mark)]
