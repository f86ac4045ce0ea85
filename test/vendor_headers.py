"""Compiles C++ against NVIDIA's and Khronos's own headers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

_ROOT = Path(__file__).parents[1]


def include_folders():
    wheels = [path for folder in sys.path for path in Path(folder).glob("nvidia/*/include")]
    return [*wheels, Path("/usr/local/cuda/include"), Path("/usr/include")]


def compile_against(headers, *arguments):
    """Returns the compiler's output. Outside CI, missing headers skip the test."""
    folders = include_folders()
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    for header in headers:
        found = next((path for folder in folders if (path := folder / header).exists()), None)
        if not found:
            give_up(f"{header} is missing: install a CUDA build of torch, and the dev extra")
        if header == "cudnn_graph.h" and "SDPA_FWD_SUBGRAPH" not in found.read_text():
            give_up("the headers of cuDNN 9.21 are needed, and this torch brings older ones")
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-w", f"-I{_ROOT / 'third_party'}"]
    command += [f"-I{folder}" for folder in folders]
    result = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout
