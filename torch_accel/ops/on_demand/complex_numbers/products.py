"""Bilinear operators, each as four real ones. PyTorch does the same for convolutions."""

import torch
from torch import Tensor

from torch_accel.ops.on_demand.complex_numbers.pair import Number, join, parts
from torch_accel.ops.on_demand.rules import Function, complex_rule, decline_unless


def _product(operator: Function, left: Tensor, right: Tensor) -> Tensor:
    decline_unless(left.dtype == right.dtype and left.is_complex())
    (a, b), (c, d) = parts(left), parts(right)
    return join(operator(a, c) - operator(b, d), operator(a, d) + operator(b, c))


def _register_plain(name: str, operator: Function) -> None:
    complex_rule(name)(lambda left, right: _product(operator, left, right))


def _register_with_addend(name: str, operator: Function) -> None:
    @complex_rule(name)
    def call(self: Tensor, left: Tensor, right: Tensor, *, beta: Number, alpha: Number) -> Tensor:
        decline_unless(self.dtype == left.dtype)
        product = _product(operator, left, right)
        addend = self.expand(product.shape)
        # As in BLAS, a zero factor also hides NaN and infinity.
        if alpha != 1:
            product = product * alpha if alpha != 0 else product.zero_()
        return product.add(addend, alpha=beta) if beta != 0 else product


def _summed_bmm(left: Tensor, right: Tensor) -> Tensor:
    return torch.addbmm(left.new_zeros(()), left, right)


_register_plain("mm", torch.mm)
_register_plain("bmm", torch.bmm)
_register_plain("dot", torch.dot)
_register_with_addend("addmm", torch.mm)
_register_with_addend("baddbmm", torch.bmm)
_register_with_addend("addmv", torch.mv)
_register_with_addend("addbmm", _summed_bmm)
complex_rule("vdot")(lambda left, right: _product(torch.dot, left.conj(), right))
