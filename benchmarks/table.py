"""One suite's results as a Markdown table, printed a row at a time."""

import statistics
from collections.abc import Iterable, Mapping, Sequence

from benchmarks.case import Side


class Table:
    def __init__(self, suite: str, sides: Sequence[Side]) -> None:
        """Speed-ups are over the first side."""
        self._sides = sides
        self._speedups: dict[Side, list[float]] = {side: [] for side in sides[1:]}
        headings = [f"{side.name} (ms)" for side in sides]
        headings += [f"{side.name} speed-up" for side in self._speedups]
        print(f"\n## {suite}\n")
        _print_row("Case", headings)
        _print_row("---", ["---:"] * len(headings))

    def add(self, case: str, seconds: Mapping[Side, float]) -> None:
        for side, speedups in self._speedups.items():
            speedups.append(seconds[self._sides[0]] / seconds[side])
        times = [f"{1000 * seconds[side]:.3f}" for side in self._sides]
        _print_row(case, times + [f"{speedups[-1]:.2f}x" for speedups in self._speedups.values()])

    def add_failure(self, case: str) -> None:
        _print_row(case, ["failed"] * (len(self._sides) + len(self._speedups)))

    def finish(self) -> None:
        if all(self._speedups.values()):
            means = [f"**{statistics.geometric_mean(s):.2f}x**" for s in self._speedups.values()]
            _print_row("**Geometric mean**", [""] * len(self._sides) + means)


def _print_row(first: str, rest: Iterable[str]) -> None:
    print(f"| {' | '.join([first, *rest])} |", flush=True)
