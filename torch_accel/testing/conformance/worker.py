"""The process that runs cases, and may crash doing so."""

import faulthandler
import importlib
import os
import traceback
import warnings
from collections.abc import Iterable
from multiprocessing.connection import Connection
from pathlib import Path

import torch_accel
from torch_accel.testing.conformance import upstream_file
from torch_accel.testing.conformance.case import SUITES, Case, Options, Outcome, Verdict


def serve(connection: Connection, suite: str, options: Options, log: Path) -> None:
    """Sends the suite's cases, or why it cannot. Then answers each case sent with its verdict."""
    with log.open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    faulthandler.enable()
    try:
        cases = {case.id: case for case in _cases(suite, options) if options.selects(case.id)}
    except Exception as error:
        traceback.print_exc()
        connection.send(f"{type(error).__name__}: {error}")
        return
    if suite in SUITES:
        warnings.simplefilter("ignore")
    connection.send(list(cases))
    while True:
        case = cases[connection.recv()]
        print(f"== {case.id}", flush=True)
        connection.send(_run(case))


def _cases(suite: str, options: Options) -> Iterable[Case]:
    if suite not in SUITES:
        return upstream_file.cases(Path(suite).absolute())
    # Each takes seconds to import.
    cases: Iterable[Case] = importlib.import_module(f"{__package__}.{suite}").cases(options)
    return cases


def _run(case: Case) -> Verdict:
    try:
        torch_accel.reset_stats()
        with torch_accel.fallback("allow"):
            verdict = case.run()
        # A kernel's fault must not be blamed on the next case.
        torch_accel.npu.synchronize()
        verdict.fallbacks = sorted(torch_accel.stats().fallbacks)
    except Exception as error:
        traceback.print_exc()
        return Verdict(Outcome.ERROR, f"{type(error).__name__}: {error}")
    if verdict.outcome is Outcome.ON_DEVICE and verdict.fallbacks:
        verdict.outcome = Outcome.FALLBACK
    return verdict
