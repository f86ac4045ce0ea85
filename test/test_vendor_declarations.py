"""Our declarations in third_party/ against the vendors' own headers, judged by the compiler."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from vendor_headers import compile_against

THIRD_PARTY = Path(__file__).parents[1] / "third_party"

# Abi<T> is T with the vendor's types in place of ours, and an int in place of any enum.
PREAMBLE = """
#define CL_TARGET_OPENCL_VERSION 120
#include <cstddef>
#include <string_view>
#include <type_traits>
#define TEXT(symbol) #symbol
#define EXPANDED(symbol) std::string_view(TEXT(symbol))
template <class T> struct Of {
  static_assert(!std::is_enum_v<T> || sizeof(std::conditional_t<std::is_enum_v<T>, T, int>) == 4);
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <class T> using Abi = typename Of<T>::Type;
template <class T> struct Of<T*> { using Type = Abi<T>*; };
template <class T> struct Of<const T> { using Type = const Abi<T>; };
template <class R, class... P> struct Of<R(P...)> { using Type = Abi<R>(Abi<P>...); };
#define SAME(ours, theirs) std::is_same_v<Abi<decltype(ours)>, Abi<decltype(theirs)>>
"""


@dataclass
class Api:
    ours: str
    theirs: str
    namespace: str
    function_prefix: str
    constant_prefixes: str
    # From our types to theirs.
    handles: dict
    structs: dict = field(default_factory=dict)


STREAM = {"cu::Stream": "cudaStream_t"}
APIS = [
    Api(
        "opencl/cl_api.h",
        "CL/cl.h",
        "cl",
        "cl",
        "CL",
        {
            "cl::Platform": "cl_platform_id",
            "cl::Device": "cl_device_id",
            "cl::Context": "cl_context",
            "cl::Queue": "cl_command_queue",
            "cl::Memory": "cl_mem",
            "cl::Program": "cl_program",
            "cl::Kernel": "cl_kernel",
            "cl::Event": "cl_event",
        },
    ),
    Api(
        "nvidia/cuda_api.h",
        "cuda.h",
        "cu",
        "cu",
        "CU|CUDA",
        {
            "cu::Context": "CUcontext",
            "cu::Stream": "CUstream",
            "cu::Event": "CUevent",
            "cu::Module": "CUmodule",
            "cu::Function": "CUfunction",
        },
    ),
    Api(
        "nvidia/nvrtc_api.h",
        "nvrtc.h",
        "nvrtc",
        "nvrtc",
        "NVRTC",
        {"nvrtc::Program": "nvrtcProgram"},
    ),
    Api(
        "nvidia/cublaslt_api.h",
        "cublasLt.h",
        "lt",
        "cublasLt",
        "CUBLASLT|CUBLAS|CUDA",
        {
            **STREAM,
            "lt::Handle": "cublasLtHandle_t",
            "lt::Operation": "cublasLtMatmulDesc_t",
            "lt::Layout": "cublasLtMatrixLayout_t",
            "lt::Preference": "cublasLtMatmulPreference_t",
        },
        {"Algorithm": "cublasLtMatmulAlgo_t", "Heuristic": "cublasLtMatmulHeuristicResult_t"},
    ),
    Api(
        "nvidia/cudnn_api.h",
        "cudnn_graph.h",
        "dnn",
        "cudnn",
        "CUDNN",
        {**STREAM, "dnn::Handle": "cudnnHandle_t"},
    ),
]


def type_mappings(api):
    for ours, theirs in api.handles.items():
        yield f"template <> struct Of<{ours}> {{ using Type = {theirs}; }};"
    for ours, theirs in api.structs.items():
        yield f"template <> struct Of<{api.namespace}::{ours}> {{ using Type = {theirs}; }};"


def function_rules(api, text):
    names = re.findall(r"^  _\([^,]+, (\w+),", text, re.MULTILINE)
    assert len(names) == text.count("  _(")
    for name in names:
        symbol = api.function_prefix + name
        plain = re.sub(r"_v\d+$", "", symbol)
        yield f'EXPANDED({plain}) == "{symbol}"'
        yield f"SAME({api.namespace}::{name}, &{plain})"


def constant_rules(api, text, vendor_text):
    for name in re.findall(r"^constexpr \w+ (\w+) =", text, re.MULTILINE):
        theirs = re.search(rf"\b({api.constant_prefixes})_{name}\b", vendor_text)
        assert theirs, f"{api.theirs} has no {name}"
        yield f"{api.namespace}::{name} == {theirs[0]}"


def struct_rules(api, text):
    for name, body in re.findall(r"^struct (\w+) \{(.*?)\};", text, re.MULTILINE | re.DOTALL):
        ours, theirs = f"{api.namespace}::{name}", api.structs[name]
        yield f"sizeof({ours}) == sizeof({theirs}) && alignof({ours}) == alignof({theirs})"
        for member in re.findall(r"(\w+)(?:\[\d+\])?;", body):
            yield f"offsetof({ours}, {member}) == offsetof({theirs}, {member})"
            yield f"SAME({ours}::{member}, {theirs}::{member})"


def check(api, text, folder):
    source = folder / "check.cpp"
    source.write_text(f"{PREAMBLE}#include <{api.theirs}>\n")
    vendor_text = compile_against([api.theirs], "-E", "-dD", source)
    rules = [
        *function_rules(api, text),
        *constant_rules(api, text, vendor_text),
        *struct_rules(api, text),
    ]
    lines = [source.read_text(), text, *type_mappings(api)]
    source.write_text("\n".join(lines + [f"static_assert({rule});" for rule in rules]))
    compile_against([api.theirs], "-fsyntax-only", source)


@pytest.mark.parametrize("api", APIS, ids=lambda api: api.theirs)
def test_declarations_match_the_vendors(api, tmp_path):
    check(api, (THIRD_PARTY / api.ours).read_text(), tmp_path)


def test_every_api_is_checked():
    found = {path.relative_to(THIRD_PARTY).as_posix() for path in THIRD_PARTY.glob("*/*.h")}
    assert found == {api.ours for api in APIS}


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("ERROR_NOT_READY = 600", "ERROR_NOT_READY = 34"),
        ("MemFree_v2", "MemFree"),
        ("EventRecord, Event, Stream", "EventRecord, Stream, Event"),
    ],
)
def test_the_check_catches_mistakes(right, wrong, tmp_path):
    api = APIS[1]
    with pytest.raises(AssertionError, match=r"static.assert"):
        check(api, (THIRD_PARTY / api.ours).read_text().replace(right, wrong), tmp_path)
