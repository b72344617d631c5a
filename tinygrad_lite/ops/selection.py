"""Comparing elements, and choosing between them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.dtypes import promote, result_type
from tinygrad_lite.core.primitive import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops.pointwise import Pointwise, binary, unary

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor", "clamp", "clip", "eq", "ge", "gt",
    "isfinite", "isinf", "isnan", "le", "lt", "maximum", "minimum", "ne", "where",
]  # fmt: skip

eq = binary(Pointwise("eq", np.equal), "Return where `input` equals `other`.")
ne = binary(Pointwise("ne", np.not_equal), "Return where `input` differs from `other`.")
lt = binary(Pointwise("lt", np.less), "Return where `input` is less than `other`.")
le = binary(Pointwise("le", np.less_equal), "Return where `input` is at most `other`.")
gt = binary(Pointwise("gt", np.greater), "Return where `input` is greater than `other`.")
ge = binary(Pointwise("ge", np.greater_equal), "Return where `input` is at least `other`.")

ISNAN = Pointwise("isnan", np.isnan)
ISINF = Pointwise("isinf", np.isinf)
ISFINITE = Pointwise("isfinite", np.isfinite)
isnan = unary(ISNAN, "Return where elements are NaN.")
isinf = unary(ISINF, "Return where elements are infinite.")
isfinite = unary(ISFINITE, "Return where elements are neither infinite nor NaN.")

bitwise_and = binary(Pointwise("bitwise_and", np.bitwise_and), "Return `input & other`.")
bitwise_or = binary(Pointwise("bitwise_or", np.bitwise_or), "Return `input | other`.")
bitwise_xor = binary(Pointwise("bitwise_xor", np.bitwise_xor), "Return `input ^ other`.")
bitwise_not = unary(Pointwise("bitwise_not", np.invert), "Return `~input`.")


def _promote_choices(values: list[Any]) -> None:
    choices = values[1:]
    promote(choices)
    if type(choices[0]) is float is type(choices[1]):  # NumPy would make these float64
        choices[0] = np.asarray(choices[0], result_type(choices))
    values[1:] = choices


WHERE: Pointwise = Pointwise(
    "where",
    lambda condition, x, y: np.where(condition, x, y),
    [
        None,
        lambda grad, condition: WHERE(condition, grad, 0),
        lambda grad, condition: WHERE(condition, 0, grad),
    ],
    _promote_choices,
)


def where(condition: Tensor, input: Tensor | float, other: Tensor | float) -> Tensor:
    """Take `input` where `condition` holds, and `other` elsewhere."""
    if array_of(condition, "condition").dtype.kind != "b":
        raise RuntimeError(f"where expected a boolean condition, got {condition.dtype}")
    return apply(WHERE, condition, input, other)


def _share(grad: Any, loses: Any, ties: Any) -> Any:
    return WHERE(loses, 0, WHERE(ties, grad * 0.5, grad))


MAXIMUM = Pointwise(
    "maximum",
    np.maximum,
    [
        lambda grad, x, y: _share(grad, x < y, x == y),
        lambda grad, x, y: _share(grad, y < x, x == y),
    ],
)
MINIMUM = Pointwise(
    "minimum",
    np.minimum,
    [
        lambda grad, x, y: _share(grad, x > y, x == y),
        lambda grad, x, y: _share(grad, y > x, x == y),
    ],
)
maximum = binary(MAXIMUM, "Return the larger of each pair. A tie splits the gradient.")
minimum = binary(MINIMUM, "Return the smaller of each pair. A tie splits the gradient.")

CLAMP_MIN = Pointwise(
    "clamp_min",
    np.maximum,
    [lambda grad, x, y: WHERE(x >= y, grad, 0), lambda grad, x, y: WHERE(x < y, grad, 0)],
)
CLAMP_MAX = Pointwise(
    "clamp_max",
    np.minimum,
    [lambda grad, x, y: WHERE(x <= y, grad, 0), lambda grad, x, y: WHERE(x > y, grad, 0)],
)


def clamp(
    input: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Tensor:
    """Limit elements to the range from `min` to `max`. Either may be left out."""
    if min is None and max is None:
        raise RuntimeError("clamp: at least one of 'min' or 'max' must not be None")
    if min is not None:
        input = apply(CLAMP_MIN, input, min)
    return input if max is None else apply(CLAMP_MAX, input, max)


clip = clamp
