"""Rare operators, composed from device operators. Importing a module registers its operators."""
