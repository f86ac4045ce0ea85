"""Every suite, by name."""

from collections.abc import Callable, Iterator

from benchmarks.case import Case, Sizes
from benchmarks.suites import fusion, operators, training

SUITES: dict[str, Callable[[Sizes], Iterator[Case]]] = {
    "matmul": operators.matmul,
    "pointwise": operators.pointwise,
    "reductions": operators.reductions,
    "models": training.models,
    "chains": fusion.chains,
    "tiny": fusion.tiny,
    "optimizer": training.optimizer,
}
