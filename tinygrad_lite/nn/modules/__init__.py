"""Layers and losses as classes. Each holds its options and parameters, and calls a function."""
