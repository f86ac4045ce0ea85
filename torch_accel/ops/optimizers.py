"""The fused optimizer steps that have no kernel of their own."""

import torch
from torch import Tensor

from torch_accel.ops._registry import composition


@composition("_fused_adagrad_", "_fused_adagrad_.tensor_lr")
def fused_adagrad(
    parameters: list[Tensor],
    grads: list[Tensor],
    sums: list[Tensor],
    steps: list[Tensor],
    *,
    lr: Tensor | float,
    lr_decay: float,
    weight_decay: float,
    eps: float,
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    def assign(state: Tensor, value: Tensor) -> None:
        state.copy_(value if found_inf is None else value.where(found_inf.reshape(()) != 1, state))

    lr = lr.reshape(()) if isinstance(lr, Tensor) else lr
    for parameter, stored_grad, total, step in zip(parameters, grads, sums, steps, strict=True):
        grad = stored_grad.to(torch.promote_types(stored_grad.dtype, torch.float32))
        if grad_scale is not None:
            grad = grad / grad_scale.reshape(())
            assign(stored_grad, grad)
        grad = -grad if maximize else grad
        if weight_decay:
            grad = grad.add(parameter, alpha=weight_decay)
        squares = total + grad.square()
        rate = lr / (1 + (step.to(grad.dtype).reshape(()) - 1) * lr_decay)
        assign(parameter, parameter - rate * grad / (squares.sqrt() + eps))
        assign(total, squares)
