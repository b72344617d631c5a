"""Scaling vectors to a length of 1."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.shapes import Dims
from tinygrad_lite.ops.norms import vector_norm

__all__ = ["normalize"]


def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """Divide each vector along `dim` by its `p`-norm, or by `eps` if that is larger."""
    return input / vector_norm(input, p, dim, keepdim=True).clamp_min(eps)
