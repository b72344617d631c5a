"""Timing work here and under PyTorch and JAX. Run `python -m tinygrad_lite.benchmark --help`.

Peers are named as data, and only worker processes import them.
"""
