import pytest
import torch
from torch import linalg

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")
# More than a panel, and more than a block of reflections.
N = 35


@pytest.fixture(params=[torch.double, torch.cdouble], ids=["real", "complex"])
def matrices(request):
    return lambda *shape: torch.randn(shape, dtype=request.param)


def assert_close(actual, expected):
    torch.testing.assert_close(actual.cpu(), expected.cpu().expand_as(actual), rtol=0, atol=1e-11)


def assert_orthonormal_columns(q):
    q = q.cpu()
    assert_close(q.mH @ q, torch.eye(q.shape[-1], dtype=q.dtype))


@pytest.mark.parametrize(("upper", "left", "unit"), [(True, True, False), (True, False, True)])
def test_triangular_solve(matrices, upper, left, unit):
    def solve(a, b):
        return linalg.solve_triangular(a, b, upper=upper, left=left, unitriangular=unit)

    assert_parity(solve, matrices(N, N) / N + torch.eye(N), matrices(2, N, N))


def test_cholesky(matrices):
    def function(a, b):
        upper = linalg.cholesky(a, upper=True)
        return upper, torch.cholesky_solve(b, upper, True), torch.cholesky_inverse(upper.mH)

    a = matrices(2, N, N)
    assert_parity(function, a @ a.mH + torch.eye(N), matrices(2, N, 3))


@pytest.mark.parametrize("shape", [(N, 20), (20, N)])
def test_lu(matrices, shape):
    assert_parity(lambda a: (*linalg.lu_factor(a), *linalg.lu(a)), matrices(2, *shape))


@pytest.mark.parametrize("function", [linalg.inv, linalg.det, linalg.slogdet, linalg.matrix_exp])
def test_functions_of_a_matrix_and_their_gradients(matrices, function):
    assert_parity(function, matrices(2, 6, 6).requires_grad_())


def test_solve_broadcasts(matrices):
    assert_parity(linalg.solve, matrices(2, N, N).requires_grad_(), matrices(N).requires_grad_())


def test_reflections_match_lapack(matrices):
    def function(a, b):
        packed, tau = torch.geqrf(a)
        return packed, tau, torch.ormqr(packed, tau, b, transpose=True), *linalg.qr(a)

    assert_parity(function, matrices(2, N + 3, N), matrices(2, N + 3, 6))


# Jacobi's methods rotate single rows in the small matrix, and blocks in the large one.
@pytest.mark.parametrize(("n", "rank"), [(7, 7), (7, 2), (67, 67)])
def test_eigh_and_svd(matrices, n, rank):
    a = matrices(2, n, rank) @ matrices(2, rank, n + 2) / n
    hermitian = a @ a.mH
    values, vectors = (x.cpu() for x in linalg.eigh(hermitian.tril().npu()))
    assert_close(values, linalg.eigvalsh(hermitian))
    assert_close(vectors * values[:, None] @ vectors.mH, hermitian)
    assert_orthonormal_columns(vectors)

    u, s, vh = (x.cpu() for x in linalg.svd(a.npu()))
    assert_close(s, linalg.svdvals(a))
    assert_close(u * s[:, None] @ vh[:, :n], a)
    assert_orthonormal_columns(u)
    assert_orthonormal_columns(vh)


@pytest.mark.parametrize("driver", ["gels", "gelsd"])
@pytest.mark.parametrize("shape", [(9, 7), (7, 9)])
def test_least_squares(matrices, driver, shape):
    a, b = matrices(2, *shape), matrices(2, shape[0], 3)
    assert_parity(lambda a, b: tuple(linalg.lstsq(a, b, driver=driver)), a, b)


def test_ldl_with_pivots_of_both_sizes(matrices):
    def function(a, b):
        factors, pivots = linalg.ldl_factor(a, hermitian=True)
        assert (pivots.cpu() < 0).any() and (pivots.cpu() > 0).any()
        return factors, pivots, linalg.ldl_solve(factors, pivots, b, hermitian=True)

    a = matrices(2, 9, 9)
    assert_parity(function, a + a.mH, matrices(2, 9, 3))


@pytest.mark.parametrize("function", [linalg.inv, linalg.det, linalg.qr, linalg.svd, linalg.eigh])
@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0)])
def test_empty_matrices(function, shape):
    assert_parity(function, torch.zeros(shape, dtype=torch.double))


def test_info_names_the_failed_pivot():
    a = torch.diag_embed(torch.tensor([[1.0, 2, 3], [1, 0, 0]], dtype=torch.double)).npu()
    for function in (linalg.cholesky_ex, linalg.lu_factor_ex, linalg.inv_ex, linalg.ldl_factor_ex):
        assert function(a).info.tolist() == [0, 2]
    with pytest.raises(linalg.LinAlgError, match=r"Batch element 1.*minor of order 2"):
        linalg.cholesky(a)
    with pytest.raises(linalg.LinAlgError, match="singular"):
        linalg.solve(a, a)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: linalg.inv(a[:2]), "square matrices"),
        (lambda a: linalg.solve_triangular(a, a[:2], upper=True), "Incompatible shapes"),
        (lambda a: linalg.svd(a * torch.nan), "non-finite"),
        (lambda a: linalg.lu_solve(a, a[0].int() * 9, a), "smaller or equal"),
    ],
)
def test_bad_calls_get_the_cpus_error(function, message):
    with pytest.raises(RuntimeError, match=message):
        function(torch.ones(3, 3, device="npu"))


def test_cross_product(matrices):
    a, b = matrices(3, 4).requires_grad_(), matrices(3, 1).requires_grad_()
    assert_parity(lambda a, b: linalg.cross(a, b, dim=0), a, b)


@pytest.mark.parametrize("function", [linalg.svdvals, linalg.eigvalsh, linalg.matrix_exp])
@pytest.mark.fp64
def test_small_iterations_round_only_once(function):
    a = torch.randn(3, 8, 8)
    expected = function(a.double()).float()
    torch.testing.assert_close(function(a.npu()).cpu(), expected, rtol=2**-23, atol=0)
