"""The arithmetic operators.

`pointwise(name, formula, rules)` makes an `Op` from a NumPy formula and one rule for each input.
`unary`, `binary` and `@operation` make the function that users call, which hands the op and its
arguments to `apply`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tinygrad_lite.core.builtin_ops import ADD
from tinygrad_lite.core.dtypes import promote, promote_to_float
from tinygrad_lite.core.op import Function, Op, Promotion, apply
from tinygrad_lite.core.plan import REDIRECTS
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.ops.conversion import CLONE
from tinygrad_lite.ops.creation import tensor
from tinygrad_lite.ops.docstrings import BROADCAST, SAME_SHAPE, add_help
from tinygrad_lite.ops.pointwise import (
    Call,
    binary,
    flat,
    leading_factor,
    operation,
    pointwise,
    unary,
    unchanged,
)
from tinygrad_lite.ops.promotions import promote_numbers, with_coefficient
from tinygrad_lite.ops.rounding import FLOOR_DIVIDE, TRUNC_DIVIDE
from tinygrad_lite.ops.selection import ISINF, WHERE

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "abs", "absolute", "add", "div", "divide", "mul", "multiply", "neg", "negative", "positive",
    "reciprocal", "rsub", "sgn", "sign", "sub", "subtract", "true_divide",
]  # fmt: skip


def _promote_signed(values: list[Any]) -> bool:
    for value in values:
        if type(value) is bool or (type(value) is np.ndarray and value.dtype.kind == "b"):
            raise RuntimeError("bool tensors cannot be subtracted or negated; use ^ or ~ instead")
    return promote(values)


def _with_alpha(promotion: Promotion) -> Promotion:
    convert = with_coefficient(promotion)

    def promote_terms(values: list[Any]) -> None:
        alpha = values[2]
        convert(values)
        if isinstance(alpha, float) and type(values[2]) is not float:
            raise RuntimeError(f"alpha must be an integer for integer operands, got {alpha}")

    return promote_terms


SUB = pointwise("sub", np.subtract, [unchanged, lambda grad: -grad], _promote_signed)
_ADD_SCALED = pointwise(
    "add",
    lambda x, y, alpha: x + y * alpha,
    [unchanged, lambda grad, alpha: grad * alpha, lambda grad, y: grad * y],
    _with_alpha(promote),
)
_SUB_SCALED = pointwise(
    "sub",
    lambda x, y, alpha: x - y * alpha,
    [unchanged, lambda grad, alpha: grad * -alpha, lambda grad, y: grad * -y],
    _with_alpha(_promote_signed),
)
MUL = pointwise("mul", np.multiply, [lambda grad, y: grad * y, lambda grad, x: grad * x])
DIV = pointwise(
    "div",
    np.divide,
    [lambda grad, y: grad / y, lambda grad, x, y: -grad * (x / y / y)],
    promote_to_float,
)
NEG = pointwise("neg", np.negative, [lambda grad: -grad], _promote_signed)
SIGN = pointwise("sign", np.sign, [flat])
_SIGN_OR_ZERO = pointwise("sign", lambda x: np.where(x != x, 0, np.sign(x)), [flat])
ABS = pointwise("abs", np.absolute, [lambda grad, x: grad * SIGN(x)], promote_numbers)
RECIPROCAL = pointwise(
    "reciprocal", np.reciprocal, [lambda grad, out: -grad * (out * out)], promote_to_float
)

_TAKE_NUMBERS = ADD, SUB, MUL, DIV, FLOOR_DIVIDE, TRUNC_DIVIDE, _ADD_SCALED, _SUB_SCALED


def _on_numbers(op: Op, arguments: Sequence[Any]) -> Function | None:
    """Let arithmetic on plain numbers alone give a 0-d tensor."""
    if op not in _TAKE_NUMBERS or any(isinstance(x, TensorState) for x in arguments):
        return None
    if not all(isinstance(x, int | float | np.number) for x in arguments):
        raise TypeError(f"{op.name} expected a Tensor, got {type(arguments[0]).__name__}")
    return lambda x, *others: apply(op, tensor(x.item() if hasattr(x, "item") else x), *others)


REDIRECTS.append(_on_numbers)
for _op in _TAKE_NUMBERS:
    _op.needs_tensor = False

# A product in which a zero weight outweighs an infinity, as in 0 log 0. NaN stays NaN.
WEIGH: Op = pointwise(
    "weigh",
    lambda x, y: WHERE((x == 0) & ISINF(y), 0, x * y),
    [lambda grad, y: WEIGH(grad, y), lambda grad, x: WEIGH(x, grad)],
)

neg = negative = unary(NEG, "Return `-input`.")
abs = absolute = unary(ABS, "Return each element's absolute value.")
reciprocal = unary(RECIPROCAL, "Return `1 / input`.")
mul = multiply = binary(MUL, "Return `input * other`.")
true_divide = binary(DIV, "Return `input / other`. Integers give the default floating type.")


def positive(input: Tensor) -> Tensor:
    """Return `+input`, which is the tensor itself."""
    promote_numbers([array_of(input)])
    return input


@operation
def sign(input: Tensor) -> Call:
    """Return -1, 0 or 1 by each element's sign. NaN gives 0."""
    return CLONE if array_of(input).dtype.kind == "b" else _SIGN_OR_ZERO, input


