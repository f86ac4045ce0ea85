"""Compare two nested values, wherever their tensors live."""

from collections.abc import Callable, Iterator, Mapping, Sequence, ValuesView
from typing import Any

import torch
from torch import Tensor, nn

from torch_accel.testing.mismatch import is_inexact
from torch_accel.testing.placement import widened

# Describes how two tensors differ, or returns None.
TensorCheck = Callable[[Tensor, Tensor], str | None]


def differences(x: Any, y: Any, check: TensorCheck, path: str = "") -> Iterator[str]:
    """Yields a line for each place where `x` and `y` differ."""
    x, y = _normalised(x), _normalised(y)
    where = f"at {path}: " if path else ""
    if isinstance(x, Mapping) and isinstance(y, Mapping):
        if x.keys() != y.keys():
            yield f"{where}keys are {list(x)}, expected {list(y)}"
            return
        for key in x:
            yield from differences(x[key], y[key], check, f"{path}[{key!r}]")
    elif (_is_sequence(x) and _has_rows(y)) or (_has_rows(x) and _is_sequence(y)):
        if len(x) != len(y):
            yield f"{where}length is {len(x)}, expected {len(y)}"
            return
        for index, (left, right) in enumerate(zip(_rows(x), _rows(y), strict=True)):
            yield from differences(left, right, check, f"{path}[{index}]")
    elif problem := _leaf_difference(x, y, check):
        yield where + problem


def promoted(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Both on the host, in a dtype that holds the values of each."""
    dtype = torch.promote_types(widened(x.dtype), widened(y.dtype))
    return x.detach().cpu().to(dtype), y.detach().cpu().to(dtype)


def _normalised(value: Any) -> Any:
    if isinstance(value, nn.ParameterDict):
        return dict(value.items())
    if isinstance(value, (nn.ParameterList, ValuesView, Iterator)):
        return list(value)
    if hasattr(value, "__array_interface__"):
        # NumPy, which need not be installed. The copy removes negative strides.
        return torch.as_tensor(value.copy(), device="cpu") if value.ndim else value.item()
    return value


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, (str, bytes))


def _has_rows(value: Any) -> bool:
    return _is_sequence(value) or (isinstance(value, Tensor) and value.dim() > 0)


def _rows(value: Any) -> Any:
    return value.detach().cpu() if isinstance(value, Tensor) else value


def _leaf_difference(x: Any, y: Any, check: TensorCheck) -> str | None:
    if isinstance(x, Tensor) and isinstance(y, Tensor):
        return check(x, y)
    if isinstance(x, Tensor) or isinstance(y, Tensor):
        tensor, other = (x, y) if isinstance(x, Tensor) else (y, x)
        if tensor.numel() != 1 or not _fits_tensor(other):
            return f"a tensor of shape {list(tensor.shape)} is not {other!r}"
        # A literal such as 0.1 stands for the nearest value that the tensor could hold.
        literal = _scalar(other)
        if is_inexact(tensor) and torch.can_cast(literal.dtype, tensor.dtype):
            pair = tensor.reshape(()), literal.to(tensor.dtype)
        else:
            pair = promoted(tensor.reshape(()), literal)
        return check(*pair) if tensor is x else check(*reversed(pair))
    if _fits_tensor(x) and _fits_tensor(y):
        return check(*promoted(_scalar(x), _scalar(y)))
    return None if x == y else f"{x!r} != {y!r}"


def _fits_tensor(value: Any) -> bool:
    # Seeds and hashes can be beyond int64.
    return (
        value.bit_length() < 64 if isinstance(value, int) else isinstance(value, (float, complex))
    )


def _scalar(number: Any) -> Tensor:
    dtype = widened(torch.tensor(number, device="cpu").dtype)
    return torch.tensor(number, dtype=dtype, device="cpu")
