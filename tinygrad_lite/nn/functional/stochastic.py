"""Activations that draw random numbers."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.nn.functional.activations import leaky_relu

__all__ = ["gumbel_softmax", "rrelu"]


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """Apply `leaky_relu` with uniform random slopes if `training`, and else with their mean.

    Shapes: (*) -> (*), element by element.
    """
    if lower > upper:
        raise RuntimeError(f"rrelu needs lower <= upper, got {lower} and {upper}")
    if not (training and input.is_floating_point()):
        return leaky_relu(input, (lower + upper) / 2, inplace)
    negative, slopes = input <= 0, input.new_ones(input.shape)
    draws = input.new_empty(int(negative.sum()), dtype=dtypes.float64).uniform_(lower, upper)
    slopes[negative] = draws.to(input.dtype)
    return input.mul_(slopes) if inplace else input * slopes


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """Draw a relaxed one-hot sample, `softmax((logits + Gumbel noise) / tau)` (Jang et al., 2017).

    With `hard` the result is one-hot, and has the gradient of the relaxed sample. `eps` is the
    least exponential draw whose logarithm is taken.

    Shapes: (*) -> (*), with the classes along `dim`.

    >>> F.gumbel_softmax(torch.tensor([0.0, 50.0, 0.0]), hard=True)
    tensor([0., 1., 0.])
    """
    draws = logits.new_empty(logits.shape).exponential_().clamp(min=eps)
    soft = ((logits - draws.log()) / tau).softmax(dim)
    if not hard:
        return soft
    chosen = soft.new_zeros(soft.shape).scatter_(dim, soft.argmax(dim, keepdim=True), 1.0)
    return chosen + (soft - soft.detach())
