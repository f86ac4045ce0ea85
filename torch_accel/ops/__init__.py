"""Rare operators, composed from device operators. Importing a module registers its operators."""

from torch_accel.ops import (  # noqa: F401
    activations,
    ctc,
    distances,
    elementwise,
    embedding_bag,
    histograms,
    margin_losses,
    nested,
    normalization,
    on_demand,
    optimizers,
    order_statistics,
    pooling,
    quantization,
    segments,
    sets,
    slow_convolutions,
    sparse,
    structure,
    transformer,
)
