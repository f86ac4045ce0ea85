import pytest
import torch
from torch import nn

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


def randomized(module):
    for tensor in module.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5)
    return module


def sample(*shape, **conversion):
    return (torch.randn(shape) * 2 + 1).to(**conversion).requires_grad_()


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_batch_norm(training, memory_format):
    module = randomized(nn.BatchNorm2d(6)).train(training)
    x = sample(4, 6, 5, 7, memory_format=memory_format)
    assert_parity(module, x)
    assert module.npu()(x.npu()).stride() == x.stride()


@pytest.mark.parametrize("shape", [(3000, 6), (70, 6, 1000)])
def test_batch_norm_over_several_parts(shape):
    assert_parity(randomized(nn.BatchNorm1d(6)), sample(*shape))


def test_batch_norm_without_parameters():
    assert_parity(nn.BatchNorm1d(6, affine=False, track_running_stats=False), sample(9, 6))


def test_instance_norm():
    assert_parity(randomized(nn.InstanceNorm1d(6, affine=True)), sample(3, 6, 20))


@pytest.mark.parametrize(
    "module",
    [
        nn.LayerNorm(70),
        nn.LayerNorm((5, 70), bias=False),
        nn.LayerNorm(70, elementwise_affine=False),
        nn.RMSNorm(70),
        nn.RMSNorm((3, 5, 70), eps=0.1),
    ],
    ids=str,
)
def test_layer_and_rms_norm(module):
    assert_parity(randomized(module), sample(3, 5, 70))


def test_layer_norm_of_a_transposed_input():
    assert_parity(randomized(nn.LayerNorm(70)), torch.randn(70, 9).t().requires_grad_())


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_group_norm(memory_format):
    assert_parity(randomized(nn.GroupNorm(3, 12)), sample(2, 12, 5, 7, memory_format=memory_format))


NORMS = {
    "batch": lambda: nn.BatchNorm1d(40),
    "layer": lambda: nn.LayerNorm(40),
    "group": lambda: nn.GroupNorm(4, 40),
}


@pytest.mark.parametrize("kind", NORMS)
def test_float32_parameters_with_a_bfloat16_input(kind):
    x = sample(4, 40, 40, dtype=torch.bfloat16)
    assert_parity(randomized(NORMS[kind]()), x, rtol=3e-2)


@pytest.mark.parametrize("kind", NORMS)
def test_statistics_survive_a_large_mean(kind):
    x = torch.randn(4, 40, 40) + 1e4
    actual, expected = NORMS[kind]().npu()(x.npu()), NORMS[kind]().double()(x.double())
    # Floats near 1e4 are 1e-3 apart, which limits the mean.
    torch.testing.assert_close(actual.cpu(), expected.float(), rtol=0, atol=4e-3)


@pytest.mark.parametrize("kind", NORMS)
def test_rejects_wider_parameters(kind):
    with pytest.raises(RuntimeError, match="mixed dtype"):
        NORMS[kind]().double().npu()(torch.ones(2, 40, 40, device="npu"))


def test_rejects_statistics_of_the_wrong_size():
    x, short = torch.ones(2, 4, device="npu"), torch.ones(3, device="npu")
    with pytest.raises(RuntimeError, match="should contain 4 elements not 3"):
        torch.native_batch_norm(x, None, None, short, short, True, 0.1, 1e-5)
