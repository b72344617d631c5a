"""Layers whose weights are laid out ahead of time, for `compile`."""
