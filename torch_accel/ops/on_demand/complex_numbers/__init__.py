"""Kernels have only real types, so complex operators work on the real and imaginary parts."""

from torch_accel.ops.on_demand.complex_numbers import (  # noqa: F401
    factories,
    linear,
    pointwise,
    products,
    reductions,
)
