import math

import pytest
import torch

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")

FUNCTIONS = (
    "abs angle sgn neg reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sigmoid sinc "
    "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh conj_physical"
)


def numbers(*shape):
    return torch.randn(shape, dtype=torch.cfloat)


@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_functions(name):
    assert_parity(getattr(torch, name), numbers(40) * 2)


@pytest.mark.parametrize("name", ["sqrt", "log", "asin", "acos", "acosh", "atanh"])
def test_the_sign_of_zero_picks_the_side_of_a_branch_cut(name):
    z = torch.complex(torch.tensor([-3.0, -3, 3, 3]), torch.tensor([0.0, -0.0, 0.0, -0.0]))
    assert_parity(getattr(torch, name), z)


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_extreme_sizes_keep_their_precision(size):
    z, w = numbers(40) * size, numbers(40) * size
    assert_parity(lambda z, w: (z.abs(), z / w, z.sqrt(), z.log1p()), z, w, rtol=1e-5, atol=0)


def test_arithmetic_with_real_tensors_and_numbers():
    def function(z, w, x):
        return (z * w.conj() - 2j) / (w + x), z.add(w, alpha=1 - 2j), z**w, z**2, x * 1j, z == w

    assert_parity(function, *(x.requires_grad_() for x in (numbers(9), numbers(9), torch.randn(9))))


def test_in_place_and_out_variants():
    def function(z, w):
        wide = z.new_empty(0, dtype=torch.cdouble)
        return z.mul_(z), torch.add(z, w, out=wide), torch.exp(w.real, out=torch.empty_like(w))

    assert_parity(function, numbers(9), numbers(9), rtol=1e-5)


def test_data_movement():
    def function(z, index):
        updated = z.clone()
        updated[index] += 1j
        return (
            torch.cat([z, z.real]).flip(0),
            z.tril().masked_fill(z.real > 0, 2 - 1j),
            torch.where(z.imag > 0, z.conj(), 3),
            updated.index_add(0, index, z[:2], alpha=2j),
        )

    assert_parity(function, numbers(4, 5).requires_grad_(), torch.tensor([3, 1]))


def test_reductions_and_scans():
    def function(z):
        return z.sum(), z.mean(1), z.prod(1), z.cumsum(1), z.cumprod(1), z.std(1), z.norm(), z.all()

    assert_parity(function, numbers(4, 5))


def test_products():
    def function(a, b, c):
        return torch.addmm(c, a.mH, b, beta=2j, alpha=-1), torch.vdot(a[0], b[0])

    assert_parity(function, *(numbers(5, 5).requires_grad_() for _ in range(3)))


def test_construction():
    def function(x, y):
        line = torch.linspace(1j, 2, 9, dtype=torch.cfloat, device=x.device)
        return torch.complex(x, y), torch.polar(x, y), x.angle(), line, (x.relu() * 1j).bool()

    assert_parity(function, torch.randn(9).requires_grad_(), torch.randn(9).requires_grad_())


def test_random_numbers_have_unit_variance():
    z = torch.randn(20000, dtype=torch.cfloat, device="npu").cpu()
    assert math.isclose(z.real.var(), 0.5, rel_tol=0.05)
    assert math.isclose(z.imag.var(), 0.5, rel_tol=0.05)


def test_autocast_leaves_the_parts_alone():
    a = numbers(5, 5)
    with torch.autocast("npu"):
        result = a.npu() @ a.npu()
    torch.testing.assert_close(result.cpu(), a @ a)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda z: z.real.clone().mul_(z), "can't be cast"),
        (lambda z: z[:1].clone().add_(z), "doesn't match the broadcast shape"),
        (lambda z: z @ z.real, "same dtype"),
        (lambda z: z < z, "not implemented for 'ComplexFloat'"),
        (lambda z: torch.div(z, z, rounding_mode="floor"), "not implemented for 'ComplexFloat'"),
    ],
)
def test_bad_calls_get_the_cpus_error(function, message):
    with pytest.raises(RuntimeError, match=message):
        function(numbers(3).npu())


def test_logcumsumexp_stays_on_the_cpus_branch():
    assert_parity(lambda z: z.logcumsumexp(0), numbers(20, 9) * 5)


def test_finite_results_survive_overflow_on_the_way():
    z = torch.tensor([-200, 200 + 1j, 1 + 1e-20j])
    assert_parity(lambda z: (z.sigmoid(), z.tanh(), z.atanh(), z / (z.real * math.inf + 1j)), z)
