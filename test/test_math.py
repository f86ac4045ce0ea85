"""The kernels' maths functions are accurate over the whole range, special values included."""

import math

import numpy as np
import pytest
import torch

import torch_accel

UNARY = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sigmoid"),
    *("sin", "cos", "tan", "asin", "acos", "atan"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
    *("erf", "erfc", "erfinv", "lgamma"),
)
# In units of the dtype's epsilon. The float64 reference has an error of its own.
TOLERANCE = {torch.float32: 4, torch.float64: 8}
# The floats nearest to multiples of pi / 2 in each range of the argument reduction.
HARD_ANGLES = (2.1999385e10, 1.528269e17, 7.729179e28, 4.386558e33)


@pytest.fixture(
    params=[torch.float32, pytest.param(torch.float64, marks=pytest.mark.fp64)],
    ids=["float32", "float64"],
)
def dtype(request):
    return request.param


def special_values(dtype):
    info = torch.finfo(dtype)
    denormal = info.tiny * info.eps
    edges = [0, denormal, info.tiny, 0.5, 1, 2, 3, 1 / info.eps + 1, info.max, math.inf, math.nan]
    x = torch.tensor(edges, dtype=dtype)
    x = torch.cat([x, x.nextafter(torch.zeros_like(x)), x.nextafter(2 * x)])
    return torch.cat([x, -x])


def sample(dtype, count):
    info = torch.finfo(dtype)
    lowest, highest = math.log(info.tiny * info.eps), math.log(info.max)

    def spaced(low, high):
        return torch.linspace(low, high, count, dtype=torch.float64)

    small = spaced(math.log(info.eps), 0).exp()
    parts = [spaced(lowest, highest).exp(), small, 1 - small, 1 + small, spaced(0, 11)]
    # Exponentials overflow and underflow here.
    parts += [spaced(highest - 2, highest + 2), spaced(highest, 2 - lowest)]
    x = torch.cat([*parts, torch.tensor(HARD_ANGLES)]).to(dtype)
    return torch.cat([x, -x, special_values(dtype)])


def on_device(name, *inputs):
    with torch_accel.fallback("error"):
        return getattr(torch, name)(*(x.to("npu") for x in inputs)).cpu()


def reference(name, *inputs):
    wide = [x.double() for x in inputs]
    # Torch's vectorised CPU kernels for these overflow or underflow early.
    if name in ("sinh", "cosh", "log1p", "fmod"):
        with np.errstate(all="ignore"):
            return torch.from_numpy(getattr(np, name)(*(x.numpy() for x in wide)))
    if name == "sigmoid":
        return torch.where(wide[0] < -40, wide[0].exp(), wide[0].sigmoid())
    return getattr(torch, name)(*wide)


def check(name, *inputs):
    dtype = inputs[0].dtype
    info = torch.finfo(dtype)
    actual, expected = on_device(name, *inputs), reference(name, *inputs).to(dtype)
    # Denormals have fewer digits, and so has lgamma near its negative roots.
    floor = torch.where(inputs[0] < 0, 4.0, 0.0) if name == "lgamma" else 0.0
    size = (expected.double().abs() + floor).clamp(min=info.tiny)
    allowed = 0 if name == "fmod" else TOLERANCE[dtype] * info.eps
    close = (actual.double() - expected.double()).abs() / size <= allowed
    good = (close | (actual == expected)) & (actual.signbit() == expected.signbit())
    good = torch.where(expected.isnan(), actual.isnan(), good)
    rows = torch.stack([*inputs, actual, expected], dim=1)[~good]
    assert good.all(), f"{len(rows)} wrong; (inputs, actual, expected): {rows[:5].tolist()}"


@pytest.mark.parametrize("name", UNARY)
def test_unary(name, dtype):
    check(name, sample(dtype, 2000))


@pytest.mark.parametrize("name", ["atan2", "pow", "hypot", "fmod"])
def test_binary(name, dtype):
    values = sample(dtype, 20)
    check(name, *torch.cartesian_prod(values, values).T.contiguous())


def test_exact_results(dtype):
    info = torch.finfo(dtype)
    exponents = range(round(math.log2(info.tiny * info.eps)), round(math.log2(info.max)))
    powers = [math.ldexp(1, n) for n in exponents]
    cases = [
        ("exp2", [exponents], powers),
        ("log2", [powers], exponents),
        ("log10", [[10**n for n in range(11)]], range(11)),
        ("pow", [[2, 10, -3, 81, 4], [10, 7, 5, 0.5, -2]], [1024, 1e7, -243, 9, 0.0625]),
        ("exp", [[0, -1e4, -math.inf]], [1, 0, 0]),
        ("cos", [[0]], [1]),
        ("cosh", [[0]], [1]),
        ("tanh", [[-30, 30]], [-1, 1]),
        ("erf", [[-30, 30]], [-1, 1]),
        ("sigmoid", [[-1e4, 0, 50]], [0, 0.5, 1]),
    ]
    for name, inputs, expected in cases:
        actual = on_device(name, *(torch.tensor(x, dtype=dtype) for x in inputs))
        assert actual.tolist() == list(expected), name
