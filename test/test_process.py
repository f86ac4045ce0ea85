"""What the plugin does to its process, and what it does when the environment is wrong."""

import pytest
import torch
from isolated import output_of, run_python

import torch_accel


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
        "TORCH_ACCEL_CACHE_MB",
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
        with torch_accel.fallback("allow"):
            layer = torch.nn.Conv1d(1, 2, 2).double()
            expected = layer(x.cpu()[None])
            actual = layer.npu()(x[None])
            actual.sum().backward()
        assert torch.equal(actual.cpu(), expected) and layer.bias.grad.tolist() == [2, 2]
        normalized = torch.nn.BatchNorm1d(1).npu()(torch.tensor([[1.0], [3.0]]).npu())
        assert normalized.round().tolist() == [[-1], [1]]
        print(torch.npu.get_device_properties().has_fp64)
    """
    variables = {"TORCH_ACCEL_DEBUG": "poison, no_fp64,sync", "TORCH_ACCEL_FALLBACK": "error"}
    assert output_of(code, **variables) == "False"


def test_a_device_without_float64_computes_it_on_the_cpu():
    code = """
        from torch_accel.testing import assert_parity

        x = torch.randn(4, 2, 3, dtype=torch.double, requires_grad=True)
        for layer in (torch.nn.RMSNorm(3), torch.nn.LSTM(3, 2)):
            assert_parity(layer.double(), x)
        assert_parity(lambda x: x.mean(dtype=torch.double), x.detach().float())
        with pytest.raises(RuntimeError, match="has no float64"):
            torch_accel.RawKernel("clear(T* x)", "x[0] = 0;")(x.detach().npu(), threads=1)
        for draw in (torch.rand, torch.randn):
            assert draw(9, dtype=torch.double, device="npu").cpu().std() > 0
        with torch_accel.fallback("error"):
            with pytest.raises(RuntimeError, match="has no float64"):
                torch.ones(1).npu().double()
            print(round(torch.full((10**6,), 0.1).npu().cumsum(0)[-1].item(), -1))
    """
    assert output_of(code, TORCH_ACCEL_DEBUG="no_fp64", TORCH_ACCEL_FALLBACK="allow") == "100000.0"


def test_poison_leaves_fusion_on():
    code = """
        x = torch.ones(3).npu()
        with torch_accel.fusion("always"):
            y = x * x + x
            assert torch.empty(3, device="npu").cpu().isnan().all() and y.tolist() == [2] * 3
        print(torch_accel.stats().launches)
    """
    assert output_of(code, TORCH_ACCEL_DEBUG="poison") == "1"


@pytest.mark.parametrize(
    ("variable", "cause"),
    [("NPU_VISIBLE_DEVICES", "NPU_VISIBLE_DEVICES"), ("OCL_ICD_VENDORS", "pocl-opencl-icd")],
)
def test_without_a_device_the_cpu_still_trains(variable, cause, tmp_path):
    code = f"""
        if "OCL_ICD_VENDORS" == {variable!r}:  # Intel's runtime is found without the loader.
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
        with torch.npu.stream(torch.npu.Stream()):
            staged = torch.empty(1 << 22, pin_memory=True).copy_(x.clone(), non_blocking=True)
        print(len(copies))
    """
    assert output_of(code) == "20"


@pytest.mark.parametrize("seconds, printed", [(0.5, "finished"), (3600, "")])
def test_exit_waits_a_while_for_the_autograd_thread(seconds, printed):
    code = f"""
        import threading, time
        started = threading.Event()
        def linger(_):
            started.set()
            time.sleep({seconds})
            print("finished")
        def fail(_):
            started.wait()
            raise ValueError
        on_device, on_host = (torch.ones((), device=d, requires_grad=True) for d in ("npu", "cpu"))
        on_device.register_hook(linger), on_host.register_hook(fail)
        # The error ends the pass while the device's thread is still in Python.
        with pytest.raises(ValueError):
            torch.autograd.backward([on_device, on_host])
    """
    assert output_of(code) == printed


def test_ctrl_c_leaves_the_device_usable(tmp_path):
    code = """
        import os, signal, threading
        # A shell starts its background jobs with this signal ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = torch.zeros(1 << 18).npu()
        x.add_(1).cpu()
        for delay in (0.001, 0.01, 0.05):
            with pytest.raises(KeyboardInterrupt):
                threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
                while True:
                    x.add_(1).cpu()
            assert len(x.cpu().unique()) == 1

        # As a terminal does, this signals the compiler's processes too.
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, lambda *_: None)
        x, finished = torch.ones(3).npu(), threading.Event()
        def interrupt():
            while not finished.wait(0.003):
                os.killpg(os.getpid(), signal.SIGINT)
        threading.Thread(target=interrupt).start()
        try:
            print(x.neg().tolist())
        finally:
            finished.set()
    """
    assert output_of(code, TORCH_ACCEL_CACHE_DIR=tmp_path) == "[-1.0, -1.0, -1.0]"


def test_scratch_folders_do_not_pile_up(tmp_path):
    code = """
        import os, pathlib, signal, sys
        def folders():
            return list(pathlib.Path(os.environ["TMPDIR"]).glob("torch_accel-*"))
        def process(end):
            if (child := os.fork()) == 0:
                torch.npu.init()
                end()
            os.waitpid(child, os.WUNTRACED)
            print(len(folders()), end="")
            return child

        process(sys.exit)
        process(lambda: os._exit(0))
        process(lambda: os.kill(os.getpid(), signal.SIGKILL))
        alive = process(lambda: os.kill(os.getpid(), signal.SIGSTOP))
        its_folder = folders()
        process(sys.exit)
        os.kill(alive, signal.SIGKILL), os.wait()
        assert folders() == its_folder
        process(sys.exit)
    """
    assert output_of(code, TMPDIR=tmp_path, TORCH_ACCEL_DRIVER="opencl") == "011110"


def test_unknown_fusion_mode():
    with pytest.raises(ValueError, match="True, False, 'always'"), torch_accel.fusion("never"):
        pass
