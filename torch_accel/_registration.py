"""Makes PyTorch's PrivateUse1 backend the "npu" device."""

import atexit
import signal

import torch
from torch.utils import backend_registration

from torch_accel import _C, npu
from torch_accel.integrations import chunked_loss, compile, distributed, huggingface, lightning


def register() -> None:
    backend_registration.rename_privateuse1_backend("npu")
    torch._register_device_module("npu", npu)
    backend_registration.generate_methods_for_privateuse1_backend(for_storage=True)
    chunked_loss.register()
    compile.register()
    distributed.register()
    huggingface.register()
    lightning.register()
    atexit.register(_finish_queued_work)


def _finish_queued_work() -> None:
    """The driver's threads must not still be running kernels when its libraries unload."""
    if not npu.is_initialized():
        return
    # Python's handler could not run until the wait was over.
    handler = signal.getsignal(signal.SIGINT)
    interruptible = handler is signal.default_int_handler
    if interruptible:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        _C.wait_for_autograd()
        for index in range(_C.device_count()):
            npu.synchronize(index)
    finally:
        _C.drain()
        if interruptible:
            signal.signal(signal.SIGINT, handler)
