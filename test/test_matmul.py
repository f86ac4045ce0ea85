import pytest
import torch

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


def leaf(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


LAYOUTS = {
    "rows": lambda m, n: torch.randn(m, n),
    "columns": lambda m, n: torch.randn(n, m).t(),
    "spaced": lambda m, n: torch.randn(2 * m + 1, 3 * n + 2)[1::2, 2::3],
    "broadcast": lambda m, n: torch.randn(1, n).expand(m, n),
}


@pytest.mark.parametrize("left", LAYOUTS)
@pytest.mark.parametrize("right", LAYOUTS)
def test_mm_reads_any_layout(left, right):
    assert_parity(torch.mm, LAYOUTS[left](77, 301), LAYOUTS[right](301, 203))


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (401, 530, 399),
        (96, 64, 128),
        (7, 600, 300),
        (300, 2, 9),
        (1, 70, 90),
        (90, 70, 3),
        (5, 5, 5),
    ],
)
def test_mm_and_its_gradients_at_the_edges_of_tiles(m, k, n):
    assert_parity(torch.mm, leaf(m, k), leaf(k, n))


@pytest.mark.parametrize(("m", "k", "n"), [(0, 8, 9), (8, 0, 9), (8, 9, 0)])
def test_empty_products(m, k, n):
    assert_parity(torch.mm, leaf(m, k), leaf(k, n))
    assert_parity(torch.addmm, torch.randn(n), torch.randn(m, k), torch.randn(k, n), beta=2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_linear_in_other_float_types(dtype):
    layer = torch.nn.Linear(70, 40, dtype=dtype)
    assert_parity(layer, leaf(33, 70, dtype=dtype))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("side", [1, 8])
def test_narrow_floats_accumulate_in_float(dtype, side):
    ones = torch.ones(side, 4096, dtype=dtype, device="npu")
    assert (ones @ ones.t()).cpu().eq(4096).all()


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.int64])
def test_integer_products_wrap(dtype):
    added, a, b = (torch.randint(2**40, s).to(dtype) for s in [(11,), (9, 20), (20, 11)])
    assert_parity(torch.addmm, added, a, b, alpha=3, beta=2)


@pytest.mark.parametrize("shape", [(), (50,), (30, 1), (30, 50)])
def test_addmm_broadcasts_and_scales(shape):
    assert_parity(torch.addmm, leaf(*shape), leaf(30, 20), leaf(20, 50), beta=0.5, alpha=-2)


@pytest.mark.parametrize("rows", [2, 30])
def test_zero_beta_ignores_nan(rows):
    nan = torch.full((rows, 50), torch.nan)
    assert_parity(torch.addmm, nan, torch.randn(rows, 20), torch.randn(20, 50), beta=0)


@pytest.mark.parametrize("layout", ["rows", "columns", "spaced"])
def test_addmm_in_place(layout):
    assert_parity(
        torch.Tensor.addmm_, LAYOUTS[layout](70, 50), torch.randn(70, 20), torch.randn(20, 50)
    )


@pytest.mark.parametrize("use_gelu", [False, True])
def test_addmm_activation(use_gelu):
    operands = torch.randn(50), torch.randn(30, 20), torch.randn(20, 50)
    assert_parity(torch._addmm_activation, *operands, use_gelu=use_gelu)


def test_batched_products():
    a, b = leaf(3, 21, 17), leaf(3, 17, 35)
    assert_parity(torch.bmm, a, b)
    assert_parity(torch.baddbmm, leaf(3, 1, 35), a, b, beta=2)
    assert_parity(torch.addbmm, leaf(21, 35), a, b, alpha=2)
    assert_parity(lambda a, b: torch.bmm(a, b[:1].expand(3, -1, -1)), a, b)


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_vector_products(layout):
    matrix = LAYOUTS[layout](40, 70).requires_grad_()
    assert_parity(torch.mv, matrix, leaf(70))
    assert_parity(torch.addmv, leaf(1), matrix, leaf(70), beta=3, alpha=2)
    assert_parity(torch.addr, matrix, leaf(40), leaf(70), beta=3)
    assert_parity(lambda m: (m[0].dot(m[1]), m[:, 0].vdot(m[:, 1])), matrix)


def test_bad_operands_are_refused():
    a = torch.ones(8, 8, device="npu")
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        a @ a[:3]
    with pytest.raises(RuntimeError, match="same dtype"):
        a @ a.half()
    with pytest.raises(RuntimeError, match="same device"):
        a @ a.cpu()
    with pytest.raises(RuntimeError, match="not implemented for 'Bool'"):
        a.bool() @ a.bool()
    with pytest.raises(RuntimeError, match=r"does not broadcast|must match"):
        torch.addmm(a[:3], a, a)
    with pytest.raises(RuntimeError, match="inconsistent tensor size"):
        a[0].dot(a[0, :3])
    with pytest.raises(RuntimeError, match="same number of batches"):
        torch.addbmm(a, a.expand(2, 8, 8), a.expand(3, 8, 8))
