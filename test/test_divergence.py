"""`find_divergence` points at each kind of planted fault, and at nothing else."""

import copy

import pytest
import torch
from torch import nn

from torch_accel.testing import find_divergence

pytestmark = pytest.mark.usefixtures("no_fallback")


@torch.library.custom_op("planted::wrong_kernel", mutates_args=())
def planted_operator(x: torch.Tensor) -> torch.Tensor:
    return x * (1.01 if x.is_npu else 1.0)


planted_operator.register_autograd(lambda ctx, grad: grad)


def wrong_kernel(x):
    return planted_operator(x)


def with_backward(backward):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            return backward(grad)

    return Function.apply


def wrong_branch(x):
    return x * 1.01 if x.is_npu else x


def wrong_scalar(x):
    return x.tanh() + (0.01 if x.is_npu else 0.0)


class Apply(nn.Module):
    def __init__(self, fn):
        super().__init__()
        self.fn = fn

    def forward(self, x):
        return self.fn(x)


def model_with(first, second=torch.tanh):
    block = nn.Sequential(nn.Linear(8, 8), Apply(first), nn.ReLU(inplace=True))
    return nn.Sequential(nn.Linear(8, 8), block, Apply(second), nn.Linear(8, 8))


@pytest.mark.parametrize(
    ("fn", "phase", "operator"),
    [
        (wrong_kernel, "forward", "planted.wrong_kernel.default"),
        (wrong_branch, "forward", "aten.mul.Tensor"),
        (wrong_scalar, "forward", "aten.add.Tensor"),
        (with_backward(wrong_kernel), "backward", "planted.wrong_kernel.default"),
        (with_backward(wrong_branch), "backward", "aten.mul.Tensor"),
    ],
)
def test_names_the_first_faulty_module_and_operator(fn, phase, operator):
    x = torch.randn(4, 8)
    found = find_divergence(model_with(fn), x)
    assert (found.module, found.phase, found.operator) == ("1.1", phase, operator)
    for part in ("module 1.1 (Apply)", phase, operator, "elements differ", "the CPU is nearer"):
        assert part in str(found)
    # The backward pass meets the later module first.
    assert find_divergence(model_with(fn, fn), x).module == ("1.1" if phase == "forward" else "2")


def test_a_fault_outside_any_submodule_belongs_to_the_model():
    found = find_divergence(wrong_kernel, torch.randn(4, 8))
    assert found
    assert found.module == ""
    assert "the model itself" in str(found)


def test_sees_past_dropout():
    model = nn.Sequential(nn.Dropout(), Apply(torch.tanh))
    assert not find_divergence(model, torch.randn(4, 8))
    model[1].fn = wrong_branch
    assert find_divergence(model, torch.randn(4, 8)).module == "1"


def test_tolerances_can_be_set():
    assert not find_divergence(Apply(wrong_kernel), torch.randn(4, 8), rtol=0.1)
    with pytest.raises(ValueError, match="atol"):
        find_divergence(torch.neg, torch.ones(1), atol=-1)


@pytest.mark.parametrize("training", [True, False])
def test_passes_a_sound_model_and_leaves_it_alone(training):
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.Flatten(2),
        nn.TransformerEncoderLayer(16, 2, 16, dropout=0, batch_first=True),
        nn.LSTM(16, 4),
    ).train(training)
    state = copy.deepcopy(model.state_dict())
    found = find_divergence(model, torch.randn(2, 3, 6, 6))
    assert not found, str(found)
    assert str(found).startswith("No divergence")
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())
