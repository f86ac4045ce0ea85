"""RMS norm's gradient in a dtype that the kernel lacks. The CPU has no kernel to fall back to."""

from torch_accel.ops._registry import decomposition
from torch_accel.ops.on_demand.rules import rule

rule("_fused_rms_norm_backward")(decomposition("_fused_rms_norm_backward"))
