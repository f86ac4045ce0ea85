"""Check each case on npu against the CPU, with no fallback allowed, then time both."""

import argparse
import sys
from collections.abc import Sequence

import torch

from benchmarks.case import CPU, INDUCTOR, NPU, Case, Side, Sizes
from benchmarks.measure import measure
from benchmarks.suites import SUITES
from benchmarks.table import Table
from torch_accel import npu


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)"
    )
    parser.add_argument("--filter", default="", metavar="TEXT", help="only cases named with TEXT")
    parser.add_argument("--seed", type=int, metavar="N", help="draw odd shapes near the usual ones")
    parser.add_argument("--inductor", action="store_true", help="time torch.compile on the CPU too")
    args = parser.parse_args()

    selected = {}
    for suite in args.suites or SUITES:
        if suite not in SUITES:
            parser.error(f"no suite named {suite!r}; choose from {', '.join(SUITES)}")
        if cases := [case for case in SUITES[suite](Sizes(args.seed)) if args.filter in case.name]:
            selected[suite] = cases
    if not selected:
        parser.error(f"no case has {args.filter!r} in its name")
    try:
        npu.init()
    except RuntimeError as error:
        parser.exit(1, f"The benchmarks need a device: {error}\n")

    device = npu.get_device_properties(npu.current_device())
    print(f"npu: {device.name} ({device.driver} {device.driver_version}).")
    print(f"CPU: torch {torch.__version__} eager, {torch.get_num_threads()} threads.")
    print("Times are medians. Speed-ups are over the CPU.")
    sides = [CPU, NPU, INDUCTOR] if args.inductor else [CPU, NPU]
    failures = sum(_run_suite(suite, cases, sides) for suite, cases in selected.items())
    return 1 if failures else 0


def _run_suite(suite: str, cases: Sequence[Case], sides: Sequence[Side]) -> int:
    """Prints the suite's table and returns how many cases failed."""
    table = Table(suite, sides)
    failures = 0
    for case in cases:
        try:
            table.add(case.name, measure(case, sides))
        except (AssertionError, RuntimeError) as error:
            table.add_failure(case.name)
            print(f"{case.name}: {error}", file=sys.stderr)
            failures += 1
    table.finish()
    return failures


if __name__ == "__main__":
    sys.exit(main())
