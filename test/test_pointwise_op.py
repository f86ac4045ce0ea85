"""Pointwise operators that users define."""

import gc

import pytest
import torch

import torch_accel
from torch_accel import PointwiseOp
from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")

swish = PointwiseOp(
    "swish(x, beta)",
    "x * sigmoid(beta * x)",
    derivatives={
        "x": "T s = sigmoid(beta * x); return s + beta * x * s * (1 - s);",
        "beta": "T s = sigmoid(beta * x); return x * x * s * (1 - s);",
    },
    cpu=lambda x, beta: x * torch.sigmoid(beta * x),
)
cube_times = PointwiseOp(
    "cube_times(x, y)",
    "x * x * x * y",
    derivatives={"x": lambda x, y: 3 * x * x * y, "y": lambda x, y: x * x * x},
    cpu=lambda x, y: x * x * x * y,
)


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


@pytest.mark.parametrize(
    "operands",
    [
        lambda: (leaf(5, 70), leaf(5, 70)),
        lambda: (leaf(70, 5).T, leaf(70)),
        lambda: (leaf(5, 70), 1.5),
        lambda: (torch.randn(9).bfloat16(), 2),
        pytest.param(lambda: (torch.randn(9).double(), torch.arange(9)), marks=pytest.mark.fp64),
        lambda: (torch.arange(9), 1),
        lambda: (leaf(0, 3), leaf(3)),
    ],
    ids=["plain", "broadcast", "number", "bfloat16", "promoted", "integers", "empty"],
)
def test_values_and_gradients(operands):
    assert_parity(swish, *operands())


def test_a_single_number_may_stay_on_the_cpu():
    assert_parity(lambda x, beta: swish(x, beta.cpu()), leaf(5, 70), leaf())


def test_negated_views_and_tensors_of_zeros_without_memory():
    assert_parity(lambda z: swish(z.conj().imag, 1.5), torch.randn(9, dtype=torch.complex64))
    assert_parity(
        lambda x: swish(x, torch._efficientzerotensor(9, device=x.device)), torch.randn(9)
    )


def test_it_fuses_with_its_neighbours():
    x = torch.randn(300).npu()
    with torch_accel.fusion("always"), torch_accel.trace_fusion() as trace:
        fused = swish(swish(x * 2, 1.5), 0.5).sum()
    (window,) = trace.windows
    assert window.fused and window.operators == ["mul", "swish", "swish", "sum"]
    with torch_accel.fusion(False):
        assert fused.item() == swish(swish(x * 2, 1.5), 0.5).sum().item()


def test_new_numbers_and_sizes_compile_nothing():
    swish(torch.ones(3).npu(), 1.0).cpu()
    torch_accel.reset_stats()
    swish(torch.ones(77).npu(), 0.3).cpu()
    assert torch_accel.stats().compilations == 0


def test_redefining_a_name_while_its_work_is_pending():
    x = torch.ones(3).npu()
    results = [PointwiseOp("shift(x)", f"x + {amount}")(x) for amount in (1, 2, 1)]
    gc.collect()
    assert [result[0].item() for result in results] == [2, 3, 2]


def test_loops_and_integers():
    steps = PointwiseOp(
        "collatz(n)",
        """
        int count = 0;  // Comments may say anything: return, x[0], #1, $0 or ${body}.
        for (; n > 1; ++count) n = n % 2 ? 3 * n + 1 : n / 2;
        return count;
        """,
        keep_integers=True,
    )
    result = steps(torch.tensor([1, 6, 27]).npu())
    assert (result.dtype, result.tolist()) == (torch.int64, [0, 8, 111])


