"""What a conformance run is asked to do, and what it finds."""

import enum
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

DEFAULT_SUITES = ("op_db", "module_db", "optim_db", "common_nn")
SUITES = (*DEFAULT_SUITES, "variants")


class Outcome(enum.StrEnum):
    ON_DEVICE = "on device"
    FALLBACK = "fallback"
    WRONG = "wrong"
    ERROR = "error"
    SKIPPED = "skipped"

    @property
    def is_right(self) -> bool:
        return self in (Outcome.ON_DEVICE, Outcome.FALLBACK)

    @property
    def is_failure(self) -> bool:
        return self in (Outcome.WRONG, Outcome.ERROR)


class CaseId(NamedTuple):
    suite: str
    name: str
    dtype: str = ""
    """Empty for the tests of a file, which choose their own."""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


@dataclass
class Verdict:
    outcome: Outcome
    detail: str = ""
    samples: int = 0
    """How many were compared."""
    refereed: int = 0
    """How many of them missed the CPU's result, and passed against the fp64 reference."""
    shapes_only: int = 0
    """How many of them had random or undefined values, which were not compared."""
    fallbacks: list[str] = field(default_factory=list)


class Case(NamedTuple):
    id: CaseId
    run: Callable[[], Verdict]


@dataclass(frozen=True)
class Options:
    dtypes: tuple[str, ...] = ("float32",)
    match: str = ""
    samples: int | None = None
    fraction: float = 1.0
    seed: int = 0
    timeout: float = 600.0

    def selects(self, case: CaseId) -> bool:
        return bool(re.search(self.match, case.name)) and self.random(case).random() < self.fraction

    def random(self, case: CaseId) -> random.Random:
        """A case draws the same numbers whatever else is run."""
        return random.Random(f"{self.seed} {case}")
