"""Argument checks that several compositions share."""

import torch
from torch import Tensor


def require(condition: object, message: str, error: type[Exception] = RuntimeError) -> None:
    """A tensor as the condition waits for the device."""
    if not condition:
        raise error(message)


def require_floating(name: str, tensor: Tensor, *others: Tensor | None) -> None:
    """The others must have the first tensor's dtype."""
    require(
        tensor.is_floating_point(),
        f"{name} not implemented for '{tensor.dtype}'",
        NotImplementedError,
    )
    for other in others:
        if other is not None:
            require_dtype(name, other, tensor.dtype)


def require_dtype(name: str, tensor: Tensor, *dtypes: torch.dtype) -> None:
    expected = " or ".join(map(str, dtypes))
    require(tensor.dtype in dtypes, f"{name}: expected {expected}, but got {tensor.dtype}")


def wrap_dim(dim: int, tensor: Tensor) -> int:
    rank = max(tensor.dim(), 1)
    require(
        -rank <= dim < rank,
        f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], but got {dim})",
        IndexError,
    )
    return dim % rank
