"""NaN, infinities and signed zeros, in the operators that must take care over them."""

import cmath
from math import inf, nan

import pytest
import torch
import torch.nn.functional as F

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


def test_bessel_functions_at_the_ends_of_the_range():
    assert torch.special.bessel_j1(torch.tensor(-0.0, device="npu")).cpu().signbit()
    x = torch.tensor([1.7e308, -1.7e308], dtype=torch.double)
    assert_parity(torch.special.i1, x)
    assert_parity(torch.special.i1e, x, atol=0)


@pytest.mark.parametrize("name", ["asin", "acos", "asinh", "acosh", "atan", "atanh"])
def test_inverse_complex_functions_at_infinity(name):
    parts = (inf, -inf, 0.0, -0.0, -2.5)
    points = [complex(x, y) for x in parts for y in parts if inf in (abs(x), abs(y))]
    points += [3e38j, 3e38 + 0j]
    actual = getattr(torch, name)(torch.tensor(points, device="npu")).cpu()
    expected = torch.tensor([getattr(cmath, name)(z) for z in points])
    torch.testing.assert_close(torch.view_as_real(actual), torch.view_as_real(expected))


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (torch.exp, complex(-inf, nan), 0),
        (torch.tanh, complex(-inf, inf), -1),
        (torch.reciprocal, complex(1, inf), 0),
        (lambda z: 2**z, complex(-inf, 0), 0),
        (lambda z: 1**z, complex(nan, inf), 1),
        (lambda z: z**-2.5, complex(inf, 1), 0),
        (lambda z: torch.logaddexp(z, z), complex(inf, 0), inf),
    ],
)
def test_complex_limits(function, point, expected):
    assert function(torch.tensor([point], device="npu")).item() == expected


@pytest.mark.parametrize(("length", "real_bins"), [(6, [0, 3]), (5, [0])])
def test_a_real_signal_keeps_its_real_frequencies(length, real_bins):
    signal = torch.arange(length, dtype=torch.float)
    signal[2] = inf
    spectrum = torch.fft.rfft(signal.npu()).cpu()
    assert spectrum[real_bins].tolist() == [inf] * len(real_bins)
    assert not spectrum.isfinite().any()


def test_a_bag_has_nan_as_its_maximum_only_if_that_comes_first():
    weight = torch.tensor([[nan, 1], [2, nan], [-inf, 3], [nan, nan]], requires_grad=True)
    bags = torch.tensor([[0, 1, 2], [2, 0, 1], [3, 1, 0], [3, 2, 0]])
    assert_parity(F.embedding_bag, bags, weight, mode="max", padding_idx=3)


def test_losers_of_a_sparse_maximum_get_no_gradient():
    def fn(matrix, dense):
        sparse = matrix.to_sparse_csr().requires_grad_()
        product = torch.sparse.mm(sparse, dense.requires_grad_(), "amax")
        by_sparse, by_dense = torch.autograd.grad(product.sum(), (sparse, dense))
        return product.detach(), by_sparse.values(), by_dense

    assert_parity(fn, torch.tensor([[1.0, 2, 3]]), torch.tensor([[-inf, 1], [1, nan], [5, 2]]))


def test_a_nan_factor_has_the_product_of_the_others_as_its_gradient():
    data = torch.tensor([2, nan, 3, nan, nan, 0, nan, 0, 4], requires_grad=True)
    assert_parity(torch.segment_reduce, data, "prod", lengths=torch.tensor([3, 2, 2, 2]))


def test_a_count_of_differences_lets_nan_through():
    x = torch.tensor([[1, nan], [1, 2], [inf, 2.5]], requires_grad=True)
    assert_parity(lambda x: F.pdist(x, 0) * inf, x)


def test_an_infinite_class_weight_spares_classes_outside_the_margin():
    scores = torch.tensor([[3, 2.5, 0]], requires_grad=True)
    assert_parity(F.multi_margin_loss, scores, torch.tensor([0]), weight=torch.tensor([inf, 1, 1]))


def test_points_at_infinity_are_outside_a_volume():
    grid = torch.tensor([[inf, 0, 0], [0, -inf, 0], [0, 0, nan], [0.1, 0.2, 0.3]])
    volume = torch.randn(1, 1, 3, 3, 3, requires_grad=True)
    assert_parity(F.grid_sample, volume, grid.view(1, 1, 1, 4, 3), align_corners=False)


def test_nearest_sampling_gives_the_grid_no_gradient():
    image, grid = torch.full((1, 1, 3, 3), inf), torch.zeros(1, 2, 2, 2, requires_grad=True)
    assert_parity(F.grid_sample, image, grid, mode="nearest", align_corners=False)


def test_factorisations_never_read_the_other_triangle():
    def fn(matrix, right):
        solved = torch.linalg.solve_triangular(matrix, right, upper=False)
        return solved, torch.linalg.cholesky(matrix), torch.cholesky_solve(right, matrix)

    assert_parity(fn, torch.eye(3) + 0.5 + torch.full((3, 3), nan).triu(1), torch.randn(3, 2))
