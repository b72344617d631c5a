"""Seeing a model's parameters as one long vector."""

from __future__ import annotations

from collections.abc import Iterable

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.ops.joining import cat

__all__ = ["parameters_to_vector", "vector_to_parameters"]


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """Join the parameters' elements in a new vector, through which gradients reach them."""
    return cat([param.reshape(-1) for param in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Make consecutive parts of `vec` the parameters' data. They share its memory."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"vec must be a Tensor, got {type(vec).__name__}")
    params = list(parameters)
    sizes = [param.numel() for param in params]
    if vec.shape[:1] != (sum(sizes),) or vec.numel() != sum(sizes):
        raise RuntimeError(
            f"vec must hold the parameters' {sum(sizes)} elements, got shape {vec.shape}"
        )
    for param, part in zip(params, vec.detach().split(sizes), strict=True):
        param.data = part.view_as(param)
