"""Zeroing parts of the input at random (Srivastava et al., 2014)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops.arithmetic import MUL
from tinygrad_lite.ops.generator import memory_order
from tinygrad_lite.ops.random import floating
from tinygrad_lite.ops.sampling import COINS

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "alpha_dropout", "dropout", "dropout1d", "dropout2d", "dropout3d", "feature_alpha_dropout",
]  # fmt: skip

_SELU_FLOOR = -1.7580993408473766


def check_probability(p: float) -> None:
    """Raise unless `p` can be the probability of dropping."""
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")


def _drop(input: Tensor, p: float, training: bool, inplace: bool, spatial: int = 0) -> Tensor:
    """Multiply by a random mask, which is constant along the last `spatial` dimensions."""
    array = array_of(input)
    check_probability(p)
    if not training or p == 0 or array.size == 0:
        return input
    if p == 1 or input.is_meta:
        return input.mul_(0) if inplace else input * 0
    dtype, keep = floating(array.dtype, "dropout"), 1 - float(p)
    if spatial:
        shape, order = array.shape[:-spatial] + (1,) * spatial, None
    else:
        shape, order = array.shape, memory_order(array)
    # PyTorch divides in the input's dtype.
    mask = COINS.new(None, shape, order, dtype, keep, 1 / float(dtype.type(keep)))
    return input.mul_(mask) if inplace else apply(MUL, input, mask)


def _check_rank(name: str, input: Tensor, least: int) -> None:
    shape = array_of(input).shape
    if len(shape) not in (least, least + 1):
        raise RuntimeError(f"{name} expects {least} or {least + 1} dimensions, got shape {shape}")


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p` and divide the rest by 1 - p, if `training`.

    The division keeps each element's expected value (Srivastava et al., 2014). `training` is True
    unless given, so in a module pass `self.training`.

    Shapes: (*) -> (*).

    >>> F.dropout(torch.ones(1000), p=0.75).unique()
    tensor([0., 4.])
    """
    return _drop(input, p, training, inplace)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero each channel with probability `p` and divide the rest by 1 - p, if `training`.

    Shapes: ([N,] C, L), and the result has the same.
    """
    _check_rank("dropout1d", input, 2)
    return _drop(input, p, training, inplace, 1)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero each channel with probability `p` and divide the rest by 1 - p, if `training`.

    Shapes: (N, C, H, W), and the result has the same. As in PyTorch, the first two dimensions are
    N and C even if there are more or fewer than four.
    """
    shape = array_of(input).shape
    if len(shape) < 2:
        raise RuntimeError(f"dropout2d expects at least 2 dimensions, got shape {shape}")
    return _drop(input, p, training, inplace, len(shape) - 2)


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero each channel with probability `p` and divide the rest by 1 - p, if `training`.

    Shapes: ([N,] C, D, H, W), and the result has the same.
    """
    _check_rank("dropout3d", input, 4)
    return _drop(input, p, training, inplace, 3)


def _saturate(input: Tensor, p: float, training: bool, inplace: bool, spatial: int) -> Tensor:
    if not (training and 0 < p < 1):
        return _drop(input, p, training, inplace)
    kept = input.new_empty(input.shape[: input.ndim - spatial] + (1,) * spatial).bernoulli_(1 - p)
    gain = ((1 + p * _SELU_FLOOR**2) * (1 - p)) ** -0.5
    scale, shift = kept * gain, (1 - p - kept) * (gain * _SELU_FLOOR)
    return input.mul_(scale).add_(shift) if inplace else input * scale + shift


def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Set elements to the floor of `selu` with probability `p`, if `training`.

    A scale and a shift then restore a mean of 0 and a variance of 1 (Klambauer et al., 2017).

    Shapes: (*) -> (*).
    """
    return _saturate(input, p, training, inplace, 0)


def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Apply `alpha_dropout` to whole channels.

    Shapes: (N, C, *) -> (N, C, *).
    """
    shape = array_of(input).shape
    if len(shape) < 2 and training and 0 < p < 1:
        raise RuntimeError(f"feature_alpha_dropout expects (N, C, *), got shape {shape}")
    return _saturate(input, p, training, inplace, len(shape) - 2)
