"""Products of vectors and matrices other than the plain matrix product."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tinygrad_lite.core.shapes import existing_axis
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops.einsum import tensordot
from tinygrad_lite.ops.joining import stack
from tinygrad_lite.ops.products import added_to, dot, outer

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["addbmm", "addr", "cross", "ger", "inner", "kron", "vdot"]


def ger(input: Tensor, vec2: Tensor) -> Tensor:
    """Return `outer(input, vec2)`."""
    return outer(input, vec2)


def vdot(input: Tensor, other: Tensor) -> Tensor:
    """Return `dot(input, other)`."""
    return dot(input, other)


def inner(input: Tensor, other: Tensor) -> Tensor:
    """Multiply, and add up along the last dimension of each."""
    if not (array_of(input).ndim and array_of(other, "other").ndim):
        return input * other
    return tensordot(input, other, ([-1], [-1]))


def kron(input: Tensor, other: Tensor) -> Tensor:
    """Return the Kronecker product: a block `a * other` for each element `a` of `input`."""
    ndim = max(array_of(input).ndim, array_of(other, "other").ndim)
    outside, inside = ((1,) * (ndim - x.ndim) + tuple(x.shape) for x in (input, other))
    blocks = input.reshape([n for size in outside for n in (size, 1)])
    blocks = blocks * other.reshape([n for size in inside for n in (1, size)])
    return blocks.reshape([m * n for m, n in zip(outside, inside, strict=True)])


def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """Return the cross products along `dim`, by default the first dimension of size 3."""
    first, second = array_of(input).shape, array_of(other, "other").shape
    if dim is None:
        dim = first.index(3) if 3 in first else -1
    axis = existing_axis(dim, len(first))
    if len(first) != len(second) or not first[axis] == second[axis] == 3:
        raise RuntimeError(f"cross needs size 3 in dimension {dim}, got {first} and {second}")
    (a, b, c), (x, y, z) = input.unbind(axis), other.unbind(axis)
    return stack([b * z - c * y, c * x - a * z, a * y - b * x], axis)


def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """Return `beta * input + alpha * outer(vec1, vec2)`."""
    return added_to(input, outer(vec1, vec2), beta, alpha)


def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2).sum(0)`."""
    first, second = array_of(batch1, "batch1").shape, array_of(batch2, "batch2").shape
    if len(first) != 3 or len(second) != 3 or (first[0], first[2]) != second[:2]:
        raise RuntimeError(f"addbmm needs shapes (b, n, m) and (b, m, p), got {first} and {second}")
    return added_to(input, tensordot(batch1, batch2, ([0, 2], [0, 1])), beta, alpha)


def linalg_cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """Return the cross products along `dim`."""
    return cross(input, other, dim)


def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """Return the dot products along `dim`. The other dimensions broadcast."""
    if array_of(x, "x").dtype != array_of(y, "y").dtype or not x.is_floating_point():
        raise RuntimeError(f"vecdot expects one floating dtype, got {x.dtype} and {y.dtype}")
    return (x * y).sum(dim)
