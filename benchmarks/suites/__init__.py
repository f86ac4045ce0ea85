"""Every suite, by name."""

from collections.abc import Callable, Iterator

from benchmarks.case import Case, Sizes
from benchmarks.suites import families, fusion, gpu, operators, training

SUITES: dict[str, Callable[[Sizes], Iterator[Case]]] = {
    "matmul": operators.matmul,
    "pointwise": operators.pointwise,
    "reductions": operators.reductions,
    "families": families.families,
    "models": training.models,
    "more-models": training.more_models,
    "chains": fusion.chains,
    "tiny": fusion.tiny,
    "optimizer": training.optimizer,
}
# These would take a CPU minutes, so they run only when named.
GPU_SUITES: dict[str, Callable[[Sizes], Iterator[Case]]] = {"large-matmul": gpu.large_matmul}
ALL_SUITES = SUITES | GPU_SUITES
