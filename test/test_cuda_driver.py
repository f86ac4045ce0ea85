"""The CUDA driver's host logic, on a test double of libcuda. No kernel runs here."""

import pytest
from isolated import output_of

REPORT = "print(dict(torch_accel._C.driver_reports())['cuda'])"


def test_without_a_gpu_the_report_says_why_and_opencl_follows():
    code = """
        reports = dict(torch_accel._C.driver_reports())
        assert list(reports) == ["cuda", "opencl"]
        print(reports["cuda"])
    """
    assert "NVIDIA's driver" in output_of(code, TORCH_ACCEL_DRIVER="", CUDA_VISIBLE_DEVICES="")


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"DOUBLE_INIT_STATUS": 100}, "did not start: CUDA_ERROR_NO_DEVICE"),
        ({"DOUBLE_DRIVER_VERSION": 11080}, "supports CUDA 11.8. Update it"),
        ({"DOUBLE_CAPABILITY": 35}, "cannot compile for sm_35"),
    ],
)
def test_an_unusable_gpu_is_explained(on_double, variables, cause):
    assert cause in on_double(REPORT, **variables)


def test_an_nvrtc_newer_than_the_driver_is_not_used(on_double):
    report = on_double(f"settings.package_folders = []; {REPORT}", DOUBLE_DRIVER_VERSION=12040)
    if "device(s)" in report:
        pytest.skip("this machine has CUDA 12's NVRTC")
    assert 'pip install "nvidia-cuda-nvrtc-cu12"' in report


def test_gpus_come_first_and_get_a_context_only_when_used(on_double):
    code = """
        assert torch_accel._C.driver_reports() == [("cuda", "2 device(s)")]
        device = torch.npu.get_device_properties(1)
        assert (device.kind, device.multi_processor_count) == ("gpu", 108)
        assert device.driver_version.startswith("13.0, NVRTC 13.")
        assert device.driver_version.endswith(", cuBLASLt 13.1")
        assert calls() == []
        with torch.npu.device(1):
            weight = torch.empty(1, device="npu", requires_grad=True)
        weight.clone().backward(weight)
        print([call["device"] for call in calls("retain")])
    """
    assert on_double(code, TORCH_ACCEL_DRIVER="") == "[1]"


def test_memory_streams_and_events(on_double):
    code = """
        x = torch.arange(1000.0)
        assert torch.equal(x.npu()[10:].cpu(), x[10:])
        assert torch.equal(x.npu(0).npu(1).cpu(), x)

        pinned = x.pin_memory()
        assert pinned.is_pinned() and calls("pin")[-1]["portable"]
        side = torch.npu.Stream()
        start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
        with torch.npu.stream(side):
            copy = pinned.npu(non_blocking=True)
            start.record()
            end.record()
        (write,) = calls("write")
        assert not end.query() and end.query()
        start.synchronize()
        assert start.elapsed_time(end) == 1

        torch.npu.current_stream(1).wait_event(end)
        (wait,) = calls("wait")
        assert wait["event_device"] == 0 and wait["stream"] != write["stream"]

        elsewhere = torch.npu.Event(enable_timing=True)
        elsewhere.record(torch.npu.current_stream(1))
        elsewhere.synchronize()
        with pytest.raises(RuntimeError, match="event of npu:0 and one of npu:1"):
            start.elapsed_time(elsewhere)

        # The second fits only once the cache has returned the first.
        for megabytes in (400, 500):
            torch.empty(megabytes << 20, dtype=torch.uint8, device="npu")
        assert 400 << 20 in [call["bytes"] for call in calls("free")]
        with pytest.raises(torch.OutOfMemoryError):
            torch.empty(900 << 20, dtype=torch.uint8, device="npu")
        print(copy[-1].item())
    """
    assert on_double(code) == "999.0"


