"""Comparing elements, and choosing between them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING, limits, promote, promote_to_float, result_type
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.ops.conversion import CLONE
from tinygrad_lite.ops.docstrings import BROADCAST, add_help
from tinygrad_lite.ops.pointwise import Call, binary, operation, pointwise, unary
from tinygrad_lite.ops.promotions import check_holds, converted, promote_numbers

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "allclose", "clamp", "clamp_max", "clamp_min", "clip", "eq", "equal", "ge", "greater",
    "greater_equal", "gt", "isclose", "isfinite", "isinf", "isnan", "isneginf", "isposinf", "le",
    "less", "less_equal", "lt", "masked_fill", "maximum", "minimum", "nan_to_num", "ne",
    "not_equal", "where",
]  # fmt: skip

eq = binary(pointwise("eq", np.equal), "Return where `input` equals `other`.")
ne = binary(pointwise("ne", np.not_equal), "Return where `input` differs from `other`.")
lt = binary(pointwise("lt", np.less), "Return where `input` is less than `other`.")
le = binary(pointwise("le", np.less_equal), "Return where `input` is at most `other`.")
gt = binary(pointwise("gt", np.greater), "Return where `input` is greater than `other`.")
ge = binary(pointwise("ge", np.greater_equal), "Return where `input` is at least `other`.")
not_equal, less, less_equal, greater, greater_equal = ne, lt, le, gt, ge

ISNAN = pointwise("isnan", np.isnan)
ISINF = pointwise("isinf", np.isinf)
ISFINITE = pointwise("isfinite", np.isfinite)
isnan = unary(ISNAN, "Return where elements are NaN.")
isinf = unary(ISINF, "Return where elements are infinite.")
isfinite = unary(ISFINITE, "Return where elements are neither infinite nor NaN.")
isposinf = unary(pointwise("isposinf", lambda x: x == math.inf), "Return where elements are +inf.")
isneginf = unary(pointwise("isneginf", lambda x: x == -math.inf), "Return where elements are -inf.")


def equal(input: Tensor, other: Tensor) -> bool:
    """Tell whether two tensors have the same shape and elements. NaN equals nothing."""
    same_shape = array_of(input).shape == array_of(other, "other").shape
    return same_shape and bool(eq(input, other).numpy().all())


def _isclose(x: Any, y: Any, rtol: Any, atol: Any) -> Any:
    gap = abs(x - y)
    return (x == y) | ((gap <= atol + abs(rtol * y)) & (gap < math.inf))


_ISCLOSE = pointwise("isclose", _isclose, promotion=promote_to_float)


def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Return where `|input - other| <= atol + rtol * |other|`, or the two are equal."""
    if array_of(input).dtype != array_of(other, "other").dtype:
        raise RuntimeError(
            f"expected the same dtype, but {input.dtype} did not match {other.dtype}"
        )
    if not (rtol >= 0 and atol >= 0):
        raise RuntimeError(f"rtol and atol must be at least 0, got {rtol} and {atol}")
    close = apply(_ISCLOSE, input, other, rtol, atol)
    return close | (isnan(input) & isnan(other)) if equal_nan else close


def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Tell whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).numpy().all())


def _promote_choices(values: list[Any]) -> None:
    choices = values[1:]
    promote(choices)
    if not any(hasattr(choice, "dtype") for choice in choices):  # NumPy would choose float64
        choices[0] = np.asarray(choices[0], result_type(choices))
    values[1:] = choices


WHERE: Op = pointwise(
    "where",
    lambda condition, x, y: np.where(condition, x, y),
    [
        None,
        lambda grad, condition: WHERE(condition, grad, 0),
        lambda grad, condition: WHERE(condition, 0, grad),
    ],
    _promote_choices,
)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(condition: Tensor, input: Tensor | float, other: Tensor | float) -> Tensor: ...
def where(condition: Any, input: Any = None, other: Any = None) -> Any:
    """Take `input` where `condition` holds, and `other` elsewhere.

    Given only `condition`, return the indices at which it holds, a tensor for each dimension. Both
    choices are computed, so a NaN in the derivative of the unused one still reaches the gradient.

    Shapes: all three broadcast together.

    >>> x = torch.tensor([-1, 2, -3])
    >>> torch.where(x > 0, x, 0), torch.where(x < 0)
    (tensor([0, 2, 0]), (tensor([0, 2]),))
    """
    kind = array_of(condition, "condition").dtype.kind
    if input is None or other is None:
        if input is not other:
            raise TypeError("where takes both 'input' and 'other', or neither")
        return condition.nonzero(as_tuple=True)
    if kind != "b":
        if condition._array.dtype != np.uint8:  # the masks of older programs
            raise RuntimeError(f"where expected a boolean condition, got {condition.dtype}")
        condition = condition != 0
    return apply(WHERE, condition, input, other)


def keep_where(self: Tensor, condition: Tensor, other: Tensor | float) -> Tensor:
    """Keep the elements where `condition` holds, and take `other` elsewhere.

    Shapes: all three broadcast together.

    >>> x = torch.tensor([-1, 2, -3])
    >>> x.where(x > 0, 0)
    tensor([0, 2, 0])
    """
    return where(condition, self, other)


