"""What fuses, and that fusing changes nothing."""

import math

import pytest
import torch
from torch.nn import functional as F

import torch_accel
from torch_accel.testing import TestCase, assert_parity

FLOATS = [
    torch.float16,
    torch.bfloat16,
    torch.float32,
    pytest.param(torch.float64, marks=pytest.mark.fp64),
]
assert_fusion_parity = TestCase().assertFusionParity


pytestmark = pytest.mark.usefixtures("no_fallback")


def launches(fn, *inputs):
    """How many kernels `fn` takes, after checking its results."""
    with torch_accel.fusion("always"):
        assert_parity(fn, *inputs)
        inputs = [tensor.npu() for tensor in inputs]
        torch_accel.reset_stats()
        results = fn(*inputs)  # noqa: F841 (results that nobody holds are never computed)
        return torch_accel.stats().launches


def gelu(x):
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def in_place(x, y):
    z = x * 2
    z.add_(y).clamp_(min=0)
    x.mul_(z)
    return z


ONE_LAUNCH = {
    "chain": lambda x, y: gelu(x),
    "broadcast": lambda x, y: (x + y).relu() * x[:, :1],
    "broadcast of a result": lambda x, y: x * (y + 1),
    "views": lambda x, y: ((x * 2).view(4, 3, 20).permute(2, 0, 1) + 1).flatten(1) * 3,
    "in place": in_place,
    "several outputs": lambda x, y: (x + 1, x * y, x.exp()),
    "sum": lambda x, y: ((x - y) ** 2).sum(),
    "mean of rows": lambda x, y: (x * y).abs().mean(1),
    "column maximum": lambda x, y: (x * y).amax(0),
    "softmax": lambda x, y: (x * 0.1 + y).softmax(-1),
    "kept and reduced": lambda x, y: (z := x + y, z.square().sum(1)),
}


@pytest.mark.parametrize("name", ONE_LAUNCH)
def test_one_launch_and_identical_bits(name):
    inputs = torch.randn(12, 20), torch.randn(20)
    assert launches(ONE_LAUNCH[name], *inputs) == 1
    assert_fusion_parity(ONE_LAUNCH[name], *inputs)


@pytest.mark.fp64
def test_casts_and_tests_fuse():
    def function(x, y):
        return torch.where(x.half() > y, x.double(), (x * 9).long())

    inputs = torch.randn(12, 20), torch.randn(20)
    assert launches(function, *inputs) == 1
    assert_fusion_parity(function, *inputs)


@pytest.mark.parametrize(("function", "count"), [(torch.abs, 1), (torch.exp, 2), (F.softplus, 2)])
def test_a_broadcast_repeats_only_cheap_work(function, count):
    assert launches(lambda x, y: x * function(y), torch.randn(12, 20), torch.randn(20)) == count


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int64, *FLOATS], ids=str)
def test_each_operator_rounds_to_its_dtype(dtype):
    x = (torch.rand(1000) * 200).to(dtype)
    assert_fusion_parity(lambda x: ((x * 3 + x) * 7 - x).sum(dtype=dtype) + (x * x + x), x)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 1e-3), (torch.float32, 1e-4)])
def test_sqrt_gradient(dtype, tolerance):
    x = (torch.rand(16, 16) + 0.5).to(dtype).requires_grad_()
    assert_fusion_parity(torch.sqrt, x)
    with torch_accel.fusion("always"):
        assert_parity(torch.sqrt, x, rtol=tolerance, atol=tolerance)


def test_random_operators_fuse():
    def fn(x):
        return F.dropout(x * 2, 0.3) + torch.randn_like(x) * torch.rand_like(x)

    assert_fusion_parity(fn, torch.randn(33, 7, requires_grad=True))


def test_backward_pass_fuses():
    x, grad = torch.randn(500, device="npu", requires_grad=True), torch.randn(500, device="npu")
    with torch_accel.fusion("always"):
        y = gelu(x)
        torch_accel.reset_stats()
        y.backward(grad)
        assert torch_accel.stats().launches == 1


def test_long_reductions_keep_their_order():
    assert_fusion_parity(lambda x, y: (x * y).sum(), torch.randn(301, 517), torch.randn(517))


def test_dropped_values_are_not_stored():
    x = torch.randn(100, device="npu")
    with torch_accel.fusion("always"), torch_accel.trace_fusion() as trace:
        x.cos()
        result = (x + 1) * 2 - 3
    [window] = trace.windows
    assert window.source.count("_buffer +") == 2
    torch.testing.assert_close(result.cpu(), (x.cpu() + 1) * 2 - 3)


@pytest.mark.parametrize("options", [{}, {"foreach": True}, {"fused": True}], ids=str)
@pytest.mark.parametrize("optimizer", [torch.optim.AdamW, torch.optim.SGD])
def test_optimizers_make_one_pass(optimizer, options):
    parameters = [torch.randn(n, 50, device="npu", requires_grad=True) for n in (3, 4, 5)]
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    momentum = {"momentum": 0.9} if optimizer is torch.optim.SGD else {}
    update = optimizer(parameters, lr=0.1, **options, **momentum)
    with torch_accel.fusion("always"):
        update.step()
        with torch_accel.trace_fusion() as trace:
            update.step()
    assert sorted(w.elements for w in trace.windows if w.elements > 1) == [150, 200, 250]


def test_new_sizes_and_scalars_reuse_kernels():
    def run(rows, scale):
        x = torch.ones(rows, rows + 3, device="npu")
        return ((x * scale + x[0]).tanh() / scale).sum(1).cpu()

    with torch_accel.fusion("always"):
        run(20, 0.5)
        torch_accel.reset_stats()
        for rows in (21, 64, 300):
            run(rows, rows / 7)
        assert torch_accel.stats().compilations == 0


def test_long_loops_share_few_kernels():
    x = torch.ones(10, device="npu")
    with torch_accel.fusion("always"), torch_accel.trace_fusion() as trace:
        for step in range(500):
            x = (x * 0.5 + step).abs()
    assert x.tolist() == [996] * 10
    assert len(trace.windows) < 30
    assert len({window.source for window in trace.windows}) <= 3


def test_many_inputs_stay_within_the_argument_limit():
    tensors = [torch.full((7,), float(n)) for n in range(150)]
    assert 1 < launches(lambda *terms: sum(terms), *tensors) < 8


def test_trace_says_why_a_window_ended():
    x = torch.ones(8, 8, device="npu")
    with torch_accel.fusion("always"), torch_accel.trace_fusion() as trace:
        y = x.neg().exp()
        (y + y.T).cpu()
    first = trace.windows[0]
    assert first.operators == ["neg", "exp"]
    assert first.fused
    assert "another order" in first.ended_by
    assert "m_exp" in first.source
    assert "neg, exp on 64 elements: fused" in str(trace)


def test_fusion_off_records_nothing():
    x = torch.ones(8, device="npu")
    with torch_accel.fusion(False):
        torch_accel.reset_stats()
        gelu(x)
        assert torch_accel.stats().launches == 8
        assert torch_accel.stats().fused_ops == 0
