"""Rounding to whole numbers, and division that leaves a remainder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Function, Op
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops.docstrings import SAME_SHAPE, add_help
from tinygrad_lite.ops.pointwise import (
    Call,
    binary,
    flat,
    operation,
    pointwise,
    unary,
    unchanged,
)
from tinygrad_lite.ops.promotions import promote_floats, promote_numbers

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["ceil", "fix", "floor", "floor_divide", "fmod", "frac", "remainder", "round", "trunc"]


def _rounding(name: str, ufunc: np.ufunc) -> Op:
    return pointwise(
        name, lambda x: ufunc(x) if x.dtype.kind in FLOATING else +x, [flat], promote_numbers
    )


FLOOR = _rounding("floor", np.floor)
CEIL = _rounding("ceil", np.ceil)
TRUNC = _rounding("trunc", np.trunc)
ROUND = _rounding("round", np.rint)
# Only the positive powers of ten are exact, so one form multiplies by them and the other divides.
_TO_PLACES = pointwise("round", lambda x, scale: np.rint(x * scale) / scale, [flat])
_TO_MULTIPLE = pointwise("round", lambda x, scale: np.rint(x / scale) * scale, [flat])
FRAC = pointwise("frac", lambda x: x - np.trunc(x), [unchanged], promote_floats)

floor = unary(FLOOR, "Round down to a whole number.")
ceil = unary(CEIL, "Round up to a whole number.")
trunc = fix = unary(TRUNC, "Round towards 0.")
frac = unary(FRAC, "Return `input - trunc(input)`.")


@operation
def round(input: Tensor, *, decimals: int = 0) -> Call:
    """Round to `decimals` places, which may be negative. A tie goes to the even neighbour."""
    if decimals == 0:
        return ROUND, input
    promote_floats([array_of(input)])
    return _TO_PLACES if decimals > 0 else _TO_MULTIPLE, input, float(f"1e{abs(decimals):d}")


def _division(name: str, formula: Function, *rules: Function) -> Op:
    def checked(x: Any, y: Any) -> Any:
        if type(y) is np.ndarray and y.dtype.kind in "iu" and x.size and not y.all():
            raise RuntimeError(f"ZeroDivisionError: {name} got an integer divisor of 0")
        return formula(x, y)

    return pointwise(name, checked, rules, promote_numbers)


def _truncated_quotient(x: Any, y: Any) -> Any:
    if type(y) is np.ndarray and y.dtype.kind in "iu":
        return (x - np.fmod(x, y)) // y
    return np.trunc(x / y)


FLOOR_DIVIDE = _division("floor_divide", np.floor_divide, flat, flat)
TRUNC_DIVIDE = _division("div", _truncated_quotient, flat, flat)
REMAINDER = _division(
    "remainder", np.remainder, unchanged, lambda grad, x, y: -grad * FLOOR_DIVIDE(x, y)
)
FMOD = _division("fmod", np.fmod, unchanged, lambda grad, x, y: -grad * TRUNC_DIVIDE(x, y))

floor_divide = binary(FLOOR_DIVIDE, "Return `input / other`, rounded down.")
remainder = binary(REMAINDER, "Return `input % other`, which has the sign of `other`.")
fmod = binary(FMOD, "Return the remainder of `input / other` that has the sign of `input`.")


add_help(floor, SAME_SHAPE, "torch.floor(torch.tensor([-1.5, 1.5]))", "tensor([-2.,  1.])")
add_help(ceil, SAME_SHAPE, "torch.ceil(torch.tensor([-1.5, 1.5]))", "tensor([-1.,  2.])")
