"""The device tests of an unmodified PyTorch test file."""

import functools
import importlib.util
import os
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path

from torch_accel.testing.conformance.case import Case, CaseId, Outcome, Verdict

_TRACEBACK_LINES = 12


def cases(path: Path) -> Iterator[Case]:
    """Those of the classes made by `instantiate_device_type_tests`; if there are none, all."""
    os.environ["PYTORCH_TESTING_DEVICE_ONLY_FOR"] = "privateuse1"
    sys.path.insert(0, str(path.parent))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

    # Upstream's hook only shards its CI, and insists that the file be `__main__`.
    vars(module).pop("load_tests", None)
    tests = list(_flattened(unittest.defaultTestLoader.loadTestsFromModule(module)))
    device_tests = [test for test in tests if getattr(test, "device_type", "cpu") != "cpu"]
    for test in device_tests or tests:
        name = f"{type(test).__name__}.{test._testMethodName}"
        yield Case(CaseId(path.name, name), functools.partial(_run, test))


def _flattened(tests: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in tests:
        if isinstance(test, unittest.TestSuite):
            yield from _flattened(test)
        else:
            yield test


def _run(test: unittest.TestCase) -> Verdict:
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)  # A suite, so that `setUpClass` runs.
    for outcome, problems in ((Outcome.ERROR, result.errors), (Outcome.WRONG, result.failures)):
        for _, trace in problems:
            print(trace, file=sys.stderr)
            return Verdict(outcome, _exception_text(trace))
    if result.unexpectedSuccesses:
        return Verdict(Outcome.WRONG, "the file expects this test to fail")
    if result.expectedFailures:
        return Verdict(Outcome.SKIPPED, "the file expects this test to fail")
    if result.skipped:
        return Verdict(Outcome.SKIPPED, result.skipped[0][1])
    return Verdict(Outcome.ON_DEVICE)


def _exception_text(trace: str) -> str:
    """What follows the last frame of a traceback."""
    lines = trace.rpartition('\n  File "')[2].splitlines()[1:]
    message = [line[:300] for line in lines if line and not line.startswith(" ")]
    return "\n".join(message[:_TRACEBACK_LINES])
