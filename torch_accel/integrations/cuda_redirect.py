"""Sends a program's CUDA calls to npu.

Only calls that can name a device are wrapped. A function mode would be shorter, but it would slow
every operator and attribute of a tensor, and would reach only the thread that entered it.
"""

import functools
import inspect
import os
import re
from types import ModuleType
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.jit import _builtins
from torch.nn.parameter import UninitializedTensorMixin  # type: ignore[attr-defined]
from torch.utils import _device
from torch.utils._pytree import tree_map_only

from torch_accel import npu
from torch_accel.integrations.import_hooks import after_import
from torch_accel.integrations.rewriting import rewrite_arguments, use_gloo_for
from torch_accel.npu import _legacy_types

_CUDA_NAME = re.compile(r"cuda(:\d+)?|torch\.cuda\.\w+Tensor")
# Anything below 20 is asked before PyTorch's own loader of CUDA storages.
_CHECKPOINT_PRIORITY = 19


@functools.cache
def apply() -> None:
    """Lasts for the rest of the process. Further calls do nothing."""
    _redirect_factories()
    _redirect_tensors()
    _redirect_module(torch.cuda, npu)
    _complete_cuda_module()
    _redirect_default_type()
    _redirect_mixed_precision()
    _redirect_data_parallel()
    torch.serialization.register_package(_CHECKPOINT_PRIORITY, lambda _: None, _restore_on_npu)

    activities: Any = torch.profiler.ProfilerActivity
    activities.CUDA = activities.PrivateUse1
    for name in ("Event", "Generator", "Stream"):
        rewrite_arguments(torch, name, _to_npu)
    rewrite_arguments(_device.DeviceContext, "__init__", _to_npu)
    # Otherwise transformers fetches CUDA binaries for a model that it loads to "cuda".
    os.environ.setdefault("USE_HUB_KERNELS", "0")
    use_gloo_for("nccl")
    rewrite_arguments(torch.distributed, "init_process_group", _to_npu)
    after_import(
        "torch.distributed.device_mesh",
        lambda module: rewrite_arguments(module.DeviceMesh, "__init__", _to_npu),
    )


def _to_npu(value: Any) -> Any:
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("npu", value.index)
    if isinstance(value, str) and _CUDA_NAME.fullmatch(value):
        return value.replace("cuda", "npu")
    return value


def _redirect_factories() -> None:
    # A default device applies to this set, which is cached: it must hold the original functions.
    names = {function.__name__ for function in _device._device_constructors()}
    names |= {
        schema.name.removeprefix("aten::")
        for schema in torch._C._jit_get_all_schemas()
        if any(argument.name == "device" for argument in schema.arguments)
    }
    owners = {"": torch, "fft_": torch.fft, "nested_": torch.nested}
    for prefix, owner in owners.items():
        for name, function in list(vars(owner).items()):
            is_public = inspect.isroutine(function) and not name.startswith("_")
            if is_public and {name, prefix + name} & names:
                operator = _builtins._find_builtin(function)
                rewrite_arguments(owner, name, _to_npu)
                if operator:  # TorchScript knows its built-in functions by identity.
                    _builtins._register_builtin(getattr(owner, name), operator)


def _redirect_tensors() -> None:
    tensor: Any = Tensor
    for name in ["to", "type", *(name for name in dir(Tensor) if name.startswith("new"))]:
        rewrite_arguments(Tensor, name, _to_npu)
    tensor.cuda = _tensor_cuda
    tensor.is_cuda = tensor.is_npu
    after_import("torch._dynamo.variables.tensor", _trace_is_cuda)
    tensor.__cuda_array_interface__ = property(_no_cuda_array)
    # Lazy modules' parameters allow a few methods, by identity.
    UninitializedTensorMixin._allowed_methods.append(tensor.to)
    for storage in (torch.UntypedStorage, torch.TypedStorage):
        setattr(storage, "cuda", _storage_cuda)  # noqa: B010


def _trace_is_cuda(module: ModuleType) -> None:
    """Dynamo would answer from the device's type, and compile the other branch."""

    def is_cuda(variable: Any, _: object) -> Any:
        return variable.device and module.ConstantVariable.create(variable.device.type == "npu")

    module.TensorVariable.method_attr_is_cuda = is_cuda


def _no_cuda_array(_: Tensor) -> NoReturn:
    """PyTorch's own trusts is_cuda, and would hand out an address that CUDA does not know."""
    raise AttributeError("__cuda_array_interface__ is not available: CUDA is redirected to npu")


