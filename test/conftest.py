import functools
import inspect

import cuda_double
import pytest
import torch

import torch_accel

# These run only when named: the first need an extra and download models, and the second are slow.
collect_ignore = ["ecosystem", "stress"]


@pytest.fixture
def no_fallback():
    """Makes the CPU fallback an error, and the test's random inputs repeatable."""
    torch.manual_seed(0)
    with torch_accel.fallback("error"):
        yield


def pytest_runtest_setup(item):
    if item.get_closest_marker("fp64") and not torch.npu.get_device_properties().has_fp64:
        pytest.skip("this device has no float64")


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """A device without float64 computes it on the CPU, and the results must still be right."""
    try:
        return (yield)
    except RuntimeError as error:
        if "(this npu device has no float64)" not in str(error):
            raise
    pyfuncitem.warn(UserWarning("ran float64 on the CPU"))
    names = inspect.signature(pyfuncitem.obj).parameters
    torch.manual_seed(0)
    with torch_accel.fallback("allow"):
        pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names})
    return True


@pytest.fixture(scope="session")
def on_double(tmp_path_factory):
    """Runs code in a new process, on the test double of NVIDIA's libraries."""
    folder = tmp_path_factory.mktemp("cuda_double")
    cuda_double.build(folder)
    return functools.partial(cuda_double.run, folder)
