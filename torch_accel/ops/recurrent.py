"""LSTM, GRU and plain recurrent layers, with one product over all time steps for each weight."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from torch_accel.ops._registry import lacks_fp64, original_composite, replace_composite

# Preparing the hidden weight for the kernel takes about as long as this many steps.
_FEW_STEPS = 3


def _states_of(mode: str) -> int:
    return 2 if mode == "lstm" else 1


@dataclass(frozen=True)
class _Layout:
    """Of one layer, whose tensors are the packed input, the first states and the parameters."""

    mode: str
    batch_sizes: list[int]
    directions: int
    has_biases: bool

    @property
    def states(self) -> int:
        return _states_of(self.mode)

    def parameters(self, tensors: Sequence[Tensor], direction: int) -> Sequence[Any]:
        """The two weights and the two biases, which may be None."""
        count = 4 if self.has_biases else 2
        return [*tensors[1 + self.states + direction * count :][:count], None, None][:4]

    def run_composite(self, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        first, parameters = tensors[1 : 1 + self.states], tensors[1 + self.states :]
        results: tuple[Tensor, ...] = original_composite(f"{self.mode}.data")(
            tensors[0],
            torch.tensor(self.batch_sizes, device="cpu"),
            first if self.states > 1 else first[0],
            parameters,
            *(self.has_biases, 1, 0.0, False, self.directions == 2),
        )
        return results


def _are_ordinary(tensors: Sequence[Tensor]) -> bool:
    """False under the transforms and modes that need to see each step's operators."""
    return not (
        torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch.autograd.forward_ad._current_level >= 0
        or any(torch._C._dispatch_isTensorSubclassLike(tensor) for tensor in tensors)
    )


def _joined(parts: Sequence[Tensor], dim: int) -> Tensor:
    return torch.cat(list(parts), dim) if len(parts) > 1 else parts[0]


def _run(
    layout: _Layout, tensors: Sequence[Tensor], saves: bool
) -> tuple[tuple[Tensor, ...], list[Tensor]]:
    """Returns the output with the last states, and what each direction has saved."""
    results = []
    for direction in range(layout.directions):
        input_weight, weight, input_bias, bias = layout.parameters(tensors, direction)
        first = [state[direction] for state in tensors[1 : 1 + layout.states]]
        gates = F.linear(tensors[0], input_weight, input_bias)
        results.append(
            torch.ops.torch_accel._recur(
                layout.mode, gates, weight, bias, first, layout.batch_sizes, direction == 1, saves
            )
        )
    outputs, saved, *states = zip(*results, strict=True)
    return (_joined(outputs, 1), *map(torch.stack, states)), list(saved)


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layout: _Layout, *tensors: Tensor) -> tuple[Tensor, ...]:
        results, saved = _run(layout, tensors, saves=True)
        ctx.layout = layout
        ctx.save_for_backward(*saved, *tensors)
        return results

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        layout, kept, wanted = ctx.layout, ctx.saved_tensors, ctx.needs_input_grad[1:]
        saved, tensors = kept[: layout.directions], kept[layout.directions :]
        if torch.is_grad_enabled() or not _are_ordinary(grads):
            return None, *_composite_gradients(layout, tensors, wanted, grads)
        with torch.autocast("npu", enabled=False):
            return None, *_gradients(layout, tensors, saved, wanted, grads)


def _gradients(
    layout: _Layout,
    tensors: Sequence[Tensor],
    saved: Sequence[Tensor],
    wanted: Sequence[Any],
    grads: Sequence[Tensor],
) -> list[Tensor | None]:
    grad_input, grad_states = None, []
    grad_parameters: list[Tensor | None] = []
    for direction, grad_output in enumerate(grads[0].chunk(layout.directions, 1)):
        input_weight, weight, *_ = layout.parameters(tensors, direction)
        last = [grad[direction] for grad in grads[1:]]
        to_input, to_hidden, *first = torch.ops.torch_accel._recur_backward(
            *(layout.mode, grad_output, weight, saved[direction]),
            *(last, layout.batch_sizes, direction == 1),
        )
        grad_states.append(first)
        if wanted[0]:
            part = to_input @ input_weight
            grad_input = part if grad_input is None else grad_input + part
        learns = layout.parameters(wanted, direction)
        hidden = saved[direction][:, -weight.shape[1] :]
        grad_parameters.append(to_input.T @ tensors[0] if learns[0] else None)
        grad_parameters.append(to_hidden.T @ hidden if learns[1] else None)
        if layout.has_biases:
            grad_parameters += [to_input.sum(0), to_hidden.sum(0)]
    return [grad_input, *map(torch.stack, zip(*grad_states, strict=True)), *grad_parameters]


