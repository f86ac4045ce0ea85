"""A slice of PyTorch's own tests passes, and the runner tells each outcome from the others."""

import math
import os
import subprocess
import sys

import pytest
import torch
from torch.testing._internal.common_device_type import precisionOverride, tol, toleranceOverride
from torch.testing._internal.opinfo.core import DecorateInfo

from torch_accel.cli import main
from torch_accel.testing.conformance import expected_failures
from torch_accel.testing.conformance.case import DEFAULT_SUITES, CaseId, Options, Outcome, Verdict
from torch_accel.testing.conformance.comparison import (
    Sample,
    Tolerance,
    declared_tolerance,
    sampled_case,
)
from torch_accel.testing.conformance.expected_failures import ExpectedFailure
from torch_accel.testing.conformance.operator_table import operator_page
from torch_accel.testing.conformance.report import Report
from torch_accel.testing.conformance.ties import judge_of_ties

UPSTREAM_STYLE_FILE = """
import os, signal, time
import torch
from torch.testing._internal.common_device_type import instantiate_device_type_tests, onlyCPU
from torch.testing._internal.common_utils import TestCase, load_tests, run_tests

library = torch.library.Library("planted", "DEF")
library.define("host_only(Tensor x) -> Tensor")
library.impl("host_only", torch.clone, "CPU")

class TestHost(TestCase):
    def test_ignored(self): pass

class TestDevice(TestCase):
    def test_a_crash(self, device): os.kill(os.getpid(), signal.SIGKILL)
    def test_b_hang(self, device): time.sleep(1000)
    def test_error(self, device): raise ValueError("planted")
    def test_fallback(self, device): torch.ops.planted.host_only(torch.ones(1).to(device))
    def test_right(self, device): self.assertTrue(torch.ones(1).to(device).is_npu)
    def test_wrong(self, device): self.assertEqual(1, 2)
    @onlyCPU
    def test_skipped(self, device): pass

instantiate_device_type_tests(TestDevice, globals())
"""


@pytest.fixture
def upstream_file(tmp_path):
    path = tmp_path / "test_planted.py"
    path.write_text(UPSTREAM_STYLE_FILE)
    return path


def conformance(folder, *arguments):
    status = main(["conformance", *map(str, arguments), "--report", str(folder)])
    return status, Report.load(folder)


def test_seeded_slice_of_every_suite(tmp_path):
    status, report = conformance(tmp_path, "--fraction", 0.04, "--samples", 2)
    assert status == 0, report.markdown()
    right = [case for case, verdict in report.verdicts.items() if verdict.outcome.is_right]
    assert {case.suite for case in right} == set(DEFAULT_SUITES)
    assert len(right) > 0.9 * len(report.verdicts)


def test_seeded_slice_of_the_variants(tmp_path):
    status, report = conformance(tmp_path, "variants", "--fraction", 0.01, "--samples", 1)
    assert status == 0, report.markdown()
    right = [case for case, verdict in report.verdicts.items() if verdict.outcome.is_right]
    assert len({case.name.partition(":")[2] for case in right}) > 6


def test_file_survives_crashes_and_hangs_and_can_resume(upstream_file, tmp_path, capsys):
    status, report = conformance(tmp_path, upstream_file, "--timeout", 10)
    assert status == 1
    verdicts = {
        case.name.split(".test_")[1].removesuffix("_npu"): verdict
        for case, verdict in report.verdicts.items()
    }
    assert {name: verdict.outcome for name, verdict in verdicts.items()} == {
        "a_crash": Outcome.ERROR,
        "b_hang": Outcome.ERROR,
        "error": Outcome.ERROR,
        "fallback": Outcome.FALLBACK,
        "right": Outcome.ON_DEVICE,
        "skipped": Outcome.SKIPPED,
        "wrong": Outcome.WRONG,
    }
    assert "[7/7]" in capsys.readouterr().out
    text = (tmp_path / "report.md").read_text()
    for part in ("crashed: Killed", "hung", "ValueError: planted", "planted::host_only"):
        assert part in text
    assert "| 1 | 1 | 1 | 3 | 1 | 33.3% | 16.7% | 33.3% |" in text

    status, report = conformance(tmp_path, upstream_file, "--resume", "-k", "right|fallback")
    assert (status, len(report.verdicts)) == (0, 2)
    progress = capsys.readouterr().out
    assert "test_fallback" in progress
    assert "test_right" not in progress

    (tmp_path / "broken.py").write_text("raise ImportError('planted')")
    status, stopped = conformance(tmp_path, tmp_path / "broken.py", upstream_file, "--resume")
    assert status == 2
    assert [verdict.outcome for verdict in stopped.verdicts.values()] == [Outcome.ON_DEVICE]


