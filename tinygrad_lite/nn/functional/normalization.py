"""Normalising each example by its own statistics."""

from __future__ import annotations

from collections.abc import Sequence

from tinygrad_lite._tensor import Tensor

__all__ = ["layer_norm"]


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Give the trailing `normalized_shape` mean 0 and variance 1, then scale and shift."""
    count = len(normalized_shape)
    if not count or input.shape[-count:] != tuple(normalized_shape):
        raise RuntimeError(f"expected an input ending in {normalized_shape}, got {input.shape}")
    axes = tuple(range(-count, 0))
    gaps = input - input.mean(axes, True)
    out = gaps * ((gaps * gaps).mean(axes, True) + eps).rsqrt()
    out = out if weight is None else out * weight
    return out if bias is None else out + bias