def test_each_thread_gets_the_right_context_and_keeps_its_own(on_double):
    code = """
        import ctypes, cuda_double
        from concurrent.futures import ThreadPoolExecutor

        def current_context():
            context = ctypes.c_void_p()
            cuda_double.library().cuCtxGetCurrent(ctypes.byref(context))
            return context.value

        def in_new_thread(function):
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(function).result()

        tensors = [torch.ones(3).npu(0)]
        mine = current_context()
        tensors.append(torch.ones(3).npu(1))
        assert current_context() == mine
        events = [torch.npu.current_stream(1).record_event()]
        assert in_new_thread(tensors[1].tolist) == [1, 1, 1]
        for use in (tensors[1].zero_, torch_accel.stats, events[0].query, events[0].synchronize):
            in_new_thread(use)
        for release in (events.clear, tensors.clear):
            in_new_thread(release)
        del use
        in_new_thread(torch.npu.empty_cache)
        print(len(calls("free")))
    """
    assert on_double(code) == "2"


def test_arguments_reach_the_kernel_and_cubins_are_cached(on_double, tmp_path):
    code = """
        for device in ("npu:0", "npu:1"):
            x, y = torch.arange(1234).to(device), torch.arange(1234).to(device)
            calls()
            y[5:].add_(x[:-5], alpha=987654321987)
            torch_accel.stats()
            (launch,) = calls("launch")
            (segment,) = set(launch["words"][: launch["buffers"]])
            offsets = x.data_ptr() - segment, y[5:].data_ptr() - segment
            assert {1229, 987654321987, *offsets} <= set(launch["words"][launch["buffers"] :])
            print(launch["architecture"], end=" ")
        print(torch_accel.stats().compilations)
    """
    assert on_double(code, TORCH_ACCEL_CACHE_DIR=tmp_path) == "90 80 2"
    assert on_double(code, TORCH_ACCEL_CACHE_DIR=tmp_path) == "90 80 0"
    # NVRTC knows no sm_91, and sm_90 runs on it.
    assert on_double(code, TORCH_ACCEL_CACHE_DIR=tmp_path, DOUBLE_CAPABILITY=91) == "90 80 0"


def test_launch_limits_and_errors_are_named(on_double):
    code = """
        import os
        x = torch.empty(1 << 20, device="npu")
        with pytest.raises(RuntimeError, match="work groups exceeds this GPU's limit of 4"):
            x.zero_()
        fail_next("cuLaunchKernel", 701)
        with pytest.raises(RuntimeError, match="cuLaunchKernel failed: CUDA error 701"):
            x[:8].zero_()
        fail_next("cuEventSynchronize", 700)
        with pytest.raises(RuntimeError, match="queued work failed: CUDA_ERROR_ILLEGAL_ADDRESS"):
            torch.npu.synchronize()
        os.environ["DOUBLE_MAX_THREADS"] = "16"
        with pytest.raises(RuntimeError, match="to a group exceeds this GPU's limit of 16"):
            x[:8].neg()
        print(len(calls("launch")))
    """
    assert on_double(code, DOUBLE_MAX_GRID=4, TORCH_ACCEL_FUSION=0) == "0"


def test_a_kernel_is_unloaded_only_when_no_work_or_graph_needs_it(on_double):
    code = """
        torch_accel._C.set_kernel_table_capacity(1)
        x, graph = torch.empty(8, device="npu"), torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            x.zero_()
        x.neg_(), x.abs_(), graph.replay()
        print(len(calls("unload")), end=" ")
        graph.reset()
        print(len(calls("unload")))
    """
    assert on_double(code, TORCH_ACCEL_FUSION=0) == "1 1"


def test_after_a_sticky_error_calls_name_it_and_the_process_ends_cleanly(on_double):
    code = """
        pinned = torch.ones(8).pin_memory()
        x = pinned.npu(non_blocking=True)
        pending, event = x * x + x, torch.npu.Stream().record_event()
        fail_next("every call", 700, times=1 << 30)
        for use in (pending.cpu, torch.npu.synchronize, event.query, torch.ones(99).pin_memory):
            with pytest.raises(RuntimeError, match="CUDA_ERROR_ILLEGAL_ADDRESS"):
                use()
        del pinned, x, pending, event
        print(torch.npu.memory_allocated())
    """
    assert on_double(code) == "0"
