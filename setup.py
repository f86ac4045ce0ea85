"""Builds the extension against the torch that the installing interpreter already has."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from setuptools import setup

# pip's isolated build hides the user's packages from this process, but not from a fresh one.
_SHOW_PATH = [sys.executable, "-I", "-c", "import json, sys; print(json.dumps(sys.path))"]
sys.path += [str(Path(__file__).parent), *json.loads(subprocess.check_output(_SHOW_PATH))]

try:
    import torch
except ModuleNotFoundError as error:
    sys.exit(
        f"torch_accel is built against your own torch, which cannot be imported: {error}. "
        "Install torch first. With uv, also pass --no-build-isolation."
    )

# After the build, pip would replace a torch that is out of range.
(_dependency,) = tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]
if not Requirement(_dependency).specifier.contains(torch.__version__, prereleases=True):
    sys.exit(f"torch_accel needs {_dependency}, but this is torch {torch.__version__}.")

import pybind11  # noqa: E402
from torch.utils.cpp_extension import BuildExtension, CppExtension  # noqa: E402

from codegen import generate  # noqa: E402


class _BuildExtension(BuildExtension):
    # An editable install resets the command, and then looks its options up by this name.
    command_name = "build_ext"


def _files(*patterns: str) -> list[str]:
    return sorted(str(path) for pattern in patterns for path in Path().glob(pattern))


# Read before the extension loads, which under another torch could crash.
Path("torch_accel/_built_with.py").write_text(f'TORCH_VERSION = "{torch.__version__}"\n')
build_folder = f"build/torch-{torch.__version__}"
generated = generate(Path(build_folder) / "generated")

extension = CppExtension(
    "torch_accel._C",
    sources=[*generated, *_files("csrc/**/*.cpp", "third_party/**/*.cpp")],
    depends=_files("csrc/**/*.h", "third_party/**/*.h"),
    include_dirs=[str(Path(folder).resolve()) for folder in ("csrc", "third_party")],
    extra_compile_args=[
        "-std=c++20",
        "-O2",
        "-g0",
        "-fvisibility=hidden",
        # Otherwise some ATen headers include the declarations of every operator.
        "-DAT_PER_OPERATOR_HEADERS",
        "-Wno-sign-compare",
        # Last in the search, because a torch that bundles pybind11 needs its own copy.
        f"-idirafter{pybind11.get_include()}",
    ],
)
setup(
    ext_modules=[extension],
    cmdclass={"build_ext": _BuildExtension},
    # An editable install would otherwise throw its object files away.
    options={
        "build": {"build_base": build_folder},
        "build_ext": {"build_temp": f"{build_folder}/objects"},
    },
)
