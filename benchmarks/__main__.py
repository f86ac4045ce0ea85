"""Check each case on npu against the CPU, with no fallback allowed, then time both."""

import argparse
import sys
from collections.abc import Sequence

import torch

from benchmarks.baseline import Baseline
from benchmarks.case import CPU, INDUCTOR, NPU, Case, Side, Sizes
from benchmarks.measure import measure
from benchmarks.suites import ALL_SUITES, GPU_SUITES, SUITES
from benchmarks.table import Table
from torch_accel import npu


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites",
        nargs="*",
        metavar="SUITE",
        help=f"any of {', '.join(ALL_SUITES)} (default: all but {', '.join(GPU_SUITES)})",
    )
    parser.add_argument("--filter", default="", metavar="TEXT", help="only cases named with TEXT")
    parser.add_argument("--seed", type=int, metavar="N", help="draw odd shapes near the usual ones")
    parser.add_argument("--inductor", action="store_true", help="time torch.compile on the CPU too")
    parser.add_argument(
        "--against",
        choices=("cuda", "cpu"),
        help="compare with eager torch on this device, in a process of its own",
    )
    parser.add_argument("--tf32", action="store_true", help="allow TF32 on npu and on cuda")
    args = parser.parse_args()

    selected = {}
    for suite in args.suites or SUITES:
        if suite not in ALL_SUITES:
            parser.error(f"no suite named {suite!r}; choose from {', '.join(ALL_SUITES)}")
        every_case = ALL_SUITES[suite](Sizes(args.seed))
        if cases := [case for case in every_case if args.filter in case.name]:
            selected[suite] = cases
    if not selected:
        parser.error(f"no case has {args.filter!r} in its name")
    try:
        npu.init()
        baseline = Baseline(args.against, args.seed, args.tf32) if args.against else None
    except RuntimeError as error:
        parser.exit(1, f"The benchmarks need a device: {error}\n")

    device = npu.get_device_properties(npu.current_device())
    print(f"npu: {device.name} ({device.driver} {device.driver_version}).")
    sides = [NPU, INDUCTOR] if args.inductor else [NPU]
    if baseline:
        print(f"{baseline.side.name}: {baseline.description}.")
        print(f"Times are medians. Speed-ups are over {baseline.side.name}.")
    else:
        sides.insert(0, CPU)
        print(f"CPU: torch {torch.__version__} eager, {torch.get_num_threads()} threads.")
        print("Times are medians. Speed-ups are over the CPU.")
    failures = sum(
        _run_suite(suite, cases, sides, baseline, args.tf32) for suite, cases in selected.items()
    )
    return 1 if failures else 0


def _run_suite(
    suite: str,
    cases: Sequence[Case],
    sides: Sequence[Side],
    baseline: Baseline | None,
    allow_tf32: bool,
) -> int:
    """Prints the suite's table and returns how many cases failed."""
    table = Table(suite, [baseline.side, *sides] if baseline else sides)
    failures = 0
    for case in cases:
        try:
            seconds = measure(case, sides, allow_tf32)
            if baseline:
                seconds[baseline.side] = baseline.time(suite, case.name)
            table.add(case.name, seconds)
        except (AssertionError, RuntimeError) as error:
            table.add_failure(case.name)
            print(f"{case.name}: {error}", file=sys.stderr)
            failures += 1
    table.finish()
    return failures


if __name__ == "__main__":
    sys.exit(main())
