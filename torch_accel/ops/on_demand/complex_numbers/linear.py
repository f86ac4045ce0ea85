"""Operators that move or add their data, and so treat the real and imaginary parts separately."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from torch_accel.ops.on_demand.complex_numbers.pair import Number, join
from torch_accel.ops.on_demand.rules import Function, complex_rule, decline_unless, is_complex

_PADDING = [f"{kind}_pad{rank}d" for kind in ("reflection", "replication") for rank in (1, 2, 3)]

# The positions of the arguments that hold data.
_FUNCTIONAL = {
    "flip roll tril triu index index_select gather take masked_select embedding": (0,),
    "embedding_dense_backward im2col col2im pixel_shuffle pixel_unshuffle": (0,),
    " ".join(_PADDING): (0,),
    " ".join(f"{name}_backward" for name in _PADDING): (0, 1),
}
_UPDATES = {
    "masked_fill masked_scatter put _index_put_impl": (0, 2),
    "index_fill index_copy index_add scatter scatter_add scatter_reduce": (0, 3),
}
_FILLS = ("masked_fill", "index_fill")


def _part(value: Any, which: str) -> Any:
    if isinstance(value, list):
        return [_part(item, which) for item in value]
    return getattr(value, which)


def _on_parts(
    operator: Function, data: Sequence[int], args: Sequence[Any], kwargs: dict[str, Any]
) -> list[Tensor]:
    return [
        operator(*(_part(x, which) if i in data else x for i, x in enumerate(args)), **kwargs)
        for which in ("real", "imag")
    ]


def _register(name: str, data: Sequence[int]) -> None:
    operator = getattr(torch.ops.aten, name)

    def call(*args: Any, **kwargs: Any) -> Tensor:
        values = list(args)
        dtype = values[0].dtype
        decline_unless(dtype.is_complex)
        last = values[data[-1]]
        if name.startswith(_FILLS) and isinstance(last, Tensor):
            values[data[-1]] = last.to(dtype)
        decline_unless(all(getattr(values[i], "dtype", dtype) == dtype for i in data))
        decline_unless(kwargs.get("reduce", "add") == "add")
        decline_unless(not name.startswith("scatter_reduce") or values[4] in ("sum", "mean"))
        if is_complex(kwargs.get("alpha")):
            values[data[-1]] = last * kwargs.pop("alpha")
        results = _on_parts(operator, data, values, kwargs)
        return args[0] if name.endswith("_") else join(*results)

    complex_rule(name)(call)


for _names, _data in _FUNCTIONAL.items():
    for _name in _names.split():
        _register(_name, _data)
for _names, _data in _UPDATES.items():
    for _name in _names.split():
        _register(_name, _data)
        _register(f"{_name}_", _data)


@complex_rule("cat", casts=True)
def cat(tensors: list[Tensor], dim: int) -> Tensor:
    dtype = tensors[0].dtype
    for tensor in tensors:
        dtype = torch.promote_types(dtype, tensor.dtype)
    return join(*_on_parts(torch.cat, (0,), ([x.to(dtype) for x in tensors], dim), {}))


@complex_rule("where")
def where(condition: Tensor, self: Tensor | Number, other: Tensor | Number) -> Tensor:
    dtype = torch.result_type(self, other)
    choices = [
        torch.as_tensor(x, dtype=dtype, device=getattr(x, "device", "cpu")) for x in (self, other)
    ]
    return join(*_on_parts(torch.where, (1, 2), (condition, *choices), {}))


def _register_sum(name: str) -> None:
    @complex_rule(name, casts=True)
    def call(self: Tensor, *args: Any, dtype: torch.dtype | None) -> Tensor:
        operator = getattr(torch.ops.aten, name)
        self = self.to(dtype or self.dtype)
        if not self.is_complex():
            return operator(self, *args)  # type: ignore[no-any-return]
        return join(*_on_parts(operator, (0,), (self, *args), {}))


for _name in ("sum", "mean", "cumsum"):
    _register_sum(_name)
