import pytest
import torch
import torch.nn.functional as F

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")

each_reduction = pytest.mark.parametrize("reduction", ["none", "mean", "sum"])


@each_reduction
@pytest.mark.parametrize("loss", [F.mse_loss, F.smooth_l1_loss, F.huber_loss])
def test_regression_losses(loss, reduction):
    x, target = (torch.randn(9, 11, requires_grad=True) for _ in range(2))
    assert_parity(loss, x, target, reduction=reduction)


@each_reduction
def test_binary_cross_entropy(reduction):
    x = torch.rand(9, 11, requires_grad=True)
    assert_parity(F.binary_cross_entropy, x, torch.rand(9, 11), torch.rand(11), reduction=reduction)


def test_binary_cross_entropy_clamps_its_logarithms():
    assert_parity(F.binary_cross_entropy, torch.tensor([0.0, 1.0]), torch.tensor([1.0, 0.0]))


@each_reduction
@pytest.mark.parametrize("shape", [(5,), (40, 5), (3, 5, 4, 6)])
def test_nll_loss(shape, reduction):
    x = torch.randn(shape, requires_grad=True)
    target = torch.randint(5, shape[:1] + shape[2:]) if x.dim() > 1 else torch.tensor(1)
    assert_parity(F.nll_loss, x, target, torch.rand(5), ignore_index=2, reduction=reduction)


@pytest.mark.parametrize("batch", [0, 1, 100_000])
def test_mean_of_few_and_many(batch):
    x = torch.rand(batch, 3, requires_grad=True)
    assert_parity(F.nll_loss, x, torch.randint(3, (batch,)))
    assert_parity(F.mse_loss, x, torch.rand(batch, 3))


def test_ignoring_everything_gives_nan_and_no_gradient():
    assert_parity(F.nll_loss, torch.randn(4, 3, requires_grad=True), torch.full((4,), -100))


def test_bad_values():
    x = torch.full((2, 3), 2.0, device="npu")
    with pytest.raises(IndexError, match="target: index 3 is out of bounds for size 3"):
        F.nll_loss(x, torch.tensor([0, 3]).npu()).item()
    with pytest.raises(RuntimeError, match="between 0 and 1"):
        F.binary_cross_entropy(x, torch.zeros_like(x)).item()


@pytest.mark.skipif(not hasattr(F, "linear_cross_entropy"), reason="this torch lacks it")
def test_chunked_linear_cross_entropy_accumulates_in_float32():
    def loss(x, weight, target):
        options = torch.nn.LinearCrossEntropyOptions(batch_chunk_size=2)
        return F.linear_cross_entropy(x, weight, target, options=options)

    x, weight = (torch.randn(rows, 8).bfloat16().requires_grad_() for rows in (400, 5))
    assert_parity(loss, x, weight, torch.randint(5, (400,)), rtol=2**-7, atol=1e-5)
