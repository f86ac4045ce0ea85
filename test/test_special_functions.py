import math

import pytest
import torch
from torch import special

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")

EDGES = torch.tensor([0.0, math.nan], dtype=torch.float64)
POSITIVE = torch.cat([torch.logspace(-20, 2.5, 400, dtype=torch.float64), EDGES])
SIGNED = torch.cat([POSITIVE, -POSITIVE])


def assert_each_close(function, *inputs, rtol=1e-9, atol=0.0):
    actual = function(*(x.npu() if torch.is_tensor(x) else x for x in inputs)).cpu()
    torch.testing.assert_close(actual, function(*inputs), rtol=rtol, atol=atol, equal_nan=True)


@pytest.mark.parametrize(
    "name",
    [
        "digamma",
        "erfcx",
        "log_ndtr",
        "i0",
        "i0e",
        "i1",
        "i1e",
        "modified_bessel_k0",
        "scaled_modified_bessel_k1",
    ],
)
def test_relative_accuracy(name):
    assert_each_close(getattr(special, name), SIGNED, atol=1e-300)


@pytest.mark.parametrize("name", ["bessel_j0", "bessel_j1", "bessel_y0", "bessel_y1", "airy_ai"])
def test_oscillating_functions(name):
    # The CPU's Bessel functions are good to only six digits between 5 and 25.
    assert_each_close(getattr(special, name), SIGNED, atol=1e-6)


@pytest.mark.fp64
def test_bessel_functions_have_their_wronskian():
    x = torch.linspace(0.1, 40, 500, dtype=torch.float64, device="npu")
    wronskian = special.bessel_j1(x) * special.bessel_y0(x)
    wronskian -= special.bessel_j0(x) * special.bessel_y1(x)
    assert (wronskian * x * math.pi / 2 - 1).abs().max().item() < 1e-10


def test_ndtri():
    tail = torch.logspace(-300, 0, 400, dtype=torch.float64)
    assert_each_close(special.ndtri, torch.cat([tail, 1 - tail, -tail, EDGES]))


def test_zeta_and_polygamma():
    q = torch.linspace(-7.3, 40, 101, dtype=torch.float64)
    assert_each_close(special.zeta, q.new_tensor([0.5, 1, 1.01, 2, 3, 7.5, 60])[:, None], q)
    assert_each_close(torch.polygamma, 3, q)


@pytest.mark.parametrize("function", [torch.igamma, torch.igammac])
def test_incomplete_gamma(function):
    values = torch.cat([torch.logspace(-3, 7, 41, dtype=torch.float64), EDGES])
    assert_each_close(function, values[:, None], values * 1.001, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize(
    "name",
    [
        "chebyshev_polynomial_u",
        "shifted_chebyshev_polynomial_w",
        "hermite_polynomial_h",
        "laguerre_polynomial_l",
        "legendre_polynomial_p",
    ],
)
def test_polynomials(name):
    x, degree = torch.arange(-12, 13, dtype=torch.float64) / 8, torch.arange(-1, 14)[:, None]
    assert_each_close(getattr(special, name), x, degree, atol=1e-10)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_bits_of_floats(dtype):
    info = torch.finfo(dtype)
    x = torch.tensor(
        [0, info.tiny / 8, info.tiny, 1, 3.5, info.max, math.inf, math.nan], dtype=dtype
    )
    x = torch.cat([x, -x])
    assert_each_close(torch.nextafter, x[:, None], x, rtol=0)
    assert_parity(torch.frexp, x, rtol=0, atol=0)
