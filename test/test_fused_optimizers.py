import math

import pytest
import torch
from torch.optim import SGD, Adam, AdamW

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


def tensors():
    return [torch.randn(5, 70), torch.randn(()), torch.empty(0)]


def train(parameters, batches, optimizer_class, options, overflows=None):
    optimizer = optimizer_class(parameters, fused=True, **options)
    device = parameters[0].device
    for index, grads in enumerate(batches):
        for parameter, grad in zip(parameters, grads, strict=True):
            parameter.grad = grad
        if overflows:
            optimizer.grad_scale = torch.tensor(4.0, device=device)
            optimizer.found_inf = torch.tensor(overflows[index], device=device)
        optimizer.step()
    return [list(state.values()) for state in optimizer.state.values()]


@pytest.mark.parametrize(
    "optimizer_class, options",
    [
        (Adam, {"lr": 0.1}),
        (
            Adam,
            {
                "lr": 0.1,
                "weight_decay": 0.3,
                "amsgrad": True,
                "maximize": True,
                "betas": (0.0, 0.5),
            },
        ),
        (AdamW, {"lr": 0.1, "weight_decay": 0.3}),
        (SGD, {"lr": 0.1}),
        (SGD, {"lr": 0.1, "momentum": 0.9, "dampening": 0.2, "weight_decay": 0.3}),
        (SGD, {"lr": 0.1, "momentum": 0.9, "nesterov": True, "maximize": True}),
    ],
)
def test_steps(optimizer_class, options):
    assert_parity(
        train, tensors(), [tensors() for _ in range(3)], optimizer_class, options, rtol=1e-5
    )


@pytest.mark.parametrize("optimizer_class, options", [(AdamW, {}), (SGD, {"momentum": 0.9})])
def test_tensor_lr_with_scaled_gradients_and_an_overflow(optimizer_class, options):
    batches = [tensors() for _ in range(3)]
    batches[1][0][2, 3] = math.inf
    options = {"lr": torch.tensor(0.1), **options}
    assert_parity(train, tensors(), batches, optimizer_class, options, [0.0, 1.0, 0.0])


def test_a_bad_list_changes_nothing():
    parameters = [torch.ones(3, device="npu"), torch.ones(3, device="npu")]
    grads = [torch.ones(3, device="npu"), torch.ones(4, device="npu")]
    numbers = {"weight_decay": 0, "momentum": 0, "lr": 1.0, "dampening": 0}
    flags = {"nesterov": False, "maximize": False, "is_first_step": False}
    with pytest.raises(RuntimeError, match="has a gradient or state of"):
        torch._fused_sgd_(parameters, grads, [], **numbers, **flags)
    assert parameters[0].tolist() == [1, 1, 1]


@pytest.mark.parametrize("value", [1.0, math.inf, math.nan])
@pytest.mark.parametrize("found_before", [0.0, 1.0])
def test_unscale(value, found_before):
    grads = [torch.randn(100_000), *tensors()]
    grads[0][90_000] = value
    unscale = torch._amp_foreach_non_finite_check_and_unscale_
    assert_parity(unscale, grads, torch.tensor([found_before]), torch.tensor(0.25))


@pytest.mark.parametrize(
    "scale, streak, found_inf", [(8.0, 0, 0.0), (8.0, 2, 0.0), (8.0, 2, 1.0), (3e38, 2, 0.0)]
)
def test_update_scale(scale, streak, found_inf):
    state = torch.tensor(scale), torch.tensor([streak], dtype=torch.int32), torch.tensor(found_inf)
    assert_parity(torch._amp_update_scale_, *state, 2.0, 0.5, 3)
