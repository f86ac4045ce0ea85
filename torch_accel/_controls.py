"""The process-wide switches and counters."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torch_accel import _C

FALLBACK_MODES = {
    "warn": _C.FallbackMode.WARN,
    "allow": _C.FallbackMode.ALLOW,
    "error": _C.FallbackMode.ERROR,
}
_FUSION_MODES = {True: _C.FusionMode.ON, False: _C.FusionMode.OFF, "always": _C.FusionMode.ALWAYS}


@dataclass(frozen=True)
class Stats:
    """What the process has done since it started, or since `reset_stats()`."""

    launches: int
    """Kernels sent to a device."""
    compilations: int
    """Kernels that neither memory nor the disk cache held."""
    fused_ops: int
    """Operators that shared a kernel with another."""
    fallbacks: dict[str, int]
    """Calls that computed on the host, under names such as "aten::linalg_eig"."""


def stats() -> Stats:
    """Launches pending work, then returns the counters."""
    _C.flush()
    counters = _C.counters()
    return Stats(counters.launches, counters.compilations, counters.fused_ops, counters.fallbacks)


def reset_stats() -> None:
    """Launches pending work, then zeroes the counters."""
    _C.flush()
    _C.reset_counters()


def cache_dir() -> Path:
    """The folder of compiled kernels."""
    return Path(_C.settings.cache_dir)


@contextmanager
def fallback(mode: Literal["warn", "allow", "error"]) -> Iterator[None]:
    """Sets, for all threads, what happens when an operator has to compute on the CPU."""
    previous = _C.exchange_fallback(choose("The fallback mode", mode, FALLBACK_MODES))
    try:
        yield
    finally:
        _C.exchange_fallback(previous)


@contextmanager
def fusion(mode: bool | Literal["always"]) -> Iterator[None]:
    """Turns fusion on or off for all threads. "always" compiles fused kernels at first sight."""
    chosen = choose("The fusion mode", mode, _FUSION_MODES)
    # Pending work runs under the mode that it was recorded in.
    _C.flush()
    previous = _C.exchange_fusion(chosen)
    try:
        yield
    finally:
        try:
            _C.flush()
        finally:
            _C.exchange_fusion(previous)


def choose[Key, Choice](what: str, key: Key, choices: Mapping[Key, Choice]) -> Choice:
    if key not in choices:
        raise ValueError(f"{what} must be one of {', '.join(map(repr, choices))}, but got {key!r}")
    return choices[key]
