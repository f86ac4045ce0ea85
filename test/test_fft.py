import pytest
import torch

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")


# One pass, several passes, a prime with its own matrix, and Bluestein alone and after a pass.
@pytest.mark.parametrize("length", [1, 12, 1000, 37, 257, 2 * 509])
def test_any_length(length):
    z = torch.randn(3, length, dtype=torch.cfloat)
    assert_parity(lambda z: (torch.fft.fft(z), torch.fft.ifft(z)), z, rtol=1e-5)


@pytest.mark.parametrize("length", [12, 15])
@pytest.mark.parametrize("norm", ["backward", "ortho"])
def test_real_transforms(length, norm):
    x, z = torch.randn(3, length), torch.randn(3, length // 2 + 1, dtype=torch.cfloat)
    assert_parity(lambda x: torch.fft.rfft(x, norm=norm), x.requires_grad_())
    assert_parity(lambda z: torch.fft.irfft(z, length, norm=norm), z.requires_grad_())


def test_several_dimensions_of_a_view():
    def function(x):
        spectrum = torch.fft.rfftn(x, dim=(2, 0))
        return spectrum, torch.fft.irfftn(spectrum.conj(), dim=(2, 0)), torch.fft.fft2(x)

    assert_parity(function, torch.randn(10, 4, 6).transpose(0, 2))
