"""Rare operators, composed from device operators. Importing a module registers its operators."""

from torch_accel.ops import on_demand  # noqa: F401
