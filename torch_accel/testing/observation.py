"""Run a call on private copies of its arguments, and record all that it computed or changed."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from torch_accel import npu
from torch_accel.testing.placement import Placement, whole_storage

_SEED = 0
_PLAIN_TYPES = (type(None), bool, int, str, bytes, torch.Size, torch.dtype)


@dataclasses.dataclass
class Observation:
    """The results of one run, on the host, under names fit for a failure message."""

    values: dict[str, Any] = dataclasses.field(default_factory=dict)
    output_devices: dict[str, torch.device] = dataclasses.field(default_factory=dict)
    # The layer that owns the parameter, for each parameter gradient.
    layers: dict[str, str] = dataclasses.field(default_factory=dict)

    def strays(self) -> list[str]:
        """A line for each output that is not on npu."""
        devices = self.output_devices.items()
        return [f"{name} is on {where}" for name, where in devices if where.type != "npu"]


class Call:
    """A function or module with its arguments. Every run gets the same seed and cotangents."""

    def __init__(
        self, fn: Callable[..., Any], inputs: Sequence[Any], keyword_inputs: Mapping[str, Any]
    ) -> None:
        if not callable(fn):
            raise TypeError(f"expected a function or a module, but got {type(fn).__name__}")
        self._fn = fn
        self._arguments = (tuple(inputs), dict(keyword_inputs))
        self._cotangents: dict[tuple[str, torch.Size], Tensor] = {}
        self._generator = torch.Generator().manual_seed(_SEED)

    def observe(
        self,
        device: str,
        *,
        in_fp64: bool = False,
        backward: bool = True,
        watch: Callable[[nn.Module | None], AbstractContextManager[Any]] = nullcontext,
    ) -> Observation:
        """`watch` is given the module's copy, and its result encloses both passes."""
        place = Placement(device, in_fp64=in_fp64)
        fn, model = _place_callable(self._fn, place)
        inputs, keyword_inputs = pytree.tree_map(place, self._arguments)
        # Listed before the call, which may empty the containers.
        arguments = {
            "": model,
            **named_leaves("input", inputs),
            **named_leaves("input", keyword_inputs),
        }

        with torch.random.fork_rng(range(npu.device_count()), device_type="npu"):
            torch.manual_seed(_SEED)
            with watch(model):
                outputs = named_leaves("output", fn(*inputs, **keyword_inputs))
                if backward:
                    self._backward(outputs)

        observation = Observation()
        for name, output in outputs.items():
            observation.values[name] = _comparable_output(name, output)
            if isinstance(output, Tensor):
                observation.output_devices[name] = output.device
        for name, argument in arguments.items():
            if isinstance(argument, Tensor):
                observation.values.update(_tensor_effects(name, argument))
            elif isinstance(argument, nn.Module):
                _record_module(observation, name, argument)
        return observation

    def _backward(self, outputs: Mapping[str, Any]) -> None:
        roots = {
            name: output
            for name, output in outputs.items()
            if isinstance(output, Tensor) and output.requires_grad
        }
        if roots:
            cotangents = [self._cotangent(name, root) for name, root in roots.items()]
            torch.autograd.backward(list(roots.values()), cotangents)

    def _cotangent(self, name: str, output: Tensor) -> Tensor:
        # Random, because all ones would give softmax and the norms a gradient of zero.
        key = (name, output.shape)
        if key not in self._cotangents:
            self._cotangents[key] = torch.randn(
                output.shape, dtype=output.dtype, device="cpu", generator=self._generator
            )
        return self._cotangents[key].to(output.device, output.dtype, copy=True)


def _place_callable(
    fn: Callable[..., Any], place: Placement
) -> tuple[Callable[..., Any], nn.Module | None]:
    if isinstance(fn, nn.Module):
        return place(fn), place(fn)
    owner = getattr(fn, "__self__", None)
    if isinstance(owner, nn.Module):
        return getattr(place(owner), fn.__name__), place(owner)
    return fn, None


def named_leaves(prefix: str, tree: Any) -> dict[str, Any]:
    leaves = {}
    for path, leaf in pytree.tree_leaves_with_path(tree):
        name = prefix + pytree.keystr(path)
        if dataclasses.is_dataclass(leaf):
            for field in dataclasses.fields(leaf):
                leaves.update(named_leaves(f"{name}.{field.name}", getattr(leaf, field.name)))
        else:
            leaves[name] = leaf
    return leaves


def _on_host(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.detach().cpu()


def _comparable_output(name: str, output: Any) -> Any:
    if isinstance(output, Tensor):
        return _on_host(output)
    if isinstance(output, (float, complex, *_PLAIN_TYPES)):
        return output
    raise TypeError(
        f"cannot compare {name}, of type {type(output).__name__}: return tensors and plain values, "
        "in tuples, lists, dicts or dataclasses"
    )


def _tensor_effects(name: str, tensor: Tensor) -> Iterator[tuple[str, Tensor | None]]:
    yield f"{name} after the call", _on_host(tensor)
    if tensor.layout == torch.strided and whole_storage(tensor).numel() > tensor.numel():
        # A write through a view must leave the gaps between its elements alone.
        yield f"storage of {name} after the call", _on_host(whole_storage(tensor))
    if tensor.is_leaf and tensor.requires_grad:
        yield f"gradient of {name}", _on_host(tensor.grad)


def _record_module(observation: Observation, prefix: str, module: nn.Module) -> None:
    for name, parameter in module.named_parameters(prefix):
        observation.values[f"parameter {name}"] = _on_host(parameter)
        gradient = f"gradient of parameter {name}"
        observation.values[gradient] = _on_host(parameter.grad)
        observation.layers[gradient] = name.rpartition(".")[0]
    for name, buffer in module.named_buffers(prefix):
        observation.values[f"buffer {name}"] = _on_host(buffer)
