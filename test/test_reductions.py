import math

import pytest
import torch

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


# Rows and columns, with tails, in one part and in several.
@pytest.mark.parametrize(
    "shape, dims",
    [
        ((5, 131), 1),
        ((40, 3), 1),
        ((7, 1100), 0),
        ((5000, 19), 0),
        ((2, 100_003), 1),
        ((300, 700), None),
        ((6, 5, 77), (0, 2)),
        ((6, 5, 77), 1),
        ((4, 1), 1),
        ((), 0),
        ((0, 3), 0),
        ((0, 3), 1),
    ],
)
def test_sum_adds_each_element_once(shape, dims):
    x = torch.randint(-1000, 1000, shape)
    assert_parity(lambda x: (x.sum(dims), x.sum(dims, keepdim=True)), x)


@pytest.mark.parametrize(
    "view",
    [lambda x: x.permute(2, 0, 1), lambda x: x[1:, ::2, 3::3], lambda x: x[:, :1].expand(6, 9, 40)],
    ids=["permuted", "sliced", "expanded"],
)
def test_strided_input(view):
    x = view(torch.randn(6, 9, 40))
    assert_parity(lambda x: (x.sum(1), x.mean((0, 2)), x.argmax()), x)


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.float16, torch.float64])
def test_dtypes(dtype):
    x = (torch.rand(4, 3000) * 3).floor().to(dtype)
    assert_parity(lambda x: (x.sum(1), x.amax(1), x.all(1), x[:, :5].prod(1)), x)


def test_dtype_argument_converts_before_reducing():
    x = torch.rand(4, 300) * 3
    assert_parity(lambda x: (x.sum(1, dtype=torch.int8), x.mean(dtype=torch.float64)), x)


def test_out_may_be_strided():
    assert_parity(lambda x, out: torch.sum(x, 1, out=out), torch.randn(5, 40), torch.zeros(10)[::2])


def test_long_sum_stays_accurate():
    total = torch.full((10_000_000,), 0.1, device="npu").sum().item()
    assert total == pytest.approx(1e6, rel=1e-5)


def test_column_sums_stay_accurate():
    totals = torch.full((1000, 20), 0.1, device="npu").sum(0)
    assert totals.tolist() == pytest.approx([100] * 20, rel=2e-6)


@pytest.mark.parametrize("dim", [0, 1])
def test_extremes_pick_the_first_tie_or_nan(dim):
    x = torch.randint(0, 3, (90, 200)).float()
    x[3, 150] = x[3, 170] = x[70, 150] = math.nan
    x[5] = -math.inf
    assert_parity(lambda x: (*x.max(dim), x.argmin(dim), *x.aminmax(dim=dim), x.max()), x)


def test_argmax_of_a_row_in_several_parts():
    x = torch.zeros(200_000)
    x[[150_000, 190_000]] = 1
    assert x.npu().argmax().item() == 150_000


def test_empty_rows_give_identities():
    def reduce(x):
        return x.prod(1), x.mean(1), x.all(1), x.any(1), x.norm(dim=1), x.count_nonzero(1)

    assert_parity(reduce, torch.empty(3, 0))


def test_all_and_any_take_an_empty_list_literally():
    assert_parity(lambda x: (x.all(dim=()), x.any(dim=(0, 1))), torch.rand(3, 4) > 0.5)


def test_nansum_and_count_nonzero():
    x = torch.tensor([[1.0, math.nan, 0.0], [math.nan, -0.0, 2.0]])
    assert_parity(lambda x: (x.nansum(1), x.nansum(), x.count_nonzero(0)), x)


@pytest.mark.parametrize("dim", [0, 1, None])
def test_variance_survives_a_large_mean(dim):
    x = torch.randn(300, 400) + 1e5
    actual = torch.var_mean(x.npu(), dim)
    expected = torch.var_mean(x.double(), dim)
    torch.testing.assert_close([t.cpu() for t in actual], [t.float() for t in expected])


def test_variance_of_a_constant_is_zero():
    assert torch.full((1000,), 0.1, device="npu").std().item() == 0


def test_variance_without_freedom_warns():
    with pytest.warns(UserWarning, match="degrees of freedom"):
        assert math.isnan(torch.ones(1, device="npu").var().item())


@pytest.mark.parametrize("p", [0, 1, 2, 3.5, -2, math.inf, -math.inf])
def test_vector_norm(p):
    assert_parity(lambda x: torch.linalg.vector_norm(x, p, dim=1), torch.randn(5, 70))


def test_equal():
    x = torch.arange(100.0).npu()
    assert torch.equal(x, torch.arange(100).npu())
    assert not torch.equal(x, torch.arange(100.0).clamp(max=98).npu())
    assert not torch.equal(x, x[:50])
    nan = torch.tensor([math.nan]).npu()
    assert not torch.equal(nan, nan)


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda x: x.sum(2), IndexError, "Dimension out of range"),
        (lambda x: x.var((0, 0)), RuntimeError, "appears multiple times"),
        (lambda x: x[:0].max(), RuntimeError, "Expected reduction dim"),
        (lambda x: x[:0].argmax(0), IndexError, "non-zero size"),
        (lambda x: x.long().std(), RuntimeError, "only support floating point"),
        (lambda x: torch.equal(x, x.cpu()), RuntimeError, "same device"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(2, 3, device="npu"))


@pytest.mark.parametrize("scale", [1e-25, 1e20])
def test_a_deviation_whose_square_does_not_fit(scale):
    device = torch.npu.get_device_properties()
    if not (device.kind == "cpu" and device.has_fp64):
        pytest.skip("without fast float64, std overflows as it does on CUDA")
    x = torch.randn(4, 50, dtype=torch.double) * scale
    assert_parity(lambda x: x.std(1), x.float(), rtol=1e-5, atol=0)
