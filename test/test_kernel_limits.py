"""Kernels with more arguments than the device takes, and more kernels than stay loaded."""

import pytest
import torch
from isolated import output_of

import torch_accel
from torch_accel import RawKernel

pytestmark = pytest.mark.usefixtures("no_fallback")


def test_arguments_beyond_the_devices_limit_arrive():
    # More than any device takes.
    count = 1000
    parameters = "".join(f", long n{i}" for i in range(count))
    body = "".join(f"out[{i}] = n{i};" for i in range(count))
    write = RawKernel(f"write(long* out{parameters})", body)
    out, graph = torch.empty(count, dtype=torch.long, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        write(out, *range(count), threads=1, group_size=1)

    torch_accel.reset_stats()
    write(out, *range(0, -count, -1), threads=1, group_size=1)
    assert torch_accel.stats().launches > 1
    assert torch.equal(out.cpu(), -torch.arange(count))
    graph.replay()
    assert torch.equal(out.cpu(), torch.arange(count))


def test_kernels_that_were_unloaded_come_back_from_the_disk(tmp_path):
    code = """
        torch_accel._C.set_kernel_table_capacity(1)
        x, graph = torch.ones(3).npu(), torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            x.add_(x)
        for _ in range(2):
            x.neg_(), x.mul_(x), graph.replay()
        print(x.tolist(), torch_accel.stats().compilations)
        for entry in torch_accel.cache_dir().iterdir():
            entry.unlink()
        x.mul_(x), x.neg_()
        print(x.tolist(), torch_accel.stats().compilations)
    """
    output = output_of(code, TORCH_ACCEL_CACHE_DIR=tmp_path, TORCH_ACCEL_FUSION=0)
    assert output.splitlines() == ["[8.0, 8.0, 8.0] 3", "[-64.0, -64.0, -64.0] 4"]
