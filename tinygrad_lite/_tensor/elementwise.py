"""Methods and operators that treat each element by itself."""

from __future__ import annotations

from tinygrad_lite._tensor.operators import both_ways, operator
from tinygrad_lite.core.builtin_ops import ADD
from tinygrad_lite.ops import (
    activations,
    arithmetic,
    logic,
    numbers,
    powers,
    rounding,
    selection,
    special_functions,
    ternary,
    transcendental,
    trigonometry,
)
from tinygrad_lite.ops.in_place import in_place


class ElementwiseMethods:
    """Part of `Tensor`."""

    __slots__ = ()

    # Arithmetic
    add = arithmetic.add
    add_ = in_place(add)
    sub = subtract = arithmetic.sub
    sub_ = subtract_ = in_place(sub)
    mul = multiply = arithmetic.mul
    mul_ = multiply_ = in_place(mul)
    div = divide = arithmetic.div
    div_ = divide_ = in_place(div)
    true_divide = arithmetic.true_divide
    true_divide_ = in_place(true_divide)
    pow = powers.pow
    pow_ = in_place(pow)
    neg = negative = arithmetic.neg
    neg_ = negative_ = in_place(neg)
    abs = absolute = arithmetic.abs
    abs_ = absolute_ = in_place(abs)
    sign = sgn = arithmetic.sign
    sign_ = sgn_ = in_place(sign)
    square = powers.square
    square_ = in_place(square)
    reciprocal = arithmetic.reciprocal
    reciprocal_ = in_place(reciprocal)
    addcmul = ternary.addcmul
    addcmul_ = in_place(addcmul)
    addcdiv = ternary.addcdiv
    addcdiv_ = in_place(addcdiv)
    lerp = ternary.lerp
    lerp_ = in_place(lerp)
    positive = arithmetic.positive

    # Rounding and remainders
    floor = rounding.floor
    floor_ = in_place(floor)
    ceil = rounding.ceil
    ceil_ = in_place(ceil)
    trunc = fix = rounding.trunc
    trunc_ = fix_ = in_place(trunc)
    round = rounding.round
    round_ = in_place(round)
    frac = rounding.frac
    frac_ = in_place(frac)
    floor_divide = rounding.floor_divide
    floor_divide_ = in_place(floor_divide)
    remainder = rounding.remainder
    remainder_ = in_place(remainder)
    fmod = rounding.fmod
    fmod_ = in_place(fmod)

    # Signs, exponents and divisors
    copysign = numbers.copysign
    copysign_ = in_place(copysign)
    signbit = numbers.signbit
    heaviside = numbers.heaviside
    heaviside_ = in_place(heaviside)
    nextafter = numbers.nextafter
    nextafter_ = in_place(nextafter)
    frexp = numbers.frexp
    ldexp = numbers.ldexp
    ldexp_ = in_place(ldexp)
    float_power = numbers.float_power
    float_power_ = in_place(float_power)
    logaddexp2 = numbers.logaddexp2
    fmax = numbers.fmax
    fmin = numbers.fmin
    gcd = numbers.gcd
    gcd_ = in_place(gcd)
    lcm = numbers.lcm
    lcm_ = in_place(lcm)
    angle = numbers.angle
    isreal = numbers.isreal
    is_signed = numbers.is_signed
    is_nonzero = numbers.is_nonzero

    # Exponentials and logarithms
    exp = transcendental.exp
    exp_ = in_place(exp)
    exp2 = transcendental.exp2
    exp2_ = in_place(exp2)
    expm1 = transcendental.expm1
    expm1_ = in_place(expm1)
    log = transcendental.log
    log_ = in_place(log)
    log2 = transcendental.log2
    log2_ = in_place(log2)
    log10 = transcendental.log10
    log10_ = in_place(log10)
    log1p = transcendental.log1p
    log1p_ = in_place(log1p)
    sqrt = transcendental.sqrt
    sqrt_ = in_place(sqrt)
    rsqrt = transcendental.rsqrt
    rsqrt_ = in_place(rsqrt)
    tanh = transcendental.tanh
    tanh_ = in_place(tanh)
    erf = transcendental.erf
    erf_ = in_place(erf)
    erfc = transcendental.erfc
    erfc_ = in_place(erfc)
    xlogy = transcendental.xlogy
    xlogy_ = in_place(xlogy)
    logaddexp = transcendental.logaddexp

    # Special functions
    lgamma = special_functions.lgamma
    lgamma_ = in_place(lgamma)
    digamma = special_functions.digamma
    digamma_ = in_place(digamma)
    polygamma = special_functions.polygamma_of
    polygamma_ = in_place(polygamma)
    mvlgamma = special_functions.mvlgamma
    mvlgamma_ = in_place(mvlgamma)
    erfinv = special_functions.erfinv
    erfinv_ = in_place(erfinv)
    i0 = special_functions.i0
    i0_ = in_place(i0)
    sinc = special_functions.sinc
    sinc_ = in_place(sinc)
    igamma = special_functions.igamma
    igamma_ = in_place(igamma)
    igammac = special_functions.igammac
    igammac_ = in_place(igammac)

    # Activations
    relu = activations.relu
    relu_ = in_place(relu)
    sigmoid = activations.sigmoid
    sigmoid_ = in_place(sigmoid)
    logit = activations.logit
    logit_ = in_place(logit)

    # Trigonometry
    sin = trigonometry.sin
    sin_ = in_place(sin)
    cos = trigonometry.cos
    cos_ = in_place(cos)
    tan = trigonometry.tan
    tan_ = in_place(tan)
    asin = arcsin = trigonometry.asin
    asin_ = arcsin_ = in_place(asin)
    acos = arccos = trigonometry.acos
    acos_ = arccos_ = in_place(acos)
    atan = arctan = trigonometry.atan
    atan_ = arctan_ = in_place(atan)
    atan2 = arctan2 = trigonometry.atan2
    atan2_ = arctan2_ = in_place(atan2)
    hypot = trigonometry.hypot
    hypot_ = in_place(hypot)
    sinh = trigonometry.sinh
    sinh_ = in_place(sinh)
    cosh = trigonometry.cosh
    cosh_ = in_place(cosh)
    asinh = arcsinh = trigonometry.asinh
    asinh_ = arcsinh_ = in_place(asinh)
    acosh = arccosh = trigonometry.acosh
    acosh_ = arccosh_ = in_place(acosh)
    atanh = arctanh = trigonometry.atanh
    atanh_ = arctanh_ = in_place(atanh)
    deg2rad = trigonometry.deg2rad
    deg2rad_ = in_place(deg2rad)
    rad2deg = trigonometry.rad2deg
    rad2deg_ = in_place(rad2deg)

    # Comparison and selection
    eq = selection.eq
    eq_ = in_place(eq)
    ne = not_equal = selection.ne
    ne_ = not_equal_ = in_place(ne)
    lt = less = selection.lt
    lt_ = less_ = in_place(lt)
    le = less_equal = selection.le
    le_ = less_equal_ = in_place(le)
    gt = greater = selection.gt
    gt_ = greater_ = in_place(gt)
    ge = greater_equal = selection.ge
    ge_ = greater_equal_ = in_place(ge)
    clamp = clip = selection.clamp
    clamp_ = clip_ = in_place(clamp)
    clamp_min = selection.clamp_min
    clamp_min_ = in_place(clamp_min)
    clamp_max = selection.clamp_max
    clamp_max_ = in_place(clamp_max)
    masked_fill = selection.masked_fill
    masked_fill_ = in_place(masked_fill)
    nan_to_num = selection.nan_to_num
    nan_to_num_ = in_place(nan_to_num)
    maximum = selection.maximum
    minimum = selection.minimum
    equal = selection.equal
    isclose = selection.isclose
    allclose = selection.allclose
    isnan = selection.isnan
    isinf = selection.isinf
    isfinite = selection.isfinite
    isposinf = selection.isposinf
    isneginf = selection.isneginf
    where = selection.keep_where

    # Truth values and bits
    logical_and = logic.logical_and
    logical_and_ = in_place(logical_and)
    logical_or = logic.logical_or
    logical_or_ = in_place(logical_or)
    logical_xor = logic.logical_xor
    logical_xor_ = in_place(logical_xor)
    logical_not = logic.logical_not
    logical_not_ = in_place(logical_not)
    bitwise_and = logic.bitwise_and
    bitwise_and_ = in_place(bitwise_and)
    bitwise_or = logic.bitwise_or
    bitwise_or_ = in_place(bitwise_or)
    bitwise_xor = logic.bitwise_xor
    bitwise_xor_ = in_place(bitwise_xor)
    bitwise_not = logic.bitwise_not
    bitwise_not_ = in_place(bitwise_not)
    bitwise_left_shift = logic.bitwise_left_shift
    bitwise_left_shift_ = in_place(bitwise_left_shift)
    bitwise_right_shift = logic.bitwise_right_shift
    bitwise_right_shift_ = in_place(bitwise_right_shift)

    # Operators. The commonest go straight to their ops, as they have no options to read.
    __add__, __radd__ = both_ways(ADD)
    __sub__, __rsub__ = both_ways(arithmetic.SUB)
    __mul__, __rmul__ = both_ways(arithmetic.MUL)
    __truediv__, __rtruediv__ = both_ways(arithmetic.DIV)
    __floordiv__, __rfloordiv__ = both_ways(floor_divide)
    __mod__, __rmod__ = both_ways(remainder)
    __pow__, __rpow__ = both_ways(pow)
    __and__, __rand__ = both_ways(bitwise_and)
    __or__, __ror__ = both_ways(bitwise_or)
    __xor__, __rxor__ = both_ways(bitwise_xor)
    __lshift__, __rlshift__ = both_ways(bitwise_left_shift)
    __rshift__, __rrshift__ = both_ways(bitwise_right_shift)
    __eq__ = operator(eq)  # type: ignore[assignment]
    __ne__ = operator(ne)  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = operator(lt), operator(le), operator(gt), operator(ge)
    __neg__ = neg
    __pos__ = positive
    __abs__ = abs
    __invert__ = bitwise_not
    __iadd__, __isub__, __imul__ = operator(add_), operator(sub_), operator(mul_)
    __itruediv__, __ifloordiv__ = operator(div_), operator(floor_divide_)
    __imod__, __ipow__ = operator(remainder_), operator(pow_)
    __iand__, __ior__ = operator(bitwise_and_), operator(bitwise_or_)
    __ixor__ = operator(bitwise_xor_)
    __ilshift__, __irshift__ = operator(bitwise_left_shift_), operator(bitwise_right_shift_)
