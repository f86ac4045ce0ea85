"""Every case that is known to be wrong or to raise, and why. Fallbacks are not failures."""

import re
from typing import NamedTuple

from torch_accel.testing.conformance.case import CaseId


class ExpectedFailure(NamedTuple):
    """`suite` and `names` are regular expressions, which must match in full."""

    suite: str
    names: str
    reason: str
    dtypes: tuple[str, ...] = ()
    """Empty for all."""
    gpu_schedules: bool | None = None
    """Whether it fails only with the GPU schedules, which round differently, or only without."""


_TEST_NN = r"test_nn(_xpu)?\.py"
_HALVES = ("float16", "bfloat16")
_CANCELLATION = (
    "A few elements are sums that cancel, and miss the tolerance by rounding. The CPU's error "
    "against fp64 is of the same size."
)


def _rounded_twice(what: str) -> str:
    return f"The CPU rounds {what} to half precision on the way. npu rounds only the result."


EXPECTED_FAILURES = [
    ExpectedFailure(
        "op_db", r"native_group_norm|pow|grid_sampler_[23]d", _CANCELLATION, ("float32",)
    ),
    ExpectedFailure(
        "op_db", r"linalg\.pinv\.hermitian", _CANCELLATION, ("float32",), gpu_schedules=False
    ),
    ExpectedFailure(
        "op_db", r"kron|nn\.functional\.conv2d", _CANCELLATION, ("float32",), gpu_schedules=True
    ),
    ExpectedFailure(
        "module_db",
        r"nn\.Transformer",
        "Six elements of one weight's gradient miss by 2e-5 or less.",
        ("float32",),
        gpu_schedules=True,
    ),
    ExpectedFailure("op_db", "native_layer_norm", _CANCELLATION, ("float16",)),
    ExpectedFailure("op_db", "cov", _CANCELLATION, ("complex64",)),
    ExpectedFailure(
        "op_db",
        r"fft\.hfft2",
        "Four outputs miss by 2e-5. The reference for integers is the CPU's own float32 result.",
        ("int64",),
    ),
    ExpectedFailure(
        "op_db",
        r"linalg\.householder_product",
        "PyTorch's formula for the gradient is ill-conditioned. Some elements are 0.2% off, and "
        "over random samples the CPU is as far from fp64.",
        ("float32", "complex64"),
    ),
    ExpectedFailure(
        "op_db",
        r"nn\.functional\.(cross_entropy|linear_cross_entropy\.chunked(_none)?)|masked\.log_softmax",
        _rounded_twice("parts of `log_softmax`"),
        ("float16",),
    ),
    ExpectedFailure(
        "op_db",
        r"nn\.functional\.linear_cross_entropy(\.chunked(_none)?)?",
        _rounded_twice("parts of `log_softmax`"),
        ("bfloat16",),
    ),
    ExpectedFailure("op_db", r"xlogy|special\.xlog1py", _rounded_twice("the logarithm"), _HALVES),
    ExpectedFailure(
        "op_db", r"nn\.functional\.kl_div", _rounded_twice("the logarithm"), ("float16",)
    ),
    ExpectedFailure("op_db", r"linalg\.vector_norm", _rounded_twice("an exponent"), ("float16",)),
    ExpectedFailure(
        "op_db", r"nn\.functional\.normalize", _rounded_twice("a square root"), ("bfloat16",)
    ),
    ExpectedFailure(
        "op_db", r"nn\.functional\.instance_norm", _rounded_twice("the statistics"), _HALVES
    ),
    ExpectedFailure(
        "variants",
        r"lu_unpack:strided_out|_segment_reduce\.(lengths|offsets):empty",
        "The CPU's own run crashes.",
    ),
    ExpectedFailure(
        "variants",
        r"nn\.functional\.pixel_unshuffle:empty",
        "The CPU returns an empty input with its shape unchanged.",
    ),
    ExpectedFailure("variants", "resize_:empty", "The new elements are uninitialised."),
    ExpectedFailure(
        "variants",
        r"(qr|linalg\.cholesky_ex):expanded",
        "Equal rows make the matrix singular, and the answer then depends on rounding.",
    ),
    ExpectedFailure(
        "variants",
        r"(svd|linalg\.(svd|eigh)):input_as_out",
        "The vectors left in the input are compared with their signs, which are free.",
    ),
    ExpectedFailure(
        _TEST_NN,
        r".*test_one_hot_npu",
        "A class out of range is reported at the next synchronisation, as on CUDA. The test "
        "allows that only for devices that it lists by name.",
    ),
    ExpectedFailure(
        _TEST_NN,
        r".*test_upsamplingBiMode2d_nonsupported_dtypes_.*_mode_bi(linear|cubic)_uint8_.*",
        "npu resizes uint8 images as the CPU does. The test wants every other device to refuse.",
    ),
]


def reason_to_fail(case: CaseId, gpu_schedules: bool) -> str | None:
    for row in EXPECTED_FAILURES:
        if (
            re.fullmatch(row.suite, case.suite)
            and re.fullmatch(row.names, case.name)
            and (not row.dtypes or case.dtype in row.dtypes)
            and row.gpu_schedules in (None, gpu_schedules)
        ):
            return row.reason
    return None
