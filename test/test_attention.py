import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attention

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


def heads(count, length, features=16, dtype=torch.float32):
    """Interleaved, as a projection leaves them."""
    return torch.randn(2, length, count, features, dtype=dtype).transpose(1, 2).requires_grad_()


def fused(query, *args, **options):
    """The device's fused kernels, or on the CPU the plain formula."""
    with sdpa_kernel(SDPBackend.OVERRIDEABLE if query.is_npu else SDPBackend.MATH):
        return attention(query, *args, **options)


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    "queries, keys", [(20, 20), (150, 150), (70, 150), (150, 70), (1, 33), (5, 1)]
)
def test_lengths(queries, keys, is_causal):
    assert_parity(fused, heads(3, queries), heads(3, keys), heads(3, keys), is_causal=is_causal)


def test_grouped_queries_with_narrower_values():
    inputs = heads(6, 100), heads(2, 100), heads(2, 100, features=8)
    assert_parity(fused, *inputs, is_causal=True, enable_gqa=True, scale=0.4)


@pytest.mark.parametrize("shape", [(20, 30), (2, 1, 20, 30), (2, 1, 1, 30)])
def test_boolean_mask_with_a_hidden_row(shape):
    mask = torch.rand(shape) > 0.3
    mask.view(-1, 30)[0] = False
    assert_parity(fused, heads(3, 20), heads(3, 30), heads(3, 30), mask)


def test_additive_mask_with_a_row_of_the_lowest_float():
    mask = torch.randn(20, 30)
    mask[4] = torch.finfo(torch.float32).min
    assert_parity(fused, heads(3, 20), heads(3, 30), heads(3, 30), mask)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_dtypes(dtype):
    assert_parity(fused, *(heads(3, 20, dtype=dtype) for _ in range(3)), is_causal=True)


def test_only_the_values_need_a_gradient():
    assert_parity(fused, heads(3, 20).detach(), heads(3, 20).detach(), heads(3, 20))


def test_merging_the_heads_is_a_view():
    x = heads(3, 20).npu()
    assert attention(x, x, x).transpose(1, 2).is_contiguous()


def test_math_path():
    with sdpa_kernel(SDPBackend.MATH):
        assert_parity(
            attention, heads(4, 20), heads(2, 20), heads(2, 20), is_causal=True, enable_gqa=True
        )


def test_learned_mask():
    mask = torch.randn(20, 20, requires_grad=True)
    assert_parity(attention, heads(3, 20), heads(3, 20), heads(3, 20), mask)


def test_dropout_drops_probabilities():
    query, identity = torch.zeros(1, 1, 64, 64).npu(), torch.eye(64).expand(1, 1, 64, 64).npu()
    probabilities = attention(query, query, identity, dropout_p=0.5).cpu()
    assert probabilities.unique().tolist() == [0, 2 / 64]


def test_rejects_a_mask_of_the_wrong_shape():
    x = heads(3, 20).npu()
    with pytest.raises(RuntimeError, match="must match the size"):
        attention(x, x, x, torch.zeros(20, 21, device="npu"))


@pytest.mark.parametrize("queries", [2, 70])
def test_mask_that_hides_whole_blocks_of_keys(queries):
    mask = torch.zeros(queries, 600)
    mask[:, :300] = mask[:, 380:500] = -torch.inf
    assert_parity(fused, heads(2, queries, 40), heads(2, 600, 40), heads(2, 600, 40), mask)


def test_a_single_head_with_strided_features():
    inputs = (torch.randn(1, 1, 16, 50).mT.requires_grad_() for _ in range(3))
    assert_parity(fused, *inputs, is_causal=True)


@pytest.mark.parametrize("keys", [6, 200])
def test_half_precision_gradients_do_not_magnify_the_outputs_rounding(keys):
    inputs = [(heads(3, length) * 3).bfloat16().detach() for length in (20, keys, keys)]
    grad = heads(3, 20).bfloat16().detach()

    def gradients(*how):
        leaves = [tensor.to(*how).requires_grad_() for tensor in inputs]
        return torch.autograd.grad(fused(*leaves), leaves, grad.to(*how))

    for actual, exact in zip(gradients("npu"), gradients(torch.double), strict=True):
        torch.testing.assert_close(actual.cpu().double(), exact, rtol=2**-8, atol=1e-3)
