"""Run PyTorch's own tests on the device, and write a report."""

import argparse
import contextlib
import os
import re
import shlex
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from torch_accel import _C, npu
from torch_accel.testing.conformance.case import DEFAULT_SUITES, SUITES, CaseId, Options, Verdict
from torch_accel.testing.conformance.report import Report
from torch_accel.testing.conformance.supervisor import SuiteError, Supervisor

_ALL_DTYPES = ("float32", "float16", "bfloat16", "float64", "int64", "bool", "complex64")
_SWITCHES = ("TORCH_ACCEL_DEBUG", "TORCH_ACCEL_FUSION")
_SAVE_EVERY_SECONDS = 10
_INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    positive = "a positive number"
    add(
        "suites",
        nargs="*",
        metavar="SUITE_OR_FILE",
        type=_checked(str, _is_suite, f"one of {', '.join(SUITES)}, or a Python file"),
        help=f"{', '.join(SUITES)} (default: the first four), or one of PyTorch's test files",
    )
    add(
        "--dtypes",
        type=_dtypes,
        default=Options.dtypes,
        help=f"comma list (default: float32), or `all` for {','.join(_ALL_DTYPES)}",
    )
    add(
        "-k",
        "--match",
        metavar="REGEX",
        type=_checked(str, re.compile, "a regular expression"),
        default=Options.match,
        help="only the cases with this in their name",
    )
    add(
        "--samples",
        metavar="N",
        type=_checked(int, lambda count: count > 0, positive),
        help="at most N samples a case, contiguous and not by turns (default: all, both ways)",
    )
    add(
        "--fraction",
        type=_checked(float, lambda share: 0 < share <= 1, "above 0 and at most 1"),
        default=Options.fraction,
        help="only this share of the cases, drawn at random",
    )
    add(
        "--seed",
        type=_checked(int, lambda seed: 0 <= seed < 2**32, "from 0 to 2**32 - 1"),
        default=Options.seed,
        help="decides the inputs and what is drawn (default: %(default)s)",
    )
    add(
        "--timeout",
        metavar="SECONDS",
        type=_checked(float, lambda seconds: 0 < seconds <= 1e6, "above 0 and at most 1e6"),
        default=Options.timeout,
        help="when a case counts as hung (default: %(default)g)",
    )
    add(
        "--report",
        metavar="FOLDER",
        type=Path,
        default=Path("conformance-report"),
        help="for report.md, report.json and output.log (default: %(default)s)",
    )
    add(
        "--resume",
        action="store_true",
        help="keep the selected cases' on-device and skipped verdicts, and run only the others",
    )


def run(suites: list[str], report: Path, resume: bool, **settings: Any) -> int:
    folder, options = report, Options(**settings)
    try:
        npu.init()
        folder.mkdir(parents=True, exist_ok=True)
        settled = _settled_verdicts(folder, options) if resume else {}
        (folder / "output.log").write_text("")
    except (RuntimeError, OSError, ValueError) as error:
        print(f"Cannot start: {error}", file=sys.stderr)
        return 2

    # A run that stops early must not lose the verdicts of suites that it has yet to load.
    results = Report(
        _command(suites, options), _machine(), options, dict(settled), _C.uses_gpu_schedules()
    )
    try:
        selected: list[CaseId] = []
        for suite in suites or DEFAULT_SUITES:
            selected += _run_suite(suite, results, settled, folder)
        if selected:
            results.verdicts = {case: results.verdicts[case] for case in selected}
    except SuiteError as error:
        print(f"Stopped: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nInterrupted. Continue with --resume.", file=sys.stderr)
        return _INTERRUPTED
    finally:
        results.save(folder)
    if not selected:
        print("No case was selected.", file=sys.stderr)
        return 2
    print(f"\n{results.summary()}\n")
    print(f"Unexpected failures: {len(results.unexpected_failures())}")
    print(f"Unexpected passes: {len(results.unexpected_passes())}")
    print(f"Report: {folder / 'report.md'}")
    return 0 if results.passed() else 1


def _run_suite(
    suite: str, report: Report, settled: dict[CaseId, Verdict], folder: Path
) -> list[CaseId]:
    print(f"Loading {suite}", flush=True)
    with contextlib.closing(Supervisor(suite, report.options, folder / "output.log")) as supervisor:
        saved = time.monotonic()
        for number, case in enumerate(supervisor.cases, 1):
            if case in settled:
                continue
            print(f"[{number}/{len(supervisor.cases)}] {case}: ", end="", flush=True)
            verdict = report.verdicts[case] = supervisor.run(case)
            print(_progress(verdict, report.reason_to_fail(case)), flush=True)
            if time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                report.save(folder)
                saved = time.monotonic()
    return supervisor.cases


def _progress(verdict: Verdict, reason: str | None) -> str:
    outcome = verdict.outcome.value
    if reason:
        if verdict.outcome.is_failure:
            return f"{outcome}, as expected ({reason})"
        if verdict.outcome.is_right:
            return f"{outcome}, an UNEXPECTED PASS ({reason})"
    if verdict.outcome.is_failure:
        return "\n    ".join([outcome.upper(), *verdict.detail.splitlines()])
    note = verdict.detail or ", ".join(verdict.fallbacks)
    return f"{outcome} ({note})" if note else outcome


def _settled_verdicts(folder: Path, options: Options) -> dict[CaseId, Verdict]:
    earlier = Report.load(folder)
    if (earlier.options.samples, earlier.options.seed) != (options.samples, options.seed):
        raise ValueError(f"the report in {folder} has another --samples or --seed")
    return {
        case: verdict
        for case, verdict in earlier.verdicts.items()
        if not verdict.outcome.is_failure and not verdict.fallbacks
    }


def _command(suites: list[str], options: Options) -> str:
    words = ["python", "-m", "torch_accel", "conformance", *(Path(suite).name for suite in suites)]
    for name, value in vars(options).items():
        if value != getattr(Options, name):
            words += [f"--{name}", ",".join(value) if name == "dtypes" else str(value)]
    switches = [f"{name}={shlex.quote(os.environ[name])}" for name in _SWITCHES if os.getenv(name)]
    return " ".join([*switches, shlex.join(words)])


def _machine() -> str:
    device = npu.get_device_properties(npu.current_device())
    return f"torch {torch.__version__} on {device.name} ({device.driver})"


def _is_suite(text: str) -> bool:
    return text in SUITES or (text.endswith(".py") and Path(text).is_file())


def _dtypes(text: str) -> tuple[str, ...]:
    names = []
    for name in _ALL_DTYPES if text == "all" else text.split(","):
        dtype = getattr(torch, name, None)
        if not isinstance(dtype, torch.dtype):
            raise argparse.ArgumentTypeError(f"must name dtypes of torch, but got {name!r}")
        names.append(str(dtype).removeprefix("torch."))
    return tuple(dict.fromkeys(names))


def _checked(
    convert: Callable[[str], Any], is_valid: Callable[[Any], object], wanted: str
) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        with contextlib.suppress(ValueError, re.error):
            if is_valid(value := convert(text)):
                return value
        raise argparse.ArgumentTypeError(f"must be {wanted}, but got {text!r}")

    return parse
