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


_TEST_NN = r"test_nn(_xpu)?\.py"

EXPECTED_FAILURES = [
    ExpectedFailure(
        "op_db",
        "kthvalue",
        "Which of several equal elements the index names is unspecified. npu's order is stable.",
        ("int64",),
    ),
    ExpectedFailure(
        "op_db",
        "mode",
        "Which of several equal elements the index names is unspecified. npu names the last.",
        ("bool",),
    ),
    ExpectedFailure(
        "op_db",
        "topk",
        "Which of several equal elements the indices name is unspecified.",
        ("int64",),
    ),
    ExpectedFailure(
        "op_db",
        "native_batch_norm|_batch_norm_with_update",
        "With half-precision parameters the saved statistics are in half precision too, on both "
        "devices. Their rounding moves small gradients past the default tolerance.",
        ("float16",),
    ),
    ExpectedFailure(
        "op_db",
        r"matrix_exp|grid_sampler_3d|linalg\.lstsq\.grad_oriented",
        "A few gradient elements miss the tolerance narrowly, at the size of float32 rounding.",
        ("float32",),
    ),
    ExpectedFailure(
        "op_db",
        r"linalg\.lstsq(\.grad_oriented)?",
        "A few gradient elements miss the tolerance narrowly, at the size of float32 rounding.",
        ("complex64",),
    ),
    ExpectedFailure(
        "op_db",
        r"linalg\.householder_product",
        "Gradient elements near 2e4 differ by 0.2%. The cause is not established.",
        ("complex64",),
    ),
    ExpectedFailure(
        "op_db",
        r"sparse\.(sampled_addmm|mm\.reduce)",
        "npu has no compressed sparse layouts.",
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


def reason_to_fail(case: CaseId) -> str | None:
    for row in EXPECTED_FAILURES:
        if (
            re.fullmatch(row.suite, case.suite)
            and re.fullmatch(row.names, case.name)
            and (not row.dtypes or case.dtype in row.dtypes)
        ):
            return row.reason
    return None
