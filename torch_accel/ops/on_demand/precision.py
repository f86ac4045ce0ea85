"""Double precision inside compositions whose many steps gather rounding error."""

import functools
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor

from torch_accel.ops._registry import converted, has_fp64

_DOUBLES = {torch.float: torch.double, torch.cfloat: torch.cdouble}
_SINGLES = {double: single for single, double in _DOUBLES.items()}
# Up to this many elements, launches take far longer than arithmetic.
_SMALL = 4096


def in_double_if_small[F: Callable[..., Any]](function: F) -> F:
    """The results keep the precision of the arguments."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        tensors = [arg for arg in args if isinstance(arg, Tensor)]
        if all(x.dtype in _DOUBLES and x.numel() <= _SMALL and has_fp64(x.device) for x in tensors):
            return converted(function(*converted(args, _DOUBLES), **kwargs), _SINGLES)
        return function(*args, **kwargs)

    return cast(F, call)
