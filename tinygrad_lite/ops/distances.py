"""The distance from each vector of one set to each of another."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.definitions import by_definition
from tinygrad_lite.core.dtypes import FLOATING, require_same
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops.joining import CAT, cat
from tinygrad_lite.ops.norms import NORM, SAFE_SCALE, norm_rule
from tinygrad_lite.ops.pointwise import pointwise
from tinygrad_lite.ops.selection import WHERE

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["cdist"]

_DIFFERENCES_AT_ONCE = 1 << 17
# For each mode, how many vectors one of the sets needs before a matrix product is used.
_FEWEST_FOR_PRODUCT = {
    "use_mm_for_euclid_dist_if_necessary": 26,
    "use_mm_for_euclid_dist": 0,
    "donot_use_mm_for_euclid_dist": np.inf,
}


def _differences(x: Any, y: Any) -> Iterator[tuple[slice, Any]]:
    """Yield them for a few rows of `x` at a time, as all of them would dwarf the result."""
    step = _DIFFERENCES_AT_ONCE // (int(np.prod(y.shape)) + 1) + 1
    for start in range(0, x.shape[-2] or 1, step):
        rows = slice(start, start + step)
        yield rows, x[..., rows, None, :] - y[..., None, :, :]


def distance_rule(grad: Any, x: Any, y: Any, p: float) -> Any:
    """Return the gradient of `cdist` for `x`."""
    grads = (
        norm_rule(grad[..., rows, :, None], gaps, p, (gaps.ndim - 1,))
        for rows, gaps in _differences(x, y)
    )
    return CAT(-2, *[block.sum(-2) for block in grads])


CDIST = Op(
    "cdist",
    lambda x, y, p: CAT(-2, *[NORM(d, p, (d.ndim - 1,), False) for _, d in _differences(x, y)]),
    [distance_rule, lambda grad, x, y, p: distance_rule(grad.mT, y, x, p)],
)
# Rounding can make a squared distance negative, and the gradient at 0 is taken to be 0.
_ROOT = pointwise(
    "cdist_root",
    lambda x: np.sqrt(np.maximum(x, 0)),
    [lambda grad, out: WHERE(out == 0, 0, grad / WHERE(out == 0, 1, 2 * out))],
)


def _by_product(x: Tensor, y: Tensor) -> Tensor:
    left, right = x.square().sum(-1, True), y.square().sum(-1, True)
    left = cat([-2 * x, left, left.new_ones(left.shape)], -1)
    return apply(_ROOT, left @ cat([y, right.new_ones(right.shape), right], -1).mT)


def _unless_extreme(wanted: Any, x: Any, y: Any) -> Any:
    """Decline if squares could overflow or vanish. One scale would not suit all the pairs."""
    if all(SAFE_SCALE(each, tuple(range(each.ndim)), 0.0) == 1 for each in (x, y)):
        return by_definition(_BY_PRODUCT, wanted, x, y)
    return None


_BY_PRODUCT = Op("cdist", definition=_by_product)
_EUCLIDEAN = Op("cdist", _unless_extreme, definition=lambda x, y: apply(CDIST, x, y, 2.0))


def cdist(
    x1: Tensor, x2: Tensor, p: float = 2, compute_mode: str = "use_mm_for_euclid_dist_if_necessary"
) -> Tensor:
    """Return the `p`-norm distances (*, P, R) between the rows of (*, P, M) and (*, R, M).

    Euclidean distances among more than 25 vectors come from a matrix product, which is fast but
    loses digits for close pairs. `compute_mode="donot_use_mm_for_euclid_dist"` keeps them.
    """
    x, y = array_of(x1, "x1"), array_of(x2, "x2")
    if compute_mode not in _FEWEST_FOR_PRODUCT:
        raise ValueError(f"compute_mode must be in {[*_FEWEST_FOR_PRODUCT]}, got {compute_mode!r}")
    if (
        min(x.ndim, y.ndim) < 2
        or x.shape[-1] != y.shape[-1]
        or x.dtype.kind not in FLOATING
        or not p >= 0
    ):
        raise RuntimeError(
            f"cdist expects p >= 0 and float matrices of equal width, got p={p} and "
            f"{x.dtype} of shapes {x.shape} and {y.shape}"
        )
    require_same([x, y])
    if p != 2 or max(x.shape[-2], y.shape[-2]) < _FEWEST_FOR_PRODUCT[compute_mode]:
        return apply(CDIST, x1, x2, float(p))
    return apply(_EUCLIDEAN, x1, x2)
