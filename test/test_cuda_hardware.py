"""The real cuBLASLt and cuDNN. These need an NVIDIA GPU: ci/gpu.sh runs them."""

import re

import library_cases
import pytest
import torch

pytestmark = pytest.mark.usefixtures("no_fallback")


def require(library):
    """Returns its major and minor version."""
    found = re.search(rf"{library} (\d+)\.(\d+)", torch.npu.get_device_properties().driver_version)
    if not found:
        pytest.skip(f"needs an NVIDIA GPU, and {library} in TORCH_ACCEL_LIBRARIES")
    return int(found[1]), int(found[2])


def test_matmul():
    require("cuBLASLt")
    library_cases.matmul()


@pytest.mark.parametrize(("precision", "least", "most"), [("ieee", 0, 1e-5), ("tf32", 1e-5, 1e-2)])
def test_tf32_is_used_only_when_allowed(precision, least, most, monkeypatch):
    require("cuBLASLt")
    monkeypatch.setattr(torch.backends.cuda.matmul, "fp32_precision", precision)
    x = torch.randn(512, 512)
    exact = x.double() @ x.double()
    assert least <= ((x.npu() @ x.npu()).cpu() - exact).norm() / exact.norm() < most


def test_convolution(monkeypatch):
    require("cuDNN")
    monkeypatch.setattr(torch.backends.cudnn.conv, "fp32_precision", "ieee")
    library_cases.convolution()


@pytest.mark.parametrize(("causal", "since"), [(False, (9, 14)), (True, (9, 21))])
def test_attention(causal, since):
    if require("cuDNN") < since:
        pytest.skip(f"needs cuDNN {since}")
    library_cases.attention(causal)
