"""Modules built on the device start from the same distributions as on the CPU."""

import math

import pytest
import torch
from torch import nn

from torch_accel.testing import TestCase

pytestmark = pytest.mark.usefixtures("no_fallback")


def resnet152_layers():
    """The layers of a ResNet-152, initialised as torchvision does."""

    def conv_and_norm(inputs, outputs, size):
        conv = nn.Conv2d(inputs, outputs, size, bias=False)
        nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
        return [conv, nn.BatchNorm2d(outputs)]

    layers, channels = nn.ModuleList(conv_and_norm(3, 64, 7)), 64
    for width, blocks in ((64, 3), (128, 8), (256, 36), (512, 3)):
        layers += conv_and_norm(channels, 4 * width, 1)
        for _ in range(blocks):
            for shape in ((channels, width, 1), (width, width, 3), (width, 4 * width, 1)):
                layers += conv_and_norm(*shape)
            channels = 4 * width
    return layers.append(nn.Linear(channels, 1000))


class TestInitParity(TestCase):
    def test_convolution(self):
        on_npu = nn.Conv2d(64, 256, 3, device="npu")
        self.assertInitParity(nn.Conv2d(64, 256, 3), on_npu, mean_atol=1e-2, std_rtol=0.1)

    def test_resnet152(self):
        with torch.device("npu"):
            on_npu = resnet152_layers()
        self.assertTrue(all(parameter.is_npu for parameter in on_npu.parameters()))
        self.assertEqual(sum(parameter.numel() for parameter in on_npu.parameters()), 60_192_808)
        self.assertInitParity(resnet152_layers(), on_npu, mean_atol=1e-2, std_rtol=0.05)

    def test_planted_faults_fail(self):
        faults = {
            "weight: mean": lambda conv: conv.weight.data.add_(0.02),
            "weight: standard deviation": lambda conv: conv.weight.data.mul_(1.2),
            "bias: mean is nan": lambda conv: conv.bias.data[:1].fill_(math.nan),
            "bias: missing": lambda conv: setattr(conv, "bias", None),
            "bias: shape": lambda conv: setattr(conv, "bias", nn.Parameter(conv.bias[1:])),
        }
        for message, plant in faults.items():
            conv = nn.Conv2d(64, 256, 3, device="npu")
            plant(conv)
            with self.assertRaisesRegex(AssertionError, message):
                self.assertInitParity(nn.Conv2d(64, 256, 3), conv)
