"""The matrix exponential, by scaling and squaring a Taylor polynomial."""

import math

import torch
from torch import Tensor

from torch_accel.ops._registry import widened
from torch_accel.ops.on_demand.linalg import matrices as m
from torch_accel.ops.on_demand.precision import in_double_if_small
from torch_accel.ops.on_demand.rules import rule

_TERMS, _GROUP = 20, 4
# The 1-norms up to which the terms left out are below the rounding error.
_REACH = {torch.float32: 3.0, torch.float64: 1.2}


def _taylor(a: Tensor) -> Tensor:
    """Horner's rule in a power of `a`, which takes 7 products for 20 terms."""
    powers = [m.identity(a, a.shape[1]), a]
    while len(powers) <= _GROUP:
        powers.append(powers[-1] @ a)
    total = torch.zeros_like(a)
    for start in reversed(range(0, _TERMS, _GROUP)):
        for k in reversed(range(_GROUP)):
            total.add_(powers[k], alpha=1 / math.factorial(start + k))
        if start:
            total = total @ powers[_GROUP]
    return total


@rule("linalg_matrix_exp")
@widened
@in_double_if_small
def matrix_exp(self: Tensor) -> Tensor:
    m.require_square(self)
    if self.numel() == 0 or self.shape[-1] == 1:
        return self.exp()
    a = m.stacked(self)
    norm = a.abs().sum(1, keepdim=True).amax(2, keepdim=True)
    squarings = (norm / _REACH[norm.dtype]).log2().ceil().clamp_min(0).nan_to_num(0, 0)
    result = _taylor(a * (-squarings).exp2())
    for done in range(int(squarings.max())):
        result = torch.where(squarings > done, result @ result, result)
    return result.masked_fill(~norm.isfinite(), math.nan).reshape(self.shape)
