"""A wider set of models. Each puts class scores in its last dimension."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def _unit(
    inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _head(channels: int, classes: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)]


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        last = _unit(width, 4 * width, 1)[:2]
        self.branch = nn.Sequential(_unit(inputs, width, 1), _unit(width, width, 3, stride), last)
        self.shortcut = (
            nn.Identity() if inputs == 4 * width else _unit(inputs, 4 * width, 1, stride)[:2]
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.branch(x) + self.shortcut(x), inplace=True)


def ResNet50(classes: int) -> nn.Module:
    layers: list[nn.Module] = [_unit(3, 64, 7, 2), nn.MaxPool2d(3, 2, padding=1)]
    channels = 64
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            layers.append(Bottleneck(channels, 64 << stage, 2 if stage and not block else 1))
            channels = 256 << stage
    return nn.Sequential(*layers, *_head(channels, classes))


def MobileNet(classes: int) -> nn.Module:
    """Version 1: depthwise and pointwise convolutions in turn."""
    layers, channels = [_unit(3, 32, 3, 2)], 32
    for outputs in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        stride = 2 if outputs > max(channels, 64) else 1
        layers += [_unit(channels, channels, 3, stride, channels), _unit(channels, outputs, 1)]
        channels = outputs
    return nn.Sequential(*layers, *_head(channels, classes))


class UNet(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.down = nn.ModuleList(_unit(a, b, 3) for a, b in ((3, 32), (32, 64), (64, 128)))
        self.up = nn.ModuleList(_unit(a, b, 3) for a, b in ((192, 64), (96, 32)))
        self.head = nn.Conv2d(32, classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for unit in self.down:
            skips.append(unit(F.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for unit in self.up:
            skip = skips.pop()
            x = unit(torch.cat([F.interpolate(x, skip.shape[2:], mode="bilinear"), skip], 1))
        scores: Tensor = self.head(x).movedim(1, -1)
        return scores


def _encoder(dim: int, norm_first: bool) -> nn.Module:
    layer = nn.TransformerEncoderLayer(
        dim, dim // 64, 4 * dim, 0, "gelu", batch_first=True, norm_first=norm_first
    )
    return nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)


class ViT(nn.Module):
    def __init__(self, classes: int, pixels: int, dim: int = 384) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, dim, 8, 8)
        self.positions = nn.Parameter(torch.randn((pixels // 8) ** 2, dim) / 50)
        self.encoder = _encoder(dim, norm_first=True)
        self.head = nn.Linear(dim, classes)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.patches(x).flatten(2).mT + self.positions
        scores: Tensor = self.head(self.encoder(tokens).mean(1))
        return scores


def BERT(vocabulary: int, dim: int = 256) -> nn.Module:
    encoder = _encoder(dim, norm_first=False)
    return nn.Sequential(
        nn.Embedding(vocabulary, dim), nn.LayerNorm(dim), encoder, nn.Linear(dim, vocabulary)
    )


class LSTM(nn.Module):
    def __init__(self, vocabulary: int, dim: int = 256) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, dim)
        self.layers = nn.LSTM(dim, dim, 2, batch_first=True)
        self.head = nn.Linear(dim, vocabulary)

    def forward(self, tokens: Tensor) -> Tensor:
        scores: Tensor = self.head(self.layers(self.embedding(tokens))[0])
        return scores
