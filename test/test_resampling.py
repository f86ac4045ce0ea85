import pytest
import torch
import torch.nn.functional as F

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


@pytest.mark.parametrize(
    ("rank", "mode", "padding"),
    [
        (2, "bilinear", "zeros"),
        (2, "nearest", "border"),
        (2, "bicubic", "reflection"),
        (3, "bilinear", "reflection"),
    ],
)
@pytest.mark.parametrize("align_corners", [False, True])
def test_grid_sample(rank, mode, padding, align_corners):
    image = torch.randn(2, 3, *(4, 5, 6)[:rank], requires_grad=True)
    grid = torch.randn(2, *(7, 3, 2)[:rank], rank, requires_grad=True)
    assert_parity(F.grid_sample, image, grid, mode, padding, align_corners)


def test_far_grid_points_read_nothing():
    grid = torch.tensor([1e30, -1e30, 3e9, 5.0]).view(1, 1, 2, 2)
    assert_parity(F.grid_sample, torch.ones(1, 1, 3, 3), grid, align_corners=False)


@pytest.mark.parametrize(
    ("mode", "antialias"), [("bicubic", False), ("bicubic", True), ("bilinear", True)]
)
@pytest.mark.parametrize("align_corners", [False, True])
def test_wide_filters(mode, antialias, align_corners):
    image = torch.randn(2, 3, 20, 7, requires_grad=True)
    options = {"mode": mode, "antialias": antialias, "align_corners": align_corners}
    assert_parity(F.interpolate, image, (6, 17), **options)


@pytest.mark.parametrize(("mode", "antialias"), [("bicubic", False), ("bilinear", True)])
def test_bytes_round_as_on_the_cpu(mode, antialias):
    image = torch.randint(256, (2, 3, 50, 17), dtype=torch.uint8)
    assert_parity(F.interpolate, image, (13, 40), mode=mode, antialias=antialias)
