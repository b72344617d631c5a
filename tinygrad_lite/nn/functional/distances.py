"""How alike, or how far apart, pairs of vectors are, and unit vectors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.builtin_ops import CAST
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import KernelResult, Op, apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.core.shapes import Dims, axes_of, axis_of
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import distances_loops as loops, sums
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.launch import Builder, kernel_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.arithmetic import DIV, MUL, SUB
from tinygrad_lite.ops.conversion import cast
from tinygrad_lite.ops.cosine import row_cosine
from tinygrad_lite.ops.distances import CDIST, distance_rule
from tinygrad_lite.ops.norms import NORM, SAFE_SCALE, is_safe, vector_norm
from tinygrad_lite.ops.products import MATMUL
from tinygrad_lite.ops.selection import where

__all__ = ["cosine_similarity", "normalize", "pairwise_distance", "pdist"]

_ELEMENTS_PER_BLOCK, _TERMS_PER_BLOCK = 1 << 13, 1 << 17
_WIDE = dtypes.float64.numpy


def _of_row_pairs(
    name: str, definition: Any, build: Builder, build_gradient: Builder, notes_per_row: int
) -> Op:
    """Make an op that takes rows from `as_rows`, the result's dtype, and its kernel's options."""

    def blocks(x: Any, y: Any) -> tuple[Any, ...]:
        length = x.shape[-1]
        rows = copies.contiguous(x), copies.contiguous(y)
        return x.size // length, _ELEMENTS_PER_BLOCK // length + 1, *rows, length

    def plan(planner: Planner, wanted: Wanted, x: Any, y: Any, dtype: Any, options: Any) -> Any:
        values = planner.empty(x.shape[:-1], _WIDE)
        notes = planner.empty((values.size, notes_per_row), _WIDE) if any(wanted) else None
        planner.launch(build(x.dtype), *blocks(x, y), values, notes, options)
        values = values if dtype.numpy == _WIDE else copies.copy(values, dtype.numpy)
        return (values,) if notes is None else (values, notes)

    def pullback(wanted: Wanted, inputs: Any, notes: Any, grad: Array) -> Any:
        x, y = inputs[:2]
        grads = tuple(memory.empty(x.shape, x.dtype) if each else None for each in wanted[:2])
        build_gradient(x.dtype)(*blocks(x, y), np.ascontiguousarray(grad, _WIDE), *notes, grads)
        return grads

    return Op(name, Routine(plan=plan), definition=definition, pullback=pullback)


def _cosine(x: Tensor, y: Tensor, dtype: dtypes.dtype, options: tuple[float, float]) -> Tensor:
    return cast(row_cosine(x.double(), y.double(), *options), dtype)


def _distance(
    x: Tensor, y: Tensor, dtype: dtypes.dtype, options: tuple[float], p: float = 2
) -> Tensor:
    (eps,) = options
    difference = x.double() - y.double() + eps
    if x.dtype is dtypes.float64 and np.isinf(difference._array).any():
        # The difference of two halves cannot overflow, so it still has a direction.
        scale = where(difference.isinf().any(-1, True), 0.5, 1.0).double()
        return vector_norm(x * scale - y * scale + eps * scale, p, -1) / scale.squeeze(-1)
    return cast(vector_norm(difference, p, -1), dtype)


# The options are (eps, padding), and (eps,).
COSINE = _of_row_pairs("cosine_similarity", _cosine, loops.cosine, loops.cosine_gradient, 5)
_EUCLIDEAN = _of_row_pairs(
    "pairwise_distance", _distance, loops.euclidean, loops.euclidean_gradient, 2
)


def as_rows(name: str, x1: Tensor, x2: Tensor) -> tuple[Tensor, Tensor]:
    """Give two tensors one floating dtype, and one shape of at least one dimension."""
    first, second = array_of(x1, "x1"), array_of(x2, "x2")
    if first.dtype is not second.dtype or first.dtype.kind not in FLOATING:
        common = dtypes.result_type([first, second])
        dtype = dtypes.BY_NUMPY[common] if common.kind in FLOATING else dtypes.get_default_dtype()
        x1, x2 = cast(x1, dtype), cast(x2, dtype)
    if first.shape == second.shape and first.ndim:
        return x1, x2
    try:
        shape = np.broadcast_shapes(first.shape, second.shape, (1,))
    except ValueError:
        raise RuntimeError(
            f"{name}: shapes {first.shape} and {second.shape} do not broadcast to one shape"
        ) from None
    return x1.expand(shape), x2.expand(shape)


def row_distance(x: Tensor, y: Tensor, p: float, eps: float, dtype: dtypes.dtype) -> Tensor:
    """Return `pairwise_distance` in `dtype`, for the results of `as_rows`."""
    if p == 2:
        return apply(_EUCLIDEAN, x, y, dtype, (float(eps),))
    return _distance(x, y, dtype, (eps,), p)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """Return `x1·x2 / (max(|x1|, eps) max(|x2|, eps))` along `dim`.

    Shapes: the inputs broadcast to one shape, and the result has that without `dim`.

    >>> F.cosine_similarity(torch.tensor([[1.0, 0.0]]), torch.tensor([[3.0, 4.0], [-2.0, 0.0]]))
    tensor([ 0.6000, -1.0000])
    """
    if (
        array_of(x1, "x1").dtype.kind not in FLOATING
        and array_of(x2, "x2").dtype.kind not in FLOATING
    ):
        raise RuntimeError(
            f"cosine_similarity needs floating point input, got {x1.dtype}; use .float()"
        )
    if not eps >= 0:
        raise RuntimeError(f"cosine_similarity: eps must not be negative, got {eps}")
    x1, x2 = as_rows("cosine_similarity", x1, x2)
    ndim = x1._array.ndim
    axis = axis_of(dim, ndim)
    if axis != ndim - 1:
        order = [*range(axis), *range(axis + 1, ndim), axis]
        x1, x2 = x1.permute(order), x2.permute(order)
    return apply(COSINE, x1, x2, x1.dtype, (float(eps), 0.0))


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """Return the `p`-norm of `x1 - x2 + eps` along the last dimension.

    Shapes: inputs that broadcast to (*, D) -> (*), or (*, 1) with `keepdim`.

    >>> F.pairwise_distance(torch.tensor([[3.0, 4.0], [0.0, 2.0]]), torch.zeros(2), eps=0)
    tensor([5., 2.])
    """
    x, y = as_rows("pairwise_distance", x1, x2)
    distances = row_distance(x, y, p, eps, x.dtype)
    return distances.unsqueeze(-1) if keepdim and (x1.ndim or x2.ndim) else distances


def _unit_vectors(x: Tensor, p: float, axes: tuple[int, ...], eps: float) -> Tensor:
    if p <= 0:  # such a norm cannot overflow
        return x / vector_norm(x, p, axes, True).clamp_min(eps)
    scale = apply(SAFE_SCALE, x, axes, 1.0)
    x = x * scale
    return x / vector_norm(x, p, axes, True).clamp_min(eps * scale)


def _unscaled(wanted: Wanted, x: Array, p: float, axes: Any, eps: float) -> KernelResult:
    if not x.ndim or not (norm := NORM(x, p, axes, True)).max() < np.inf:
        return None
    divisor = np.maximum(norm, eps)

    def pullback(grad: Array) -> tuple[Array]:
        direct = DIV(grad, divisor)
        of_norm = np.where(norm >= eps, sums.total(MUL(direct, x), axes) / divisor, 0)
        return (SUB(direct, NORM.rules[0](of_norm, x, p, axes, norm)),)  # type: ignore[misc]

    return DIV(x, divisor), pullback


_NORMALIZE = Op("normalize", Routine(driver=_unscaled), definition=_unit_vectors)


def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    """Divide each vector along `dim` by its `p`-norm, or by `eps` if that is larger.

    Shapes: (*) -> (*).

    >>> F.normalize(torch.tensor([[3.0, 4.0], [0.0, 0.0]]))
    tensor([[0.6000, 0.8000],
            [0.0000, 0.0000]])
    """
    array = array_of(input)
    if array.dtype.kind not in FLOATING:
        raise RuntimeError(f"a norm needs a floating point input, got {input.dtype}; use .float()")
    return apply(_NORMALIZE, input, float(p), axes_of(dim, array.ndim), float(eps))


def _pair_sums(x: Array, p: float) -> Array:
    from scipy.spatial import distance

    found: Array = distance.pdist(x, "cityblock" if p == 1 else "sqeuclidean")
    return found


def _plan_pair_sums(planner: Planner, x: Any, p: float) -> Any:
    out, grain = planner.empty((math.comb(len(x), 2),), _WIDE), _TERMS_PER_BLOCK // (x.size + 1)
    kernel = kernel_of(loops.pair_sums, x.dtype, _WIDE, (int, int), int)
    planner.launch(kernel, len(x), max(grain, 8), copies.contiguous(x), out, x.shape, p)
    return out


def _squared_distances_rule(grad: Any, x: Any) -> Any:
    upper, x = _UPPER(grad, x.shape[0]), CAST(x, _WIDE)
    # The weights are `upper + upper.mT`, which costs more to write out than a second product does.
    return 2 * ((upper.sum(0) + upper.sum(1))[:, None] * x - MATMUL(upper, x) - MATMUL(upper.mT, x))


def _upper(pairs: Array, size: int) -> Array:
    matrix = np.zeros((size, size), pairs.dtype)
    matrix[~np.tri(size, dtype=bool)] = pairs
    return matrix


_UPPER = Op("pairs_to_matrix", _upper, [lambda grad, size: grad[np.triu_indices(size, 1)]])
_sums_over_pairs = Routine(_pair_sums, plan=_plan_pair_sums)
_SQUARED_DISTANCES = Op("squared_pdist", _sums_over_pairs, [_squared_distances_rule])


def _distances(x: Array, p: float) -> Any:
    if p in (1, 2):
        found = _sums_over_pairs(x, p) ** (1 / p)
        if p == 1 or is_safe(found):  # what was squared was not scaled
            return found.astype(x.dtype, copy=False)
    return CDIST(x, x, p)[np.triu_indices(len(x), 1)]


def _distances_rule(grad: Any, x: Any, p: float) -> Any:
    upper = _UPPER(grad, x.shape[0])
    return distance_rule(upper + upper.mT, x, x, p)


_PDIST = Op("pdist", _distances, [_distances_rule])


def pdist(input: Tensor, p: float = 2) -> Tensor:
    """Return the `p`-norm distance between rows i and j of a matrix, for each i < j in turn."""
    x = array_of(input)
    if x.ndim != 2 or x.dtype.kind not in FLOATING or not p >= 0:
        raise RuntimeError(f"pdist expects p >= 0 and a float matrix, got {p}, {x.dtype} {x.shape}")
    if p != 2 or x.dtype != np.float32:
        return apply(_PDIST, input, float(p))
    # The gradient is a matrix product that cancels for close rows, which float64 has room for.
    squares = apply(_SQUARED_DISTANCES, input, 2.0)
    return where(squares == 0, 0, squares).sqrt().float()
