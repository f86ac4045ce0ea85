"""Each call into a vendor's library fails in turn."""

import functools
import json
import textwrap
from pathlib import Path

import faulty_opencl
import pytest
import torch
from isolated import output_of

DEVICE_NAME, DRIVER_VERSION, DEVICE_PROFILE, DEVICE_VERSION = 0x102B, 0x102D, 0x102E, 0x102F
DEVICE_TYPE, SINGLE_FP_CONFIG = 0x1000, 0x101B


@pytest.fixture(scope="module")
def with_faults(tmp_path_factory):
    """Runs code in a new process, which has the `faults` of its OpenCL library at hand."""
    torch.npu.init()
    if "libOpenCL.so" not in Path("/proc/self/maps").read_text():
        pytest.skip("the device does not come from the OpenCL loader")
    library = faulty_opencl.build(tmp_path_factory.mktemp("faulty_opencl"))

    def run(code, **variables):
        preamble = f"""
        import sys
        sys.path.append({str(Path(__file__).parent)!r})
        import faulty_opencl
        faults = faulty_opencl.Faults()
        torch_accel._C.settings.package_libraries = ""
        """
        return output_of(textwrap.dedent(preamble) + textwrap.dedent(code), **variables)

    return functools.partial(run, FAULTY_OPENCL=library, TORCH_ACCEL_FALLBACK="error")


def test_no_failure_of_running_work_goes_unseen(with_faults):
    code = "import fault_sweep, json; print(json.dumps(fault_sweep.sweep(faults)))"
    failed = json.loads(with_faults(code))
    print(failed)
    expected = """
        clCreateBuffer clSetKernelArg clEnqueueNDRangeKernel clEnqueueReadBuffer clFlush
        clEnqueueWriteBuffer clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList
        clGetEventInfo clGetEventProfilingInfo clWaitForEvents clReleaseEvent
    """
    assert set(failed) >= set(expected.split())


def test_failures_of_calls_that_are_made_once(with_faults, tmp_path):
    code = """
        torch.npu.init()
        def fails_then_works(calls, action):
            for call in calls.split():
                faults.fail_call(1, call)
                with pytest.raises(RuntimeError, match="npu.*(failed|could not pin)"):
                    action()
                assert faults.failed_call() == call
            return action()

        fails_then_works("clCreateCommandQueue", lambda: torch.empty(1, device="npu"))
        pin = torch.ones(3).pin_memory
        x = fails_then_works("clCreateBuffer clEnqueueMapBuffer", pin).npu()
        building = "clCreateProgramWithSource clBuildProgram clCreateKernel"
        assert fails_then_works(building, lambda: x.neg().tolist()) == [-1] * 3
        # Without a binary the kernel still runs, and is only not cached.
        faults.fail_call(1, "clGetProgramInfo")
        assert x.abs().tolist() == [1] * 3 and faults.failed_call()
        print(len(list(torch_accel.cache_dir().iterdir())))
    """
    assert with_faults(code, TORCH_ACCEL_CACHE_DIR=tmp_path) == "1"
    code = """
        x = torch.ones(3).npu()
        faults.fail_call(1, "clCreateProgramWithBinary")
        assert x.neg().tolist() == [-1] * 3 and faults.failed_call()
        print(torch_accel.stats().compilations)
    """
    assert with_faults(code, TORCH_ACCEL_CACHE_DIR=tmp_path) == "1"


def test_a_device_that_cannot_be_used_is_explained(with_faults):
    code = f"""
        import os
        for fault, cause in [
            (lambda: faults.fail_call(1, "clGetPlatformInfo"), "query failed: CL_OUT_OF_RESOURCES"),
            (lambda: faults.fail_call(1, "clCreateContext"), "clCreateContext failed"),
            (lambda: faults.overwrite_property({DEVICE_VERSION}, "OpenCL 1.1"), "OpenCL 1.2"),
            (lambda: faults.overwrite_property({DEVICE_PROFILE}, "EMBEDDED"), "64-bit"),
            (lambda: faults.overwrite_property({SINGLE_FP_CONFIG}, chr(10)), "round"),
            (lambda: faults.overwrite_property({SINGLE_FP_CONFIG}, chr(4)), "NaN"),
        ]:
            # A process looks for devices only once.
            if os.fork() == 0:
                fault()
                with pytest.raises(RuntimeError, match=cause):
                    torch.ones(1).npu()
                sys.exit()
            print(os.wait()[1], end="")
    """
    assert with_faults(code) == "000000"


