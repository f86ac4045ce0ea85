"""A sample of the GPU schedules. `make test-gpu-schedules` runs all other tests with them too."""

import os
import shutil
import subprocess
import sys

import gpu_samples
import pytest
from isolated import output_of

needs_oclgrind = pytest.mark.skipif(
    not shutil.which("oclgrind"), reason="oclgrind is not installed"
)


def run_samples(families, debug, prefix=(), **environment):
    return subprocess.run(
        [*prefix, sys.executable, gpu_samples.__file__, *families],
        env={**os.environ, "TORCH_ACCEL_DEBUG": debug, **environment},
        capture_output=True,
        text=True,
        timeout=900,
    )


@pytest.fixture
def simulate(tmp_path):
    """Runs samples under oclgrind, and returns the process and oclgrind's reports."""

    def run(families, *options, debug=""):
        log = tmp_path / "reports"
        result = run_samples(
            families,
            f"exact_buffers,{debug}",
            ["oclgrind", "--data-races", "--check-api", "--log", log, *options],
            TORCH_ACCEL_DRIVER="opencl",
            # Our cache does not know of oclgrind's build options.
            TORCH_ACCEL_CACHE_DIR=str(tmp_path / "kernels"),
        )
        return result, log.read_text() if log.exists() else ""

    return run


def test_samples_match_the_cpu():
    result = run_samples(gpu_samples.FAMILIES, "gpu_schedules")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("debug, bits", [("gpu_schedules", 32), ("gpu_schedules,index64", 64)])
def test_switches_select_the_schedule_and_its_index_width(debug, bits):
    code = """
        x = torch.ones(9, device="npu")
        torch.npu.synchronize()
        with torch_accel.fusion("always"), torch_accel.trace_fusion() as trace:
            assert (x * 2 + 1).tolist() == [3] * 9
        print(trace.windows[0].source)
    """
    assert f"#define INDEX_BITS {bits}\n" in output_of(code, TORCH_ACCEL_DEBUG=debug)


def test_far_offsets_get_64_bit_indices():
    # Pages that nothing touches take no memory.
    code = """
        far = torch.empty(2**30 + 1, dtype=torch.uint8, device="npu")[:: 2**29]
        far.copy_(torch.tensor([1, 2, 3]))
        torch.npu.synchronize()
        with torch_accel.fusion("always"), torch_accel.trace_fusion() as trace:
            assert (far * 2 + 1).tolist() == [3, 5, 7]
        print(trace.windows[0].source)
    """
    assert "#define INDEX_BITS 64\n" in output_of(code, TORCH_ACCEL_DEBUG="gpu_schedules")


def test_new_sizes_and_alignments_need_no_new_kernels(tmp_path):
    code = """
        def work(rows, columns, offset):
            x = torch.ones(rows * columns + offset).npu()[offset:].view(rows, columns)
            results = x + 1, x.sum(0), x.softmax(1), x.cumsum(1), x.t() @ x
            torch_accel.stats()
        work(40, 24, 0)
        torch_accel.reset_stats()
        work(1301, 53, 1)
        print(torch_accel.stats().compilations)
    """
    variables = {"TORCH_ACCEL_DEBUG": "gpu_schedules", "TORCH_ACCEL_FUSION": 0}
    assert output_of(code, TORCH_ACCEL_CACHE_DIR=tmp_path, **variables) == "0"


def test_exact_buffers_leave_no_slack_to_hide_an_overrun():
    code = """
        torch.empty(100, device="npu")
        kept = torch.empty(3, device="npu")
        torch.npu.empty_cache()
        print(torch.npu.memory_reserved())
    """
    assert output_of(code, TORCH_ACCEL_DEBUG="exact_buffers") == "12"


@needs_oclgrind
@pytest.mark.parametrize(
    "options, debug",
    [
        (["--local-mem-size", "49152"], ""),
        (["--max-wgsize", "48", "--local-mem-size", "1024"], "index64"),
    ],
    ids=["large device", "small device with 64-bit indices"],
)
def test_no_races_or_stray_accesses(simulate, options, debug):
    result, reports = simulate(gpu_samples.FAMILIES, *options, debug=debug)
    assert reports == ""
    assert result.returncode == 0, result.stderr
    assert "Oclgrind" in result.stdout


@needs_oclgrind
@pytest.mark.parametrize(
    "family, damage, report",
    [
        ("fused_reductions", "-Dbarrier(flags)=", "data race"),
        ("maps", "-Dget_local_id(d)=(get_local_id(d)-1)", "Invalid read"),
    ],
)
def test_oclgrind_reports_a_damaged_kernel(simulate, family, damage, report):
    _, reports = simulate([family], "--max-errors", "9", "--build-options", damage)
    assert report in reports
