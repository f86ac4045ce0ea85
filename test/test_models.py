"""Whole models train on the device as they do on the CPU."""

import copy

import pytest
import torch
from torch.nn import functional as F

import torch_accel
from benchmarks.models import MLP, Decoder, ResNet18
from torch_accel.testing import TestCase

pytestmark = pytest.mark.usefixtures("no_fallback")

# In fp32, rounding flips a few of a ResNet's ReLUs, and each flip changes whole gradients.
TASKS = {
    "ResNet-18": lambda: (ResNet18(10, width=8).double(), torch.randn(6, 3, 40, 40).double()),
    "decoder": lambda: (Decoder(10, dim=32, layers=2, heads=2), torch.randint(10, (3, 70))),
    "MLP": lambda: (MLP(20, 48), torch.randn(17, 20)),
}


def train(model, inputs, device):
    model, inputs = copy.deepcopy(model).to(device), inputs.to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    losses = []
    for _ in range(3):
        optimizer.zero_grad()
        scores = model(inputs).flatten(0, -2)
        loss = F.cross_entropy(scores, torch.arange(len(scores), device=device) % 10)
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return losses, model.state_dict(), model.eval()(inputs).detach()


@pytest.mark.parametrize("name", TASKS)
def test_training_matches_the_cpu(name):
    model, inputs = TASKS[name]()
    with torch_accel.fusion("always"):
        actual = train(model, inputs, "npu")
    torch.testing.assert_close(actual, train(model, inputs, "cpu"), check_device=False)


# In the MLP, a matrix product stands between any two pointwise operators.
@pytest.mark.parametrize("name", [pytest.param("ResNet-18", marks=pytest.mark.fp64), "decoder"])
def test_fusion_changes_no_bit(name):
    TestCase().assertFusionParity(*TASKS[name]())
