"""Pointwise operators that users write in C."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.autograd import forward_ad

from torch_accel.extending import _source

Operand = Tensor | float

_MAX_INPUTS = 8
_DECIMAL = re.compile(r"(?<![\w.])(?:(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)(?![\w.])")
_pointwise = torch.ops.torch_accel.pointwise.default


class PointwiseOp:
    """An operator that broadcasts, promotes and fuses as the built-in pointwise ones do.

        swish = PointwiseOp("swish(x, beta)", "x * sigmoid(beta * x)")

    `code` is a C expression, or statements with a `return`, over inputs of the type `T`.
    `derivatives` gives partial derivatives by input name, each as such code or as a function of all
    the inputs. `cpu` serves CPU tensors. Integers become floats unless `keep_integers` is set.
    """

    def __init__(
        self,
        signature: str,
        code: str,
        *,
        derivatives: Mapping[str, str | Callable[..., Operand]] | None = None,
        cpu: Callable[..., Tensor] | None = None,
        keep_integers: bool = False,
    ) -> None:
        self.name, self.inputs = _source.parse_signature(signature, "swish(x, beta)")
        _check_inputs(self.name, self.inputs)
        self._function = _function(self.name, self.inputs, code)
        self._cpu = cpu
        self._keeps_integers = keep_integers
        self._derivatives: dict[str, Callable[..., Operand]] = {}
        for name, derivative in (derivatives or {}).items():
            if name not in self.inputs:
                raise ValueError(f"{self.name} has a derivative for {name!r}, which is no input")
            if isinstance(derivative, str):
                own_signature = f"d_{self.name}_d_{name}({', '.join(self.inputs)})"
                derivative = PointwiseOp(own_signature, derivative)
            elif not callable(derivative):
                raise TypeError(
                    f"{self.name}: the derivative for {name!r} must be code or callable"
                )
            self._derivatives[name] = derivative

    def __repr__(self) -> str:
        return f"PointwiseOp({self.name}({', '.join(self.inputs)}))"

    def __call__(self, *operands: Operand) -> Tensor:
        if len(operands) != len(self.inputs):
            raise TypeError(f"{self!r} takes {len(self.inputs)} inputs, but got {len(operands)}")
        on_npu = requires_grad = False
        for operand in operands:
            if isinstance(operand, Tensor):
                on_npu = on_npu or operand.device.type == "npu"
                requires_grad = requires_grad or operand.requires_grad
            elif not isinstance(operand, (int, float)):
                raise TypeError(
                    f"{self.name} takes tensors and real numbers, but got {type(operand).__name__}"
                )
        if not on_npu:
            if self._cpu is None:
                raise RuntimeError(f"{self.name} needs an npu tensor, because it has no `cpu=`")
            return self._cpu(*operands)
        result: Tensor
        if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
            result = _Transformable.apply(self, *operands)
        elif requires_grad and torch.is_grad_enabled():
            result = _Differentiable.apply(self, *operands)
        else:
            result = self._run(operands)
        return result

    def _run(self, operands: Sequence[Operand]) -> Tensor:
        tensors = [operand if isinstance(operand, Tensor) else None for operand in operands]
        numbers = [operand for operand in operands if not isinstance(operand, Tensor)]
        result: Tensor = _pointwise(
            self.name, self._function, self._keeps_integers, tensors, numbers
        )
        return result

    def _partial(self, position: int, operands: Sequence[Operand]) -> Operand:
        name = self.inputs[position]
        if name not in self._derivatives:
            raise RuntimeError(f"{self.name} has no derivative for its input {name!r}")
        return self._derivatives[name](*operands)


def _check_inputs(name: str, inputs: list[str]) -> None:
    if len(inputs) > _MAX_INPUTS:
        raise ValueError(f"{name} has {len(inputs)} inputs, but the limit is {_MAX_INPUTS}")
    for each in inputs:
        if not (each.isascii() and each.isidentifier()) or each == "T":
            raise ValueError(
                f"{name}: an input must be a plain name other than T, but got {each!r}"
            )
    _source.check_distinct(name, inputs)


def _function(name: str, inputs: list[str], code: str) -> str:
    """The device defines T, REAL and FUNCTION around this, for each type that it is called with."""
    code = _source.without_comments(code)
    # A macro would reach other operators in a fused kernel, and vector lanes would share an array.
    for character, what in (("#", "preprocessor lines"), ("[", "arrays")):
        if character in code:
            raise ValueError(f"{name}: pointwise code cannot have {what}. A RawKernel can")
    code = _DECIMAL.sub(r"((REAL)\g<0>)", code)
    if not re.search(r"\breturn\b", code):
        if re.search(r";\s*[^;\s]", code):
            raise ValueError(f"{name}: code with several statements needs a `return`")
        code = f"return {code.rstrip()};"
    parameters = ", ".join(f"T {each}" for each in inputs)
    return f"FN T FUNCTION({parameters}) {{\n{_source.in_dialect(name, code)}return 0;\n}}"


def _save(ctx: Any, op: PointwiseOp, operands: Sequence[Operand]) -> list[Tensor | None]:
    tensors = [operand if isinstance(operand, Tensor) else None for operand in operands]
    ctx.op = op
    ctx.numbers = [None if isinstance(operand, Tensor) else operand for operand in operands]
    ctx.save_for_backward(*tensors)
    return tensors


def _saved(ctx: Any) -> list[Operand]:
    pairs = zip(ctx.saved_tensors, ctx.numbers, strict=True)
    return [number if tensor is None else tensor for tensor, number in pairs]


class _Differentiable(torch.autograd.Function):
    """Cheaper to call than _Transformable, and Dynamo can trace it."""

    @staticmethod
    def forward(ctx: Any, op: PointwiseOp, *operands: Operand) -> Tensor:
        _save(ctx, op, operands)
        return op._run(operands)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        operands = _saved(ctx)
        grads: list[Tensor | None] = [None]
        for position, operand in enumerate(operands):
            if isinstance(operand, Tensor) and ctx.needs_input_grad[position + 1]:
                product = grad * ctx.op._partial(position, operands)
                grads.append(product.sum_to_size(operand.shape).to(operand.device))
            else:
                grads.append(None)
        return tuple(grads)


class _Transformable(_Differentiable):
    """For torch.func and forward-mode derivatives."""

    @staticmethod
    def forward(op: PointwiseOp, *operands: Operand) -> Tensor:  # type: ignore[override]
        return op._run(operands)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_forward(*_save(ctx, inputs[0], inputs[1:]))
        ctx.shape, ctx.dtype = output.shape, output.dtype
        # An input without a tangent then needs no derivative.
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return (None,) * len(ctx.needs_input_grad)
        return _Differentiable.backward(ctx, grad)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> Tensor:
        operands = _saved(ctx)
        terms = [
            tangent * ctx.op._partial(position, operands)
            for position, tangent in enumerate(tangents)
            if tangent is not None
        ]
        total: Tensor = functools.reduce(torch.add, terms)
        return total.to(ctx.dtype).expand(ctx.shape).contiguous()

    @staticmethod
    def vmap(
        info: Any, dims: tuple[int | None, ...], op: PointwiseOp, *operands: Any
    ) -> tuple[Tensor, int]:
        pairs = list(zip(operands, dims[1:], strict=True))
        samples = [
            each if dim is None else torch.empty((0,) * (each.dim() - 1), dtype=each.dtype)
            for each, dim in pairs
        ]
        rank = max(sample.dim() for sample in samples if isinstance(sample, Tensor))
        # A batch of single numbers must promote as they do.
        dtype = _result_dtype(samples, op._keeps_integers)

        def batch_first(tensor: Tensor, dim: int) -> Tensor:
            padding = (None,) * (rank + 1 - tensor.dim())
            return tensor.movedim(dim, 0)[(slice(None), *padding)].to(dtype)

        return op(*(each if dim is None else batch_first(each, dim) for each, dim in pairs)), 0


def _result_dtype(operands: Sequence[Operand], keeps_integers: bool) -> torch.dtype:
    kinds = ELEMENTWISE_TYPE_PROMOTION_KIND
    kind = kinds.DEFAULT if keeps_integers else kinds.INT_TO_FLOAT
    return elementwise_dtypes(*operands, type_promotion_kind=kind)[1]


def _fake_result(
    name: str, function: str, keeps_integers: bool, tensors: list[Tensor | None], numbers: list[Any]
) -> Tensor:
    given = [tensor for tensor in tensors if tensor is not None]
    dtype = _result_dtype([*given, *numbers], keeps_integers)
    return torch.empty_like(functools.reduce(torch.add, given), dtype=dtype)


torch.library.register_fake("torch_accel::pointwise", _fake_result)
