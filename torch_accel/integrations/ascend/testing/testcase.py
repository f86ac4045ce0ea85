"""torch_accel's TestCase, with torch_npu's seed and its looser rules of comparison."""

import contextlib
import os
import random
import warnings
from collections.abc import Callable, Iterable, Iterator, MappingView, Sequence
from typing import Any

import expecttest
import torch
from torch import Tensor

from torch_accel.testing import testcase
from torch_accel.testing.mismatch import Agreement, distance, identical, within
from torch_accel.testing.testcase import run_tests

from .common_utils import set_npu_device

__all__ = ["TestCase", "run_tests"]
__unittest = True  # Ends a failure's traceback at the test's own line.


class TestCase(testcase.TestCase, expecttest.TestCase):
    maxDiff = None
    npu_device: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.npu_device = set_npu_device()

    def setUp(self) -> None:
        seed = int(os.environ.get("SEED", 666))
        random.seed(seed)
        torch.manual_seed(seed)

    def assertEqual(  # type: ignore[override]
        self,
        x: Any,
        y: Any,
        prec: float | str | None = None,
        message: str = "",
        allow_inf: bool = False,
        exact_dtype: bool | None = None,
    ) -> None:
        """A tensor `y` is first rounded to the dtype of `x`, unless that is 16-bit on the CPU."""
        is_exact = self.exact_dtype if exact_dtype is None else exact_dtype
        if isinstance(x, Tensor) and isinstance(y, Tensor) and x.dtype != y.dtype:
            is_widened = x.is_cpu and x.dtype in (torch.float16, torch.bfloat16)
            if not (is_exact or is_widened):
                y = y.detach().cpu().to(x.dtype)
        elif _is_collection(x) and _is_collection(y):
            x, y = list(x), list(y)
            if len(x) == len(y):
                for left, right in zip(x, y, strict=True):
                    self.assertEqual(left, right, prec, message, allow_inf, exact_dtype)
                return
        super().assertEqual(x, y, prec, message, allow_inf, exact_dtype)

    def _rtol_agreement(self, expected: Tensor, prec: float, prec16: float) -> Agreement:
        """Elements are within the limit absolutely, or else relatively, integers included.

        The limit is also the share of elements that may be outside it, except in bf16.
        """
        if expected.dtype == torch.bool:
            return identical
        if expected.dtype == torch.bfloat16:
            return within(rtol=prec16, atol=prec16)
        limit, floor = (prec16, 6e-8) if expected.dtype == torch.float16 else (prec, 1e-9)

        def agree(a: Tensor, b: Tensor) -> Tensor:
            gap = distance(a, b)
            near = gap <= limit
            size = torch.maximum(a.abs(), b.abs()).nan_to_num(nan=0, posinf=0)
            outliers = min((~near).sum().item(), (gap > limit * (size + floor)).sum().item())
            return a.isnan() == b.isnan() if outliers <= limit * a.numel() else near

        return agree

    def assertAlmostEqual(  # type: ignore[override]
        self,
        x: Any,
        y: Any,
        places: int | None = None,
        msg: str | None = None,
        delta: float | None = None,
        allow_inf: bool = False,
    ) -> None:
        self.assertEqual(x, y, 10.0**-places if places else delta, msg or "", allow_inf)

    def assertTensorsSlowEqual(
        self, x: Tensor, y: Tensor, prec: float | None = None, message: str = ""
    ) -> None:
        self.assertEqual(x, y, prec, message, exact_dtype=True)

    def assertObjectIn(self, obj: object, iterable: Iterable[object]) -> None:
        self.assertTrue(any(item is obj for item in iterable), f"{obj!r} is not among the items")

    def assertWarns(self, call_fn: Any, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """Takes a function that must warn, as in torch_npu, or a category, as in unittest."""
        if isinstance(call_fn, (type, tuple)):
            return super().assertWarns(call_fn, *args, **kwargs)
        with super().assertWarns(Warning):
            call_fn()

    def assertNotWarn(self, call_fn: Callable[[], object], msg: str = "") -> None:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            call_fn()
        self.assertFalse([str(warning.message) for warning in caught], msg)

    @contextlib.contextmanager
    def maybeWarnsRegex(self, category: type[Warning], regex: str = "") -> Iterator[None]:
        """Any other warning is an error."""
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.filterwarnings("ignore", regex, category)
            yield


def _is_collection(value: Any) -> bool:
    """Of those whose items pair up in order. Tensors and arrays are compared whole."""
    return isinstance(value, (Sequence, Iterator, MappingView)) and not isinstance(
        value, (str, bytes)
    )