@pytest.mark.parametrize(
    "dtype", [torch.float32, pytest.param(torch.float64, marks=pytest.mark.fp64)], ids=str
)
def test_literals_take_the_type_of_the_inputs(dtype):
    op = PointwiseOp("mixed(x)", "max(x, 0) + clamp(x, -1, .5) + pow(2, x) * 1e-1 + (x == 0.1)")
    x = torch.tensor([-2, 0.1, 3], dtype=dtype)
    expected = x.relu() + x.clamp(-1, 0.5) + 2**x * 0.1 + (x == 0.1)
    torch.testing.assert_close(op(x.npu()).cpu(), expected, rtol=4 * torch.finfo(dtype).eps, atol=0)


def test_second_derivatives():
    def penalty(x, y):
        (grad,) = torch.autograd.grad(cube_times(x, y).sum(), x, create_graph=True)
        return grad

    assert_parity(penalty, leaf(7), leaf(7))


def test_torch_func():
    def transforms(x, y):
        return (
            torch.vmap(swish, in_dims=(1, None))(x, y[:, None]),
            torch.vmap(swish, in_dims=(None, 0))(x, y.double()),
            torch.func.jvp(swish, (y, y[0]), (y, y[1])),
            torch.func.hessian(lambda v: cube_times(v, 2.0).sum())(y),
        )

    assert_parity(transforms, torch.randn(3, 4), torch.randn(3))


def test_a_missing_derivative_raises_only_when_needed():
    op = PointwiseOp("scale(x, y)", "x * y", derivatives={"x": "y"})
    x, y = torch.ones(3).npu().requires_grad_(), torch.full((3,), 2.0).npu()
    (grad,) = torch.autograd.grad(op(x, y).sum(), x, create_graph=True)
    assert grad.tolist() == torch.func.jvp(lambda v: op(v, y), (x,), (x,))[1].tolist() == [2] * 3
    with pytest.raises(RuntimeError, match="scale has no derivative for its input 'y'"):
        op(y, x).sum().backward()
    with pytest.raises(RuntimeError, match="d_scale_d_x has no derivative"):
        torch.autograd.grad(op(x, y).sum(), x, create_graph=True)[0].sum().backward()


@pytest.mark.parametrize("mode", [True, "always", False])
def test_a_compiler_error_spares_pending_work(mode):
    broken = PointwiseOp("broken(x)", "T y = x;\nreturn y + missing;")
    with torch_accel.fusion(mode):
        pending = torch.ones(3).npu() * 2
        with pytest.raises(RuntimeError, match=r"(?s)broken failed to compile.*broken.2.*missing"):
            broken(pending)
        assert (pending + 1).tolist() == [3] * 3


@pytest.mark.parametrize(
    "signature, code, options, message",
    [
        ("f", "x", {}, "must look like"),
        ("f()", "1", {}, "must look like"),
        ("f(float x)", "x", {}, "plain name"),
        ("f(x, x)", "x", {}, "two parameters are called 'x'"),
        ("f(a, b, c, d, e, f, g, h, i)", "a", {}, "the limit is 8"),
        ("f(x)", "#define lane 0\nreturn x;", {}, "preprocessor"),
        ("f(x)", "T a[2] = {x, x}; return a[0];", {}, "arrays"),
        ("f(x)", "x *= 2; x + 1", {}, "needs a `return`"),
        ("f(x)", "x", {"derivatives": {"y": "1"}}, "'y', which is no input"),
    ],
)
def test_bad_definitions(signature, code, options, message):
    with pytest.raises(ValueError, match=message):
        PointwiseOp(signature, code, **options)


def test_bad_calls():
    op, x = PointwiseOp("scale(x, y)", "x * y"), torch.ones(3).npu()
    for operands, error, message in [
        ((x,), TypeError, "takes 2 inputs, but got 1"),
        ((x, "2"), TypeError, "but got str"),
        ((x, x.to(torch.complex64)), TypeError, "cannot compute with ComplexFloat"),
        ((x, x[:2]), RuntimeError, "must match the size"),
        ((x, x.cpu()), RuntimeError, "same device"),
        ((x.cpu(), 2), RuntimeError, "needs an npu tensor"),
    ]:
        with pytest.raises(error, match=message):
            op(*operands)
