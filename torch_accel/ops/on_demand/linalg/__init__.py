"""Dense linear algebra. Each algorithm is written once, for batches of real or complex matrices."""

from torch_accel.ops.on_demand.linalg import (  # noqa: F401
    cholesky,
    cross,
    exponential,
    householder,
    ldl,
    least_squares,
    lu,
    spectral,
    triangular,
)