def _convert_filling(values: list[Any]) -> None:
    values[2] = converted(values[2], values[0].dtype)


MASKED_FILL = pointwise(
    "masked_fill",
    lambda x, mask, value: np.where(mask, value, x),
    [lambda grad, mask: WHERE(mask, 0, grad), None, lambda grad, mask: WHERE(mask, grad, 0)],
    _convert_filling,
)


@operation
def masked_fill(input: Tensor, mask: Tensor, value: Tensor | float) -> Call:
    """Replace the elements where `mask` holds by `value`, a number or a 0-d tensor.

    Shapes: (*) -> (*), with a bool mask that broadcasts to it.

    >>> torch.tensor([1.0, 2.0]).masked_fill(torch.tensor([False, True]), -torch.inf)
    tensor([1., -inf])
    """
    array_of(input)
    if array_of(mask, "mask").dtype.kind != "b":
        raise RuntimeError(f"masked_fill only supports boolean masks, got {mask.dtype}")
    if isinstance(value, TensorState) and value._array.ndim:
        raise RuntimeError(
            f"masked_fill takes a number or a 0-d tensor, got shape {value._array.shape}"
        )
    return MASKED_FILL, input, mask, value


def _nan_to_num(x: Any, nan: Any, high: Any, low: Any) -> Any:
    return np.where(x != x, nan, np.where(x == math.inf, high, np.where(x == -math.inf, low, x)))


_NAN_TO_NUM = pointwise("nan_to_num", _nan_to_num, [lambda grad, x: grad * ISFINITE(x)])


@operation
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Call:
    """Replace NaN and the infinities, the latter by default with the dtype's finite extremes."""
    dtype = array_of(input).dtype
    if dtype.kind not in FLOATING:
        return CLONE, input
    largest = float(limits(dtype).max)
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return _NAN_TO_NUM, input, 0.0 if nan is None else nan, high, low


def _share(grad: Any, loses: Any, ties: Any) -> Any:
    return WHERE(loses, 0, WHERE(ties, grad * 0.5, grad))


MAXIMUM = pointwise(
    "maximum",
    np.maximum,
    [
        lambda grad, x, y: _share(grad, x < y, x == y),
        lambda grad, x, y: _share(grad, y < x, x == y),
    ],
)
MINIMUM = pointwise(
    "minimum",
    np.minimum,
    [
        lambda grad, x, y: _share(grad, x > y, x == y),
        lambda grad, x, y: _share(grad, y > x, x == y),
    ],
)
maximum = binary(MAXIMUM, "Return the larger of each pair. A tie splits the gradient.")
minimum = binary(MINIMUM, "Return the smaller of each pair. A tie splits the gradient.")

CLAMP_MIN = pointwise(
    "clamp_min",
    np.maximum,
    [lambda grad, x, y: WHERE(x >= y, grad, 0), lambda grad, x, y: WHERE(x < y, grad, 0)],
)
CLAMP_MAX = pointwise(
    "clamp_max",
    np.minimum,
    [lambda grad, x, y: WHERE(x <= y, grad, 0), lambda grad, x, y: WHERE(x > y, grad, 0)],
)
CLAMP = pointwise(
    "clamp",
    lambda x, low, high: np.minimum(np.maximum(x, low), high),
    [
        lambda grad, x, low, high: WHERE((x >= low) & (x <= high), grad, 0),
        lambda grad, x, low, high: WHERE((x < low) & (low < high), grad, 0),
        lambda grad, x, low, high: WHERE((x > high) | (high < low), grad, 0),
    ],
    promote_numbers,
)


def _bound(input: Tensor, bound: Tensor | float) -> Tensor | float:
    """Refuse an integer that would wrap round in the dtype of `input`."""
    dtype = array_of(input).dtype
    if type(bound) is int and dtype.kind in "iu":
        check_holds(dtype, bound)
    return bound


@operation
def clamp_min(input: Tensor, min: Tensor | float) -> Call:
    """Raise the elements below `min` to it."""
    return CLAMP_MIN, input, _bound(input, min)


@operation
def clamp_max(input: Tensor, max: Tensor | float) -> Call:
    """Lower the elements above `max` to it."""
    return CLAMP_MAX, input, _bound(input, max)


@operation
def clamp(
    input: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Call:
    """Limit elements to the range from `min` to `max`. Either may be left out.

    An element that was moved passes no gradient back.

    Shapes: (*) -> (*). Bounds that are tensors broadcast with the input.

    >>> torch.tensor([-5, 1, 5]).clamp(0, 2)
    tensor([0, 1, 2])
    """
    if min is None:
        if max is None:
            raise RuntimeError("clamp: at least one of 'min' or 'max' must not be None")
        return CLAMP_MAX, input, _bound(input, max)
    if max is None:
        return CLAMP_MIN, input, _bound(input, min)
    return CLAMP, input, _bound(input, min), _bound(input, max)


clip = clamp


add_help(eq, BROADCAST, "torch.eq(torch.tensor([1, 2]), 2)", "tensor([False,  True])")
add_help(ne, BROADCAST, "torch.ne(torch.tensor([1, 2]), 2)", "tensor([ True, False])")
add_help(gt, BROADCAST, "torch.gt(torch.tensor([1, 2, 3]), 2)", "tensor([False, False,  True])")
