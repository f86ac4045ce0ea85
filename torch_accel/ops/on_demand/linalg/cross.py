"""The cross product."""

import torch
from torch import Tensor

from torch_accel.ops.on_demand.rules import decline_unless, rule


@rule("linalg_cross")
def cross(a: Tensor, b: Tensor, *, dim: int) -> Tensor:
    decline_unless(a.dtype == b.dtype != torch.bool and a.dim() == b.dim())
    decline_unless(a.size(dim) == b.size(dim) == 3)
    xs, ys = a.unbind(dim), b.unbind(dim)
    return torch.stack([xs[i - 2] * ys[i - 1] - xs[i - 1] * ys[i - 2] for i in range(3)], dim)
