"""Kernels that users define."""

import pytest
import torch

from torch_accel import PointwiseOp, RawKernel
from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")

reverse = RawKernel(
    "reverse(const T* x, T* out, long count, T factor)",
    "out[THREAD_ID] = factor * x[count - 1 - THREAD_ID];",
)
row_maxima = RawKernel(
    "row_maxima(const float* x, float* out, int columns)",
    """
    LOCAL float best[GROUP_SIZE];
    float own = -INFINITY;
    for (int i = LOCAL_ID; i < columns; i += GROUP_SIZE) own = max(own, x[GROUP_ID * columns + i]);
    best[LOCAL_ID] = own;
    for (int step = GROUP_SIZE / 2; step > 0; step /= 2) {
      BARRIER;
      if (LOCAL_ID < step) best[LOCAL_ID] = max(best[LOCAL_ID], best[LOCAL_ID + step]);
    }
    if (LOCAL_ID == 0) out[GROUP_ID] = best[0];
    """,
)


def reversed_times(x, factor):
    out = torch.empty_like(x)
    reverse(x, out, len(x), factor, threads=len(x))
    return out


@pytest.mark.parametrize(
    "dtype, factor", [pytest.param(torch.float64, 0.1, marks=pytest.mark.fp64), (torch.int16, -3)]
)
@pytest.mark.parametrize("count", [0, 300])
def test_generic_types(dtype, factor, count):
    x = torch.arange(count).to(dtype)
    assert torch.equal(reversed_times(x.npu(), factor).cpu(), x.flip(0) * factor)


def test_it_runs_in_order_with_pending_work_and_only_in_its_threads():
    x, out = torch.arange(6.0).npu() + 1, torch.zeros(8, device="npu")
    before = out + 1
    reverse(x[2:], out[1:], 4, 2, threads=4)
    assert (out + before).tolist() == [1, 13, 11, 9, 7, 1, 1, 1]


@pytest.mark.parametrize("group_size", [4, 32])
def test_groups_share_local_memory(group_size):
    x, out = torch.randn(5, 70), torch.empty(5, device="npu")
    row_maxima(x.npu(), out, 70, threads=5 * group_size, group_size=group_size)
    assert torch.equal(out.cpu(), x.amax(1))


def test_helpers_and_half_precision():
    kernel = RawKernel(
        "squares(const bfloat16* x, half* out)",
        "out[THREAD_ID] = float_to_half(square(bfloat16_to_float(x[THREAD_ID])));  // ${body}",
        helpers="FN float square(float a) { return a * a; }",
    )
    x, out = torch.randn(9).bfloat16(), torch.empty(9, dtype=torch.half, device="npu")
    kernel(x.npu(), out, threads=9)
    assert torch.equal(out.cpu(), x.float().square().half())


def test_autograd():
    class Reverse(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return reversed_times(x, 2)

        @staticmethod
        def backward(ctx, grad):
            return Reverse.apply(grad.contiguous())

    x = torch.randn(9, requires_grad=True)
    assert_parity(lambda x: Reverse.apply(x) if x.is_npu else x.flip(0) * 2, x)
    with pytest.raises(RuntimeError, match="x requires grad, but a kernel has no derivative"):
        reversed_times(x.npu(), 2)


def test_autograd_notices_that_a_saved_tensor_was_overwritten():
    x, saved = torch.ones(3).npu().requires_grad_(), torch.ones(3).npu()
    loss = (x * saved).sum()
    reverse(x.detach(), saved, 3, 2, threads=3)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_compiler_error_spares_pending_work():
    broken = RawKernel("broken(float* out)", "out[0] = 1;\nout[1] = missing;")
    pending = torch.ones(3).npu() * 2
    with pytest.raises(RuntimeError, match=r"(?s)broken failed to compile.*broken.2.*missing"):
        broken(pending, threads=1)
    assert pending.tolist() == [2] * 3


@pytest.mark.parametrize(
    "signature, message",
    [
        ("f(x)", "must look like 'const float"),
        ("f(float4* x)", "one of the types"),
        ("f(const float* x)", "has no output"),
        ("f(float* x, int x)", "two parameters are called 'x'"),
        ("f(float* x, T y)", "no T. parameter"),
        ("f(float* x, half y)", "declare the number y as float"),
    ],
)
def test_bad_definitions(signature, message):
    with pytest.raises(ValueError, match=message):
        RawKernel(signature, "")


def test_bad_calls():
    x = torch.ones(4).npu()
    for arguments, grid, error, message in [
        ((x, x, 4), {}, TypeError, "takes 4 arguments, but got 3"),
        ((1, x, 4, 1), {}, TypeError, "x must be a tensor"),
        ((x.cpu(), x, 4, 1), {}, ValueError, "x must be on npu"),
        ((x[::2], x, 2, 1), {}, ValueError, "x must be contiguous"),
        ((x, x.long(), 4, 1), {}, TypeError, "out must be torch.float32, but is torch.int64"),
        ((x.half(), x.half(), 4, 1), {}, TypeError, "T must be a type that C computes with"),
        ((x, x, 4.0, 1), {}, TypeError, "count must be a number of torch.int64"),
        ((x, x, 2**63, 1), {}, ValueError, "does not fit torch.int64"),
        ((x, x, 4, 1), {"threads": -1}, ValueError, "must not be negative"),
        ((x, x, 4, 1), {"threads": 2**60}, ValueError, "do not fit a grid"),
        ((x, x, 4, 1), {"group_size": 3}, ValueError, "no whole groups of 3"),
        ((x, x, 4, 1), {"threads": 2**20, "group_size": 2**20}, ValueError, "groups of up to"),
    ]:
        with pytest.raises(error, match=message):
            reverse(*arguments, **{"threads": 4, **grid})


def test_a_graph_replays_user_code():
    increment = PointwiseOp("increment(x)", "x + 1")
    x, graph = torch.zeros(3, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        out = reversed_times(increment(x), 2)
    x.copy_(torch.arange(3))
    graph.replay()
    assert out.tolist() == [6, 4, 2]