def test_upstreams_own_way(upstream_file):
    upstream_file.write_text(f"import torch_accel\n{UPSTREAM_STYLE_FILE}\nrun_tests()\n")
    result = subprocess.run(
        [sys.executable, upstream_file, "-v", "-k", "test_right"],
        # Under CI, upstream's run_tests wants the reporting tools of PyTorch's own CI.
        env={**os.environ, "PYTORCH_TESTING_DEVICE_ONLY_FOR": "privateuse1", "CI": ""},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    assert "test_right_npu" in result.stderr
    assert "Ran 1 test" in result.stderr


def test_a_file_that_cannot_load_is_explained(tmp_path, capsys):
    (tmp_path / "broken.py").write_text("raise ImportError('planted')")
    assert conformance(tmp_path, tmp_path / "broken.py")[0] == 2
    assert "ImportError: planted" in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments", ["no_db", "--dtypes=fp99", "--samples=0", "--fraction=2", "--seed=-1", "-k=("]
)
def test_bad_arguments_are_explained(arguments, capsys):
    with pytest.raises(SystemExit):
        main(["conformance", arguments])
    assert ", but got " in capsys.readouterr().err


def verdict_of(fn, tolerance=(0, 0), count=1, cap=None):
    def samples():
        return [Sample("planted", fn, (torch.randn(3, 4, requires_grad=True),))] * count

    options = Options(samples=cap)
    return sampled_case("op_db", "x", torch.float32, samples, Tolerance(*tolerance), options).run()


@pytest.mark.parametrize(
    ("fn", "outcome"),
    [
        (lambda x: x * 2, Outcome.ON_DEVICE),
        (lambda x: x + 3e-5 * x.is_npu, Outcome.WRONG),
        (lambda x: x + (x.is_npu and not x.is_contiguous()), Outcome.WRONG),
        (lambda x: x + (x - x.detach()) * x.is_npu, Outcome.WRONG),
        (lambda x: x.cpu(), Outcome.WRONG),
        (lambda x: x.view(5) if x.is_npu else x, Outcome.ERROR),
        (lambda x: x.view(5), Outcome.SKIPPED),
        (torch.rand_like, Outcome.ON_DEVICE),
        (lambda x: torch.rand_like(x)[x.is_npu :], Outcome.WRONG),
    ],
)
def test_samples_are_judged(fn, outcome):
    assert verdict_of(fn).outcome is outcome


def off_by(cpu, npu):
    """A function that is exact only in fp64."""
    return lambda x: x + (0 if x.dtype == torch.float64 else npu if x.is_npu else cpu)


@pytest.mark.parametrize(
    ("fn", "outcome"),
    [
        (off_by(cpu=math.inf, npu=0), Outcome.ON_DEVICE),
        (off_by(cpu=1e-4, npu=-5e-5), Outcome.ON_DEVICE),
        (off_by(cpu=5e-5, npu=1e-4), Outcome.WRONG),
        (off_by(cpu=1, npu=0.5), Outcome.WRONG),
        (off_by(cpu=math.nan, npu=7), Outcome.WRONG),
    ],
)
def test_the_reference_excuses_only_rounding(fn, outcome):
    assert verdict_of(fn).outcome is outcome


@pytest.mark.parametrize(
    ("indices", "outcome"),
    [
        ([3, 1], Outcome.ON_DEVICE),
        ([0, 2], Outcome.WRONG),
        ([1, 1], Outcome.WRONG),
    ],
)
def test_any_valid_choice_among_ties_passes(indices, outcome):
    def top_two(x):
        chosen = torch.tensor(indices if x.is_npu else [0, 1], device=x.device)
        return x[chosen].detach().fill_(5) + (x - x.detach())[chosen], chosen

    x = torch.tensor([5.0, 5, 2, 5], requires_grad=True)
    assert judge_of_ties("topk", top_two, (x[1:3],), {}) is None
    assert judge_of_ties("sort", top_two, (x,), {"stable": True}) is None
    samples = [Sample("planted", judge_of_ties("topk", top_two, (x,), {}), (x,))]
    case = sampled_case("op_db", "x", torch.float32, lambda: samples, Tolerance(), Options())
    assert case.run().outcome is outcome


def test_the_cap_limits_samples_and_the_reference_is_counted():
    assert verdict_of(torch.neg, count=3).samples == 6
    assert verdict_of(torch.neg, count=3, cap=2).samples == 2
    verdict = verdict_of(lambda x: x + 0.1 * (x.is_cpu and x.dtype == torch.float32))
    assert (verdict.outcome, verdict.refereed) == (Outcome.ON_DEVICE, 2)


def test_only_declared_tolerances_apply():
    decorators = [
        precisionOverride({torch.float32: 1e-3, torch.float16: 1.0}),
        DecorateInfo(toleranceOverride({torch.float32: tol(atol=1e-4, rtol=1e-2)})),
        DecorateInfo(precisionOverride({torch.float32: 1.0}), device_type="mps"),
    ]
    assert declared_tolerance(decorators, torch.float32) == Tolerance(rtol=1e-2, atol=1e-3)
    assert declared_tolerance(decorators, torch.float64) == Tolerance(0, 0)
    assert verdict_of(lambda x: x + 3e-5 * x.is_npu, (0, 1e-4)).outcome is Outcome.ON_DEVICE


def test_expected_failures_are_excused_and_their_passes_flagged(monkeypatch):
    table = [ExpectedFailure("op_db", "add|sub", "planted reason", ("float16",))]
    monkeypatch.setattr(expected_failures, "EXPECTED_FAILURES", table)

    def report(name, dtype, outcome):
        return Report(
            "command", "machine", Options(), {CaseId("op_db", name, dtype): Verdict(outcome)}
        )

    excused = report("add", "float16", Outcome.WRONG)
    assert excused.passed()
    assert not report("add", "float32", Outcome.WRONG).passed()
    assert not report("addmm", "float16", Outcome.WRONG).passed()
    stale = report("sub", "float16", Outcome.ON_DEVICE)
    assert not stale.passed()
    assert "## Unexpected passes" in stale.markdown()

    table[0] = table[0]._replace(gpu_schedules=True)
    assert not excused.passed()
    excused.gpu_schedules = True
    assert excused.passed()

    page = operator_page([excused, report("add", "float32", Outcome.ON_DEVICE)])
    assert "| `op_db add float16` | wrong | planted reason |" in page
    assert "| `add` | float32 |  | float16 |  |  |" in page