def _composite_gradients(
    layout: _Layout, tensors: Sequence[Tensor], wanted: Sequence[bool], grads: Sequence[Tensor]
) -> list[Tensor | None]:
    """Slow, but differentiable in turn."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad(), torch.autocast("npu", enabled=False):
        # Aliases keep apart the uses of a tensor that comes twice, or that another depends on.
        aliases = [tensor.view_as(tensor) for tensor in tensors]
        results = layout.run_composite(aliases)
    inputs = [alias for alias, wants in zip(aliases, wanted, strict=True) if wants]
    found = iter(torch.autograd.grad(results, inputs, grads, create_graph=create_graph))
    return [next(found) if wants else None for wants in wanted]


def _suits_kernel(data: Tensor, steps: int, others: Sequence[Tensor]) -> bool:
    tensors = [data, *others]
    return (
        _are_ordinary(tensors)
        and steps >= _FEW_STEPS
        and data.is_floating_point()
        and not lacks_fp64(data)
        and all(t.device == data.device and t.dtype == data.dtype and t.numel() for t in tensors)
    )


def _run_layers(
    layout: _Layout,
    data: Tensor,
    first: Sequence[Tensor],
    parameters: Sequence[Tensor],
    layers: int,
    dropout: float,
) -> list[Tensor]:
    autocasts = torch.is_autocast_enabled("npu") and data.dtype != torch.float64
    dtype = torch.get_autocast_dtype("npu") if autocasts else data.dtype
    wide = torch.promote_types(data.dtype, torch.float32)
    count, states = len(parameters) // layers, []
    with torch.autocast("npu", enabled=False):
        for layer in range(layers):
            if layer and dropout:
                data = F.dropout(data, dropout)
            own = [state.narrow(0, layer * layout.directions, layout.directions) for state in first]
            tensors = [t.to(wide) for t in (data, *own, *parameters[layer * count :][:count])]
            if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
                data, *last = _Layer.apply(layout, *tensors)
            else:
                data, *last = _run(layout, tensors, saves=False)[0]
            states.append(last)
    return [t.to(dtype) for t in (data, *(_joined(s, 0) for s in zip(*states, strict=True)))]


def _register(mode: str, overload: str) -> None:
    is_packed = overload == "data"

    def kernel(data: Tensor, *args: Any) -> Any:
        hidden, parameters, has_biases, layers, dropout, trains, both_ways = args[is_packed:][:7]
        first = hidden if mode == "lstm" else [hidden]
        batch_first = not is_packed and args[-1]
        if is_packed:
            steps = len(args[0]) if data.dim() == 2 else 0
        else:
            steps = data.shape[batch_first] if data.dim() == 3 else 0
        count = layers * (1 + both_ways) * (4 if has_biases else 2)
        # Projections, mixed types and bad arguments are left to PyTorch.
        is_complete = len(first) == _states_of(mode) and len(parameters) == count > 0
        if not (is_complete and _suits_kernel(data, steps, [*first, *parameters])):
            return original_composite(f"{mode}.{overload}")(data, *args)

        data = data.transpose(0, 1) if batch_first else data
        batch_sizes = args[0].tolist() if is_packed else [data.shape[1]] * steps
        layout = _Layout(mode, batch_sizes, 1 + both_ways, has_biases)
        output, *last = _run_layers(
            layout, data.flatten(0, -2), first, parameters, layers, dropout if trains else 0
        )
        # A tracked view could not be detached in place.
        output = torch.ops.aten._unsafe_view(output, (*data.shape[:-1], -1))
        return output.transpose(0, 1) if batch_first else output, *last

    replace_composite(f"{mode}.{overload}", kernel)


for _mode in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
    _register(_mode, "input")
    _register(_mode, "data")
