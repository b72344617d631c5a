"""Methods and operators that treat each element by itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tinygrad_lite._methods.operators import operator
from tinygrad_lite.ops import (
    activations,
    arithmetic,
    selection,
    transcendental,
)
from tinygrad_lite.ops.in_place import in_place

if TYPE_CHECKING:
    pass


class ElementwiseMethods:
    """Part of `Tensor`."""

    __slots__ = ()

    # Operators
    __add__, __radd__ = operator(arithmetic.add), operator(arithmetic.add, True)
    __sub__, __rsub__ = operator(arithmetic.sub), operator(arithmetic.sub, True)
    __mul__, __rmul__ = operator(arithmetic.mul), operator(arithmetic.mul, True)
    __truediv__, __rtruediv__ = operator(arithmetic.div), operator(arithmetic.div, True)
    __pow__, __rpow__ = operator(arithmetic.pow), operator(arithmetic.pow, True)
    __and__ = __rand__ = operator(selection.bitwise_and)
    __or__ = __ror__ = operator(selection.bitwise_or)
    __xor__ = __rxor__ = operator(selection.bitwise_xor)
    __eq__ = operator(selection.eq)  # type: ignore[assignment]
    __ne__ = operator(selection.ne)  # type: ignore[assignment]
    __lt__, __le__ = operator(selection.lt), operator(selection.le)
    __gt__, __ge__ = operator(selection.gt), operator(selection.ge)
    __neg__ = arithmetic.neg
    __abs__ = arithmetic.abs
    __invert__ = selection.bitwise_not

    # Arithmetic
    add = arithmetic.add
    sub = arithmetic.sub
    mul = arithmetic.mul
    div = arithmetic.div
    pow = arithmetic.pow
    neg = arithmetic.neg
    abs = arithmetic.abs
    sign = arithmetic.sign
    square = arithmetic.square
    reciprocal = arithmetic.reciprocal

    # Transcendental functions and activations
    exp = transcendental.exp
    expm1 = transcendental.expm1
    log = transcendental.log
    log1p = transcendental.log1p
    sqrt = transcendental.sqrt
    rsqrt = transcendental.rsqrt
    sin = transcendental.sin
    cos = transcendental.cos
    tanh = transcendental.tanh
    relu = activations.relu
    sigmoid = activations.sigmoid

    # Comparison and selection
    eq = selection.eq
    ne = selection.ne
    lt = selection.lt
    le = selection.le
    gt = selection.gt
    ge = selection.ge
    isnan = selection.isnan
    isinf = selection.isinf
    isfinite = selection.isfinite
    maximum = selection.maximum
    minimum = selection.minimum
    clamp = clip = selection.clamp

    # In place
    add_ = in_place(arithmetic.add)
    sub_ = in_place(arithmetic.sub)
    mul_ = in_place(arithmetic.mul)
    div_ = in_place(arithmetic.div)
    pow_ = in_place(arithmetic.pow)
    relu_ = in_place(activations.relu)
    clamp_ = in_place(selection.clamp)
    __iadd__, __isub__, __imul__ = operator(add_), operator(sub_), operator(mul_)
    __itruediv__, __ipow__ = operator(div_), operator(pow_)
