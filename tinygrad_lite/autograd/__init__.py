"""Gradients on request."""

from tinygrad_lite.autograd.gradients import grad

__all__ = [
    "grad",
]  # fmt: skip