def _npu_device(device: Any) -> torch.device:
    if isinstance(device, int):
        return torch.device("npu", device)
    if (named := torch.device(_to_npu(device or "npu"))).type != "npu":
        raise RuntimeError(f"Invalid device, must be cuda device, but got {device}")
    return named


def _tensor_cuda(
    self: Tensor,
    device: Any = None,
    non_blocking: bool = False,
    memory_format: torch.memory_format = torch.preserve_format,
) -> Tensor:
    return self.to(_npu_device(device), non_blocking=non_blocking, memory_format=memory_format)


def _storage_cuda(self: Any, device: Any = None, non_blocking: bool = False) -> Any:
    return self.to(device=_npu_device(device), non_blocking=non_blocking)


def _redirect_module(cuda: ModuleType, ours: ModuleType) -> None:
    for name, value in list(vars(ours).items()):
        if name.startswith("_") or name not in vars(cuda):
            continue
        if isinstance(value, ModuleType):
            # torch.cuda.amp is written over torch.amp, which is redirected.
            if value.__name__ == f"{ours.__name__}.{name}" and name != "amp":
                _redirect_module(getattr(cuda, name), value)
        elif getattr(value, "__module__", "").startswith("torch_accel"):
            setattr(cuda, name, value)
            rewrite_arguments(cuda, name, _to_npu)


def _complete_cuda_module() -> None:
    """What torch.npu has no public name for, or only looks up when asked."""
    cuda = vars(torch.cuda)
    del cuda["default_generators"]
    cuda.update(
        _legacy_types.TYPES,
        __getattr__=npu.__getattr__,
        _is_in_bad_fork=npu._is_in_bad_fork,
        ipc_collect=lambda: None,
    )
    # These only label the timeline of NVIDIA's profiler.
    for name in ("mark", "range_end", "range_pop", "range_push", "range_start"):
        vars(torch.cuda.nvtx)[name] = lambda *args, **kwargs: 0


def _redirect_default_type() -> None:
    set_default_type, chose_device = torch.set_default_tensor_type, False

    def set_default_tensor_type(t: Any) -> None:
        nonlocal chose_device
        kind = _legacy_types.find(_to_npu(t))
        # A CPU type leaves alone a default device that the program has set itself.
        if kind or chose_device:
            torch.set_default_device("npu" if kind else None)
        chose_device = kind is not None
        set_default_type(kind.on_cpu if kind else t)

    vars(torch)["set_default_tensor_type"] = set_default_tensor_type


def _redirect_data_parallel() -> None:
    """Its scatter and gather exist only for CUDA, so the whole batch runs on the first device."""

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        device = self.src_device_obj if self.device_ids else "cpu"
        args, kwargs = tree_map_only(Tensor, lambda x: x.to(device), (args, kwargs))
        return self.module(*args, **kwargs)

    setattr(torch.nn.DataParallel, "forward", forward)  # noqa: B010


def _redirect_mixed_precision() -> None:
    rewrite_arguments(torch.autocast, "__init__", _to_npu)
    for name in ("custom_fwd", "custom_bwd", "is_autocast_available"):
        rewrite_arguments(torch.amp, name, _to_npu)
    for name in ("get_autocast_dtype", "set_autocast_dtype"):
        rewrite_arguments(torch, name, _to_npu)

    # These mean CUDA when they are given no device.
    make_scaler, is_enabled = torch.GradScaler.__init__, torch.is_autocast_enabled
    set_enabled = torch.set_autocast_enabled

    def scaler_init(self: Any, device: str = "cuda", *args: Any, **kwargs: Any) -> None:
        make_scaler(self, _to_npu(device), *args, **kwargs)

    def is_autocast_enabled(device_type: str = "cuda") -> bool:
        return is_enabled(_to_npu(device_type))

    def set_autocast_enabled(device_type: Any = "cuda", enabled: bool | None = None) -> None:
        if enabled is None:
            device_type, enabled = "cuda", device_type
        set_enabled(_to_npu(device_type), enabled)

    setattr(torch.GradScaler, "__init__", scaler_init)  # noqa: B010
    _builtins._register_builtin(is_autocast_enabled, "aten::is_autocast_enabled")
    vars(torch).update(
        is_autocast_enabled=is_autocast_enabled,
        set_autocast_enabled=set_autocast_enabled,
        get_autocast_gpu_dtype=lambda: torch.get_autocast_dtype("npu"),
        set_autocast_gpu_dtype=lambda dtype: torch.set_autocast_dtype("npu", dtype),
    )


def _restore_on_npu(storage: Any, location: str) -> Any:
    if not _CUDA_NAME.fullmatch(location):
        return None
    return torch.serialization.default_restore_location(storage, _to_npu(location))