def test_nothing_is_released_while_kernels_are_held_back(with_faults):
    code = """
        torch_accel._C.set_kernel_table_capacity(1)
        x = torch.ones(3).npu()
        torch.empty(1 << 20, device="npu")
        x.neg_()
        torch.npu.empty_cache()
        print(x.add_(x).mul_(x).tolist())
    """
    assert with_faults(code, TORCH_ACCEL_FUSION=0) == "[4.0, 4.0, 4.0]"


def test_a_device_without_extensions_is_given_no_doubles(with_faults):
    code = """
        from torch_accel.testing import assert_parity
        faults.hide_extensions()
        for function in (torch.nn.GELU(), torch.sin, torch.special.i0, torch.digamma):
            assert_parity(function, torch.linspace(0.1, 5, 99))
        print(torch.npu.get_device_properties().has_fp64)
    """
    assert with_faults(code) == "False"


def test_a_gpu_is_spared_contexts_queues_and_long_arguments(with_faults):
    code = f"""
        from torch.nn.functional import grid_sample
        faults.overwrite_property({DEVICE_TYPE}, chr(4))
        faults.fail_call(1, "clCreateContext")
        assert torch.npu.get_device_properties(0).kind == "gpu" and not faults.failed_call()
        faults.fail_call(0)
        torch.npu.current_stream()
        faults.fail_call(1, "clCreateCommandQueue")
        inputs = torch.randn(1, 2, 8, 8), torch.randn(1, 4, 4, 2)
        options = "bicubic", "reflection", True
        result = grid_sample(*(each.pin_memory().npu() for each in inputs), *options)
        torch.testing.assert_close(result.cpu(), grid_sample(*inputs, *options))
        print(faults.failed_call())
    """
    assert with_faults(code) == "None"


def test_a_changed_driver_or_processor_gets_new_kernels(with_faults, tmp_path):
    code = f"""
        import os
        for changed in (0, 0, {DRIVER_VERSION}, {DEVICE_NAME}):
            if os.fork() == 0:
                faults.overwrite_property(changed, "?")
                assert torch.ones(3).npu().neg().tolist() == [-1] * 3
                print(torch_accel.stats().compilations, end="")
                sys.exit()
            os.wait()
    """
    assert with_faults(code, TORCH_ACCEL_CACHE_DIR=tmp_path) == "1011"


def test_each_call_of_the_cuda_driver(on_double):
    code = """
        def fails_then_works(calls, action):
            for call in calls.split():
                fail_next(call, 700)
                with pytest.raises(RuntimeError, match="npu.*failed.*CUDA_ERROR_ILLEGAL_ADDRESS"):
                    action()
            return action()

        host = torch.arange(3.0)
        x = fails_then_works(
            "cuDevicePrimaryCtxRetain cuStreamCreate cuMemAlloc cuMemcpyHtoDAsync", host.npu
        )
        reading = "cuMemcpyDtoHAsync cuEventCreate cuEventRecord cuEventSynchronize"
        assert fails_then_works(reading, x.tolist) == [0, 1, 2]
        fails_then_works("cuMemHostAlloc", host.pin_memory)
        fails_then_works("cuMemGetInfo", torch.npu.mem_get_info)
        start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
        start.record(), end.record(), end.synchronize()
        fails_then_works("cuEventQuery cuEventElapsedTime", lambda: start.elapsed_time(end))
        fails_then_works("cuStreamWaitEvent", end.wait)

        for call in ("cuModuleLoadData", "cuModuleGetFunction", "cuFuncGetAttribute"):
            # A kernel that does not load from the cache is compiled again, and fails again.
            fail_next(call, 700, times=2)
            with pytest.raises(RuntimeError, match=f"{call} failed"):
                x.neg().cpu()
            fail_next(call, 0)
        with torch_accel.fusion("always"):
            x.mul_(x).add_(x)
            fail_next("cuLaunchKernel", 700)
            with pytest.raises(RuntimeError, match="cuLaunchKernel failed"):
                torch.npu.synchronize()
        with pytest.raises(RuntimeError, match="never computed.*cuLaunchKernel"):
            x.cpu()
        print(x.copy_(host).tolist())
    """
    assert on_double(code) == "[0.0, 1.0, 2.0]"