def weighted(weight: Tensor | float | None, value: Tensor) -> Tensor:
    """Return `weight * value`, where a weight of 0 silences even an infinity. None counts as 1."""
    return value if weight is None else apply(WEIGH, weight, value)


@operation
def add(input: Tensor, other: Any, last: Tensor | None = None, *, alpha: float = 1) -> Call:
    """Return `input + alpha * other`. The older order is `add(input, alpha, other)`.

    Shapes: the two broadcast, so (A, 1) and (B,) -> (A, B).

    >>> torch.add(torch.tensor([1, 2]), torch.tensor([3, 4]), alpha=10)
    tensor([31, 42])
    """
    if last is not None:
        alpha, other = leading_factor(other, alpha), last
    if type(alpha) is int and alpha == 1:
        return ADD, input, other
    return _ADD_SCALED, input, other, alpha


@operation
def sub(input: Tensor | float, other: Any, last: Tensor | None = None, *, alpha: float = 1) -> Call:
    """Return `input - alpha * other`. The older order is `sub(input, alpha, other)`.

    Shapes: the two broadcast, as in `add`.

    >>> torch.sub(torch.tensor([5, 7]), 1)
    tensor([4, 6])
    """
    if last is not None:
        alpha, other = leading_factor(other, alpha), last
    if type(alpha) is int and alpha == 1:
        return SUB, input, other
    return _SUB_SCALED, input, other, alpha


def rsub(input: Tensor, other: Tensor | float, *, alpha: float = 1) -> Tensor:
    """Return `other - alpha * input`."""
    return sub(other, input, alpha=alpha)


_DIVISIONS = {None: DIV, "floor": FLOOR_DIVIDE, "trunc": TRUNC_DIVIDE}


@operation
def div(
    input: Tensor | float,
    other: Tensor | float,
    *,
    rounding_mode: Literal["floor", "trunc"] | None = None,
) -> Call:
    """Return `input / other`. Integers give the default floating type, unless it is rounded.

    Shapes: the two broadcast, as in `add`.

    >>> torch.div(torch.tensor([7, -7]), 2), torch.div(-7, 2, rounding_mode="floor")
    (tensor([ 3.5000, -3.5000]), tensor(-4))
    """
    if rounding_mode not in _DIVISIONS:
        raise RuntimeError(f"rounding_mode must be None, 'trunc' or 'floor', got {rounding_mode!r}")
    return _DIVISIONS[rounding_mode], input, other


subtract, divide, sgn = sub, div, sign


add_help(abs, SAME_SHAPE, "torch.abs(torch.tensor([-2, 3]))", "tensor([2, 3])")
add_help(mul, BROADCAST, "torch.mul(torch.tensor([1, 2]), torch.tensor([3, 4]))", "tensor([3, 8])")
