"""A `unittest.TestCase` that understands tensors, with torch_npu's method signatures."""

import random
import unittest
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

import torch_accel
from torch_accel.testing.equality import differences, promoted
from torch_accel.testing.initialisation import statistic_mismatches
from torch_accel.testing.mismatch import (
    Agreement,
    dense_on_host,
    distance,
    identical,
    is_inexact,
    listing,
    named_mismatches,
    tensor_mismatch,
)
from torch_accel.testing.observation import Call

__unittest = True  # Ends a failure's traceback at the test's own line.


def run_tests() -> None:
    """Runs the tests of the `__main__` module, and exits."""
    unittest.main()


class TestCase(unittest.TestCase):
    """Compares across devices and through containers. One wrong element is a failure.

    For expecttest's assertions, list `expecttest.TestCase` as a second base class.
    """

    precision = 1e-5
    exact_dtype = False

    def setUp(self) -> None:
        super().setUp()
        random.seed(0)
        torch.manual_seed(0)

    def assertEqual(  # type: ignore[override]
        self,
        x: Any,
        y: Any,
        prec: float | str | None = None,
        message: str = "",
        allow_inf: bool = False,
        exact_dtype: bool | None = None,
        *,
        msg: str | None = None,
    ) -> None:
        """No element is further than `prec` from its counterpart.

        NaNs equal each other; infinities do only with `allow_inf`. A string in place of `prec` is
        the message, as in unittest.
        """
        exact_dtype = self.exact_dtype if exact_dtype is None else exact_dtype
        if problems := self._differences(x, y, prec, allow_inf, exact_dtype):
            note = prec if isinstance(prec, str) else message or msg
            self._fail(f"values differ:{listing(problems)}", note)

    def assertNotEqual(  # type: ignore[override]
        self,
        x: Any,
        y: Any,
        prec: float | str | None = None,
        message: str = "",
        *,
        msg: str | None = None,
    ) -> None:
        """The structure or a shape differs, or some element does by more than `prec`."""
        if not self._differences(x, y, prec, allow_inf=True, exact_dtype=False):
            note = prec if isinstance(prec, str) else message or msg
            self._fail(f"values are equal: {x!r}", note)

    def assertRtolEqual(
        self,
        x: Any,
        y: Any,
        prec: float = 1e-4,
        prec16: float = 1e-3,
        auto_trans_dtype: bool = False,
        message: str | None = None,
    ) -> None:
        """Every element is within `prec`, absolutely or relatively; `prec16` in fp16 and bf16.

        Integers must be equal. So must dtypes, unless `auto_trans_dtype` casts `x` to that of `y`.
        """

        def check(left: Tensor, right: Tensor) -> str | None:
            if auto_trans_dtype:
                left = left.detach().cpu().to(right.dtype)
            return tensor_mismatch(left, right, self._rtol_agreement(right, prec, prec16))

        if problems := list(differences(x, y, check)):
            self._fail(f"values differ:{listing(problems)}", message)

    def assertInitParity(
        self,
        cpu_module: nn.Module,
        npu_module: nn.Module,
        mean_atol: float = 1e-2,
        std_rtol: float = 0.1,
    ) -> None:
        """Each parameter has about the same mean and standard deviation in both modules.

        Build each on its own device. The statistics of a parameter with only dozens of elements
        vary by more than the defaults allow.
        """
        if problems := list(statistic_mismatches(npu_module, cpu_module, mean_atol, std_rtol)):
            self.fail(f"initial parameters differ:{listing(problems)}")

    def assertFusionParity(
        self, fn: Callable[..., Any], /, *inputs: Any, **keyword_inputs: Any
    ) -> None:
        """On npu, `fn` gives the same bits with fusion on and off, and some of it does fuse.

        Inputs are copied, and results and gradients gathered, as by `assert_parity`. Both runs
        start from one seed, so `fn` may draw random numbers.
        """
        call = Call(fn, inputs, keyword_inputs)
        with torch_accel.fusion(False):
            unfused = call.observe("npu")
        with torch_accel.fusion("always"):
            fused_before = torch_accel.stats().fused_ops
            fused = call.observe("npu")
            fused_ops = torch_accel.stats().fused_ops - fused_before
        mismatches = named_mismatches(fused.values, unfused.values, lambda _: identical)
        if problems := [f"{name}: {problem}" for name, problem in mismatches]:
            self.fail(f"the fused run differs from the unfused one:{listing(problems)}")
        if fused_ops == 0:
            self.fail("nothing was fused, so the comparison shows nothing")

    def _rtol_agreement(self, expected: Tensor, prec: float, prec16: float) -> Agreement:
        limit = prec16 if expected.dtype in (torch.float16, torch.bfloat16) else prec

        def agree(a: Tensor, b: Tensor) -> Tensor:
            size = torch.maximum(a.abs(), b.abs()).nan_to_num(nan=1, posinf=1).clamp(min=1)
            return distance(a, b) <= limit * size

        return agree if is_inexact(expected) else identical

    def _differences(
        self, x: Any, y: Any, prec: float | str | None, allow_inf: bool, exact_dtype: bool
    ) -> list[str]:
        limit = self.precision if prec is None or isinstance(prec, str) else prec

        def agree(a: Tensor, b: Tensor) -> Tensor:
            # `distance` works in fp64, where neighbouring large integers are the same number.
            return a == b if limit < 1 and not is_inexact(a) else distance(a, b) <= limit

        def check(left: Tensor, right: Tensor) -> str | None:
            if not exact_dtype:
                left, right = promoted(left, right)
            problem = tensor_mismatch(left, right, agree)
            if problem is None and not allow_inf and dense_on_host(left).isinf().any():
                return "both hold infinities; pass allow_inf=True if they should"
            return problem

        return list(differences(x, y, check))

    def _fail(self, problem: str, note: str | None) -> None:
        self.fail(f"{problem}\n{note}" if note else problem)
