"""The layer that is linear in each of two inputs."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops.products import linear

__all__ = ["bilinear"]


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `input1 @ weight[k] @ input2 + bias[k]` for each k, along the last dimension.

    Shapes: inputs (*, A) and (*, B), weight (K, A, B) and bias (K,) -> (*, K).
    """
    x, y, w = (array_of(tensor).shape for tensor in (input1, input2, weight))
    if len(w) != 3 or x[:-1] != y[:-1] or x[-1:] + y[-1:] != w[1:]:
        raise RuntimeError(f"bilinear expects (*, A), (*, B) and (K, A, B), got {x}, {y} and {w}")
    if bias is not None and bias.shape != w[:1]:
        raise RuntimeError(f"expected a bias of shape {w[:1]}, got {tuple(bias.shape)}")
    if w[0] > w[2]:  # of the two products that could come first, take the smaller
        return linear(
            (input1.unsqueeze(-1) * input2.unsqueeze(-2)).flatten(-2), weight.flatten(1), bias
        )
    out = (linear(input2, weight.flatten(0, 1)).unflatten(-1, w[:2]) * input1.unsqueeze(-2)).sum(-1)
    return out if bias is None else out + bias
