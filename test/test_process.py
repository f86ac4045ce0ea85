"""What the plugin does to its process, and what it does when the environment is wrong."""

import pytest
import torch
from isolated import output_of, run_python

import torch_accel

ONE_KERNEL = """
    assert torch.full((3,), 2.0, device="npu").tolist() == [2, 2, 2]
    print(torch_accel.stats().compilations)
"""


def test_import_and_seeding_open_no_driver_and_start_no_thread():
    result = run_python("""
        import os, torch
        threads = os.listdir("/proc/self/task")
        import torch_accel
        torch.manual_seed(3)
        assert os.listdir("/proc/self/task") == threads
        assert "OpenCL" not in open("/proc/self/maps").read()
        assert not torch.npu._initialized
        assert torch.npu.initial_seed() == 3
        assert torch.npu._initialized
    """)
    assert result.returncode == 0, result.stderr


def test_another_torch_asks_for_a_rebuild():
    result = run_python("import torch; torch.__version__ = '1.0'; import torch_accel")
    assert "ImportError" in result.stderr and "rebuild" in result.stderr


@pytest.mark.parametrize(
    "variable",
    [
        "TORCH_ACCEL_DRIVER",
        "TORCH_ACCEL_FALLBACK",
        "TORCH_ACCEL_FUSION",
        "TORCH_ACCEL_DEBUG",
        "TORCH_ACCEL_LIBRARIES",
        "NPU_VISIBLE_DEVICES",
    ],
)
def test_bad_variables_are_named(variable):
    error = run_python("import torch_accel", **{variable: "nonsense"}).stderr.splitlines()[-1]
    assert error.startswith("ValueError") and variable in error and "nonsense" in error


def test_variables_take_effect():
    code = """
        assert torch.empty(3, device="npu").cpu().isnan().all()
        x = torch.ones(3, dtype=torch.double).npu()
        assert x.clone().tolist() == [1, 1, 1]
        with pytest.raises(RuntimeError, match="fallback"):
            x.float()
        print(torch.npu.get_device_properties().has_fp64)
    """
    variables = {"TORCH_ACCEL_DEBUG": "poison, no_fp64,sync", "TORCH_ACCEL_FALLBACK": "error"}
    assert output_of(code, **variables) == "False"


@pytest.mark.parametrize(
    ("variable", "cause"),
    [("NPU_VISIBLE_DEVICES", "NPU_VISIBLE_DEVICES"), ("OCL_ICD_VENDORS", "pocl-opencl-icd")],
)
def test_without_a_device_the_cpu_still_trains(variable, cause, tmp_path):
    code = f"""
        torch_accel._C.settings.package_libraries = {str(tmp_path)!r}
        assert not torch.npu.is_available() and not torch.accelerator.is_available()
        for use in (torch.npu.init, torch.ones(1).npu, lambda: torch.ones(1, device="npu")):
            with pytest.raises(RuntimeError, match={cause!r}):
                use()
        weight = torch.ones(1, requires_grad=True)
        weight.sum().backward()
        torch.optim.AdamW([weight], lr=1, weight_decay=0).step()
        print(round(weight.item()))
    """
    value = tmp_path if variable == "OCL_ICD_VENDORS" else ""
    assert output_of(code, **{variable: value}, CUDA_VISIBLE_DEVICES="") == "0"


def test_bad_device_index():
    index = torch.npu.device_count()
    uses = [
        lambda: torch.ones(1, device=f"npu:{index}"),
        lambda: torch.ones(1).npu(index),
        lambda: torch.Generator(f"npu:{index}"),
        lambda: torch.npu.set_device(index),
        lambda: torch.npu.set_device(256),
        lambda: torch.npu.Stream(index),
        lambda: torch.npu.memory_allocated(index),
    ]
    for use in uses:
        with pytest.raises(RuntimeError, match="Invalid device index"):
            use()
    with pytest.raises(ValueError, match="Expected an npu device"):
        torch.npu.synchronize("cpu")
    assert torch.npu.current_device() == 0


def test_mixed_devices():
    x = torch.ones(2, 2).npu()
    for operator in (torch.add, torch.mm, lambda *pair: torch.cat(pair)):
        for pair in [(x, x.cpu()), (x.cpu(), x)]:
            with pytest.raises(RuntimeError, match="same device"):
                operator(*pair)


def test_a_kernel_that_fails_to_compile(tmp_path):
    if "Portable" not in torch.npu.get_device_properties().driver_version:
        pytest.skip("only PoCL takes build flags from the environment")
    code = """
        x = torch.ones(3).npu()
        with pytest.raises(RuntimeError, match="copy_.*failed to compile"):
            x.half().cpu()
        with torch_accel.fusion(True):
            lost = x * 2
            with pytest.raises(RuntimeError, match="mul.*failed to compile"):
                torch.npu.synchronize()
        with pytest.raises(RuntimeError, match="never computed"):
            lost.cpu()
        print(x.tolist())
    """
    variables = {"POCL_EXTRA_BUILD_FLAGS": "-Dnpu_main=1", "TORCH_ACCEL_CACHE_DIR": tmp_path}
    assert output_of(code, **variables) == "[1.0, 1.0, 1.0]"


def test_signal_handlers_stay_as_they_were(tmp_path):
    code = """
        import os, signal
        def caught_signals():
            # Signals 32 and 33 belong to the C library's threads.
            (line,) = (line for line in open("/proc/self/status") if line.startswith("SigCgt"))
            return int(line.split()[1], 16) % 2**31
        signal.signal(signal.SIGUSR1, lambda *_: print("handled"))
        before = caught_signals()
        assert torch.ones(3, device="npu").half().tolist() == [1, 1, 1]
        assert caught_signals() == before
        os.kill(os.getpid(), signal.SIGUSR1)
    """
    for _cold_then_warm in range(2):
        assert output_of(code, TORCH_ACCEL_CACHE_DIR=tmp_path) == "handled"


def test_kernel_cache_is_reused_and_survives_damage(tmp_path):
    def compilations():
        return output_of(ONE_KERNEL, TORCH_ACCEL_CACHE_DIR=tmp_path)

    assert compilations() == "1"
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert compilations() == "1"
    assert compilations() == "0"


def test_unusable_kernel_cache(tmp_path):
    (tmp_path / "file").touch()
    assert output_of(ONE_KERNEL, TORCH_ACCEL_CACHE_DIR=tmp_path / "file" / "cache") == "1"


def test_forked_child_raises_and_can_use_the_cpu():
    code = """
        import multiprocessing
        x, pinned = torch.ones(3, device="npu"), torch.ones(3).pin_memory()
        def child():
            global x, pinned
            torch.manual_seed(1)
            for use in (x.cpu, x.clone, x.zero_, torch.npu.synchronize):
                with pytest.raises(RuntimeError, match="spawn"):
                    use()
            del use, x, pinned
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        print(process.exitcode, x.tolist())
    """
    assert output_of(code) == "0 [1.0, 1.0, 1.0]"


def test_exit_with_work_in_flight():
    code = """
        x = torch.ones(1 << 22, device="npu")
        copies = [x.clone() for _ in range(20)]
        print(len(copies))
    """
    assert output_of(code) == "20"


def test_unknown_fusion_mode():
    with pytest.raises(ValueError, match="True, False, 'always'"), torch_accel.fusion("never"):
        pass
