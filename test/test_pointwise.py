"""The rows of the pointwise table, against the CPU."""

import itertools
import math

import pytest
import torch
from torch.nn import functional as F

import torch_accel
from codegen.pointwise_table import ROWS
from torch_accel.testing import assert_parity

aten = torch.ops.aten
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, -3.0, 1e-20, 30.0, math.inf, -math.inf, math.nan]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
# Special functions have tests of their own, because the CPU's are wrong in places: its Airy
# function by 3e-6, and its polynomials at NaN.
NAMES = sorted(
    {name for row in ROWS if "rare_" not in row.expression for name in row.operators.split()}
)
# The CPU's kernel needs a buffer from its forward pass, so the gradient test covers this one.
NAMES.remove("log_sigmoid_backward")
ARGUMENTS = {
    "rounding_mode": ["trunc", "floor", None],
    "approximate": ["none", "tanh"],
    "decimals": [1, -1],
    "eps": [None, 0.25],
    "is_result": [False, True],
    "self_is_result": [False],
    "exponent": [2, 3, 0.5, -0.5, -1, -2, 1.5],
    "alpha": [1, 2],
    "min_val": [1],
    "min": [1],
}
# Here PyTorch's own vectorised and scalar loops disagree on NaN.
NAN_IS_UNSPECIFIED = {
    "elu_backward",
    "hardshrink_backward",
    "hardswish_backward",
    "hardtanh_backward",
    "logit_backward",
    "softshrink_backward",
    "gelu",
}


@pytest.fixture(autouse=True)
def fused_and_on_device():
    with torch_accel.fallback("error"), torch_accel.fusion("always"):
        yield


def calls(name, tensors):
    """The operator, with each combination of its other arguments."""
    packet, _, overload = name.partition(".")
    op = getattr(getattr(aten, packet), overload or "default")
    supply = itertools.cycle(tensors)
    choices = {
        argument.name: [next(supply)]
        if "Tensor" in str(argument.type)
        else ARGUMENTS.get(argument.name, [2])
        for argument in op._schema.arguments
    }
    return [(op, dict(zip(choices, c, strict=True))) for c in itertools.product(*choices.values())]


def check_operators(names, tensors):
    # Operators on the same inputs share a kernel, which keeps this test short.
    on_device = [tensor.npu() for tensor in tensors]
    actual = [
        (name, arguments, op(**arguments))
        for name in names
        for op, arguments in calls(name, on_device)
    ]
    expected = [op(**arguments) for name in names for op, arguments in calls(name, tensors)]
    for (name, arguments, got), wanted in zip(actual, expected, strict=True):
        options = {k: v for k, v in arguments.items() if not torch.is_tensor(v)}
        torch.testing.assert_close(
            got.cpu(), wanted, equal_nan=True, msg=lambda m, n=name, o=options: f"{n} {o}: {m}"
        )


def supported(tensors):
    names = []
    for name in NAMES:
        try:
            for op, arguments in calls(name, tensors):
                op(**arguments)
        except RuntimeError:
            continue
        names.append(name)
    return names


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_floats(dtype):
    torch.manual_seed(0)
    tensors = [2 * torch.randn(131, dtype=dtype) for _ in range(3)]
    names = supported(tensors)
    assert len(names) > 100
    check_operators(names, tensors)


def test_special_values():
    tensors = list(torch.cartesian_prod(*[torch.tensor(SPECIAL)] * 3).T.contiguous())
    check_operators([n for n in supported(tensors) if n not in NAN_IS_UNSPECIFIED], tensors)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int32, torch.int64], ids=str)
def test_integers(dtype):
    torch.manual_seed(0)
    magnitudes = torch.randint(1, 9, (3, 131))
    signs = torch.randint(2, (3, 131)) * 2 - 1
    values = signs > 0 if dtype == torch.bool else magnitudes * (signs if dtype.is_signed else 1)
    tensors = list(values.to(dtype))
    names = supported(tensors)
    assert len(names) > 50
    check_operators(names, tensors)


@pytest.mark.parametrize("dtype", [torch.bool, *INTEGERS, *FLOATS], ids=str)
def test_promotion_with_tensors_and_numbers(dtype):
    def fn(x, y):
        return x + y, x * 3, x * 0.1, x / 7, x == 3, x < 2.5, x + torch.tensor(2), x.long() << 2

    x = torch.arange(40, 110).to(dtype)
    assert_parity(fn, x, torch.arange(70).to(torch.int16))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_activation_gradients(dtype):
    def fn(x):
        return F.gelu(x), F.silu(x), F.relu(x), F.logsigmoid(x), torch.tanh(x)

    torch.manual_seed(0)
    for index in range(5):
        assert_parity(lambda x, i=index: fn(x)[i], torch.randn(67).to(dtype).requires_grad_())


def test_layouts():
    def fn(x, y):
        out = torch.zeros(9, 14, device=x.device)
        torch.add(x.T[1:, ::2], y[:7], out=out[:, ::2])
        return out, x[:, :1] * y[:10], x[:0].exp(), x[3, 4] - y, x.T + 1

    assert_parity(fn, torch.randn(13, 10), torch.randn(12))


def test_selection():
    def fn(x, y, weight):
        mask = x > 0
        filled = x.masked_fill(mask, -2.0) + x.masked_fill(mask[0], y[0].detach())
        return torch.where(mask, x, y), torch.where(mask, 1.0, x), filled, F.prelu(x, weight), 2**x

    assert_parity(fn, *(torch.randn(s, requires_grad=True) for s in ((5, 7), (7,), (7,))))


def test_errors_come_from_the_call():
    x = torch.ones(4, device="npu")
    with pytest.raises(RuntimeError, match="must match the size"):
        x + torch.ones(5, device="npu")
    with pytest.raises(RuntimeError, match="can't be cast"):
        x.long().mul_(0.5)
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(4)
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].add_(x[:-1])
    with pytest.raises(RuntimeError, match="not implemented for 'Float'"):
        x & x
    assert x.tolist() == [1, 1, 1, 1]


def test_integer_division_by_zero_is_reported():
    x = torch.tensor([4, 0], device="npu")
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        (x // x).cpu()
    assert (x // 2).tolist() == [2, 0]
