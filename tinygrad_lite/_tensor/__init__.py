"""The `Tensor` class: its properties, its methods and its text."""

from tinygrad_lite._tensor.tensor import Tensor, is_tensor, listed

__all__ = ["Tensor", "is_tensor", "listed"]
