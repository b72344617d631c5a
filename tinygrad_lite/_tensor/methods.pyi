# Written by `python tools/stubs.py`. Do not edit.
# mypy: disable-error-code="overload-overlap, override"
# pyright: reportOverlappingOverload=false, reportIncompatibleMethodOverride=false

import builtins
from collections.abc import Sequence
from typing import Any, Literal, Self, overload

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.devices import device
from tinygrad_lite.core.dtypes import dtype
from tinygrad_lite.ops import arithmetic as _arithmetic, arranging as _arranging, conversion as _conversion, counting as _counting, creation as _creation, diagonals as _diagonals, factorisations as _factorisations, gathering as _gathering, histograms as _histograms, indexing as _indexing, joining as _joining, least_squares as _least_squares, matrix_functions as _matrix_functions, norms as _norms, numbers as _numbers, order_statistics as _order_statistics, products as _products, reductions as _reductions, repeating as _repeating, reshaping as _reshaping, sampling as _sampling, scans as _scans, scatter_reductions as _scatter_reductions, scattering as _scattering, selection as _selection, softmax as _softmax, solving as _solving, sorting as _sorting, special_functions as _special_functions, statistics as _statistics, vector_products as _vector_products
from tinygrad_lite.ops.formats import layout
from tinygrad_lite.ops.generator import Generator
from tinygrad_lite.ops.reductions import ValuesAndIndices

class Methods:
    @property
    def H(self) -> Tensor: ...
    @property
    def T(self) -> Tensor: ...
    def __abs__(self) -> Tensor:
        r"""Return each element's absolute value."""
    def __add__(self, other: Any) -> Tensor: ...
    def __and__(self, other: Any) -> Tensor: ...
    def __eq__(self, other: Any) -> Tensor: ...
    def __floordiv__(self, other: Any) -> Tensor: ...
    def __ge__(self, other: Any) -> Tensor: ...
    __getitem__ = _indexing.get_item
    def __gt__(self, other: Any) -> Tensor: ...
    def __iadd__(self, other: Any) -> Self: ...
    def __iand__(self, other: Any) -> Self: ...
    def __ifloordiv__(self, other: Any) -> Self: ...
    def __ilshift__(self, other: Any) -> Self: ...
    def __imod__(self, other: Any) -> Self: ...
    def __imul__(self, other: Any) -> Self: ...
    def __invert__(self) -> Tensor:
        r"""Return `~input`."""
    def __ior__(self, other: Any) -> Self: ...
    def __ipow__(self, other: Any) -> Self: ...
    def __irshift__(self, other: Any) -> Self: ...
    def __isub__(self, other: Any) -> Self: ...
    def __itruediv__(self, other: Any) -> Self: ...
    def __ixor__(self, other: Any) -> Self: ...
    def __le__(self, other: Any) -> Tensor: ...
    def __lshift__(self, other: Any) -> Tensor: ...
    def __lt__(self, other: Any) -> Tensor: ...
    def __matmul__(self, other: Any) -> Tensor: ...
    def __mod__(self, other: Any) -> Tensor: ...
    def __mul__(self, other: Any) -> Tensor: ...
    def __ne__(self, other: Any) -> Tensor: ...
    def __neg__(self) -> Tensor:
        r"""Return `-input`."""
    def __or__(self, other: Any) -> Tensor: ...
    __pos__ = _arithmetic.positive
    def __pow__(self, other: Any) -> Tensor: ...
    def __radd__(self, other: Any) -> Tensor: ...
    def __rand__(self, other: Any) -> Tensor: ...
    def __rfloordiv__(self, other: Any) -> Tensor: ...
    def __rlshift__(self, other: Any) -> Tensor: ...
    def __rmatmul__(self, other: Any) -> Tensor: ...
    def __rmod__(self, other: Any) -> Tensor: ...
    def __rmul__(self, other: Any) -> Tensor: ...
    def __ror__(self, other: Any) -> Tensor: ...
    def __rpow__(self, other: Any) -> Tensor: ...
    def __rrshift__(self, other: Any) -> Tensor: ...
    def __rshift__(self, other: Any) -> Tensor: ...
    def __rsub__(self, other: Any) -> Tensor: ...
    def __rtruediv__(self, other: Any) -> Tensor: ...
    def __rxor__(self, other: Any) -> Tensor: ...
    __setitem__ = _scattering.set_item
    def __sub__(self, other: Any) -> Tensor: ...
    def __truediv__(self, other: Any) -> Tensor: ...
    def __xor__(self, other: Any) -> Tensor: ...
    def abs(self) -> Tensor:
        r"""Return each element's absolute value."""
    def abs_(self) -> Self:
        r"""Do `abs` in place, and return this tensor."""
    def absolute(self) -> Tensor:
        r"""Return each element's absolute value."""
    def absolute_(self) -> Self:
        r"""Do `abs` in place, and return this tensor."""
    def acos(self) -> Tensor:
        r"""Return the inverse cosine, from 0 to pi."""
    def acos_(self) -> Self:
        r"""Do `acos` in place, and return this tensor."""
    def acosh(self) -> Tensor:
        r"""Return the inverse hyperbolic cosine."""
    def acosh_(self) -> Self:
        r"""Do `acosh` in place, and return this tensor."""
    def add(self, other: Any, last: Tensor | None = None, *, alpha: builtins.float = 1) -> Tensor: ...
    def add_(self, other: Any, last: Tensor | None = None, *, alpha: builtins.float = 1) -> Self:
        r"""Do `add` in place, and return this tensor."""
    addbmm = _vector_products.addbmm
    def addbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: builtins.float = 1, alpha: builtins.float = 1) -> Self:
        r"""Do `addbmm` in place, and return this tensor."""
    def addcdiv(self, tensor1: Any, tensor2: Tensor, last: Tensor | None = None, *, value: builtins.float = 1) -> Tensor: ...
    def addcdiv_(self, tensor1: Any, tensor2: Tensor, last: Tensor | None = None, *, value: builtins.float = 1) -> Self:
        r"""Do `addcdiv` in place, and return this tensor."""
    def addcmul(self, tensor1: Any, tensor2: Tensor, last: Tensor | None = None, *, value: builtins.float = 1) -> Tensor: ...
    def addcmul_(self, tensor1: Any, tensor2: Tensor, last: Tensor | None = None, *, value: builtins.float = 1) -> Self:
        r"""Do `addcmul` in place, and return this tensor."""
    addmm = _products.addmm
    def addmm_(self, mat1: Any, mat2: Any, *last: Tensor, beta: builtins.float = 1, alpha: builtins.float = 1) -> Self:
        r"""Do `addmm` in place, and return this tensor."""
    def addmv(self, mat: Tensor, vec: Tensor, *, beta: builtins.float = 1, alpha: builtins.float = 1) -> Tensor: ...
    def addmv_(self, mat: Tensor, vec: Tensor, *, beta: builtins.float = 1, alpha: builtins.float = 1) -> Self:
        r"""Do `addmv` in place, and return this tensor."""
    addr = _vector_products.addr
    def addr_(self, vec1: Tensor, vec2: Tensor, *, beta: builtins.float = 1, alpha: builtins.float = 1) -> Self:
        r"""Do `addr` in place, and return this tensor."""
    adjoint = _arranging.adjoint
    def all(self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False) -> Tensor:
        r"""Tell whether every element along `dim` is nonzero."""
    allclose = _selection.allclose
    def amax(self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False) -> Tensor:
        r"""Return the largest values along `dim`. Ties share the gradient."""
    def amin(self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False) -> Tensor:
        r"""Return the lowest values along `dim`. Ties share the gradient."""
    aminmax = _order_statistics.aminmax
    angle = _numbers.angle
    def any(self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False) -> Tensor:
        r"""Tell whether some element along `dim` is nonzero."""
    def arccos(self) -> Tensor:
        r"""Return the inverse cosine, from 0 to pi."""
    def arccos_(self) -> Self:
        r"""Do `acos` in place, and return this tensor."""
    def arccosh(self) -> Tensor:
        r"""Return the inverse hyperbolic cosine."""
    def arccosh_(self) -> Self:
        r"""Do `acosh` in place, and return this tensor."""
    def arcsin(self) -> Tensor:
        r"""Return the inverse sine, from -pi/2 to pi/2."""
    def arcsin_(self) -> Self:
        r"""Do `asin` in place, and return this tensor."""
    def arcsinh(self) -> Tensor:
        r"""Return the inverse hyperbolic sine."""
    def arcsinh_(self) -> Self:
        r"""Do `asinh` in place, and return this tensor."""
    def arctan(self) -> Tensor:
        r"""Return the inverse tangent, from -pi/2 to pi/2."""
    def arctan2(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the angle of the point (`other`, `input`), from -pi to pi."""
    def arctan2_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `atan2` in place, and return this tensor."""
    def arctan_(self) -> Self:
        r"""Do `atan` in place, and return this tensor."""
    def arctanh(self) -> Tensor:
        r"""Return the inverse hyperbolic tangent."""
    def arctanh_(self) -> Self:
        r"""Do `atanh` in place, and return this tensor."""
    def argmax(self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False) -> Tensor:
        r"""Return the index of the first largest value along `dim`, or in the flattened tensor."""
    def argmin(self, dim: builtins.int | Sequence[builtins.int] | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False) -> Tensor:
        r"""Return the index of the first smallest value along `dim`, or in the flattened tensor."""
    argsort = _sorting.argsort
    argwhere = _counting.argwhere
    def asin(self) -> Tensor:
        r"""Return the inverse sine, from -pi/2 to pi/2."""
    def asin_(self) -> Self:
        r"""Do `asin` in place, and return this tensor."""
    def asinh(self) -> Tensor:
        r"""Return the inverse hyperbolic sine."""
    def asinh_(self) -> Self:
        r"""Do `asinh` in place, and return this tensor."""
    def atan(self) -> Tensor:
        r"""Return the inverse tangent, from -pi/2 to pi/2."""
    def atan2(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the angle of the point (`other`, `input`), from -pi to pi."""
    def atan2_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `atan2` in place, and return this tensor."""
    def atan_(self) -> Self:
        r"""Do `atan` in place, and return this tensor."""
    def atanh(self) -> Tensor:
        r"""Return the inverse hyperbolic tangent."""
    def atanh_(self) -> Self:
        r"""Do `atanh` in place, and return this tensor."""
    def baddbmm(self, batch1: Tensor, batch2: Tensor, *, beta: builtins.float = 1, alpha: builtins.float = 1) -> Tensor: ...
    def baddbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: builtins.float = 1, alpha: builtins.float = 1) -> Self:
        r"""Do `baddbmm` in place, and return this tensor."""
    bernoulli = _sampling.bernoulli
    def bernoulli_(self, p: Tensor | builtins.float = 0.5, *, generator: Generator | None = None) -> Self:
        r"""Fill with 1 at probability `p`, a number or a tensor, and otherwise with 0."""
    def bfloat16(self, *, memory_format: Any = None) -> Tensor:
        r"""Convert to bfloat16. A tensor that has that dtype is returned as it is."""
    bincount = _counting.bincount
    def bitwise_and(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `input & other`."""
    def bitwise_and_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `bitwise_and` in place, and return this tensor."""
    def bitwise_left_shift(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `input << other`."""
    def bitwise_left_shift_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `bitwise_left_shift` in place, and return this tensor."""
    def bitwise_not(self) -> Tensor:
        r"""Return `~input`."""
    def bitwise_not_(self) -> Self:
        r"""Do `bitwise_not` in place, and return this tensor."""
    def bitwise_or(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `input | other`."""
    def bitwise_or_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `bitwise_or` in place, and return this tensor."""
    def bitwise_right_shift(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `input >> other`."""
    def bitwise_right_shift_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `bitwise_right_shift` in place, and return this tensor."""
    def bitwise_xor(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `input ^ other`."""
    def bitwise_xor_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `bitwise_xor` in place, and return this tensor."""
    bmm = _products.bmm
    def bool(self, *, memory_format: Any = None) -> Tensor:
        r"""Convert to bool. A tensor that has that dtype is returned as it is."""
    broadcast_to = _reshaping.broadcast_to
    def byte(self, *, memory_format: Any = None) -> Tensor:
        r"""Convert to uint8. A tensor that has that dtype is returned as it is."""
    def cauchy_(self, median: builtins.float = 0, sigma: builtins.float = 1, *, generator: Generator | None = None) -> Self:
        r"""Fill with draws from a Cauchy distribution."""
    def ceil(self) -> Tensor:
        r"""Round up to a whole number."""
    def ceil_(self) -> Self:
        r"""Do `ceil` in place, and return this tensor."""
    def char(self, *, memory_format: Any = None) -> Tensor:
        r"""Convert to int8. A tensor that has that dtype is returned as it is."""
    cholesky_inverse = _solving.cholesky_inverse
    cholesky_solve = _solving.cholesky_solve
    chunk = _joining.chunk
    def clamp(self, min: Tensor | builtins.float | None = None, max: Tensor | builtins.float | None = None) -> Tensor: ...
    def clamp_(self, min: Tensor | builtins.float | None = None, max: Tensor | builtins.float | None = None) -> Self:
        r"""Do `clamp` in place, and return this tensor."""
    def clamp_max(self, max: Tensor | builtins.float) -> Tensor: ...
    def clamp_max_(self, max: Tensor | builtins.float) -> Self:
        r"""Do `clamp_max` in place, and return this tensor."""
    def clamp_min(self, min: Tensor | builtins.float) -> Tensor: ...
    def clamp_min_(self, min: Tensor | builtins.float) -> Self:
        r"""Do `clamp_min` in place, and return this tensor."""
    def clip(self, min: Tensor | builtins.float | None = None, max: Tensor | builtins.float | None = None) -> Tensor: ...
    def clip_(self, min: Tensor | builtins.float | None = None, max: Tensor | builtins.float | None = None) -> Self:
        r"""Do `clamp` in place, and return this tensor."""
    clone = _conversion.clone
    contiguous = _conversion.contiguous
    def copy_(self, src: Tensor, non_blocking: builtins.bool = False) -> Self:
        r"""Overwrite with the elements of `src`, broadcast and cast as needed."""
    def copysign(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the magnitude of `input` with the sign of `other`."""
    def copysign_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `copysign` in place, and return this tensor."""
    corrcoef = _statistics.corrcoef
    def cos(self) -> Tensor:
        r"""Return the cosine."""
    def cos_(self) -> Self:
        r"""Do `cos` in place, and return this tensor."""
    def cosh(self) -> Tensor:
        r"""Return the hyperbolic cosine."""
    def cosh_(self) -> Self:
        r"""Do `cosh` in place, and return this tensor."""
    count_nonzero = _statistics.count_nonzero
    cov = _statistics.cov
    cross = _vector_products.cross
    def cummax(self, dim: builtins.int) -> ValuesAndIndices:
        r"""Return the largest element so far along `dim`, and where it last was. NaN spreads."""
    def cummin(self, dim: builtins.int) -> ValuesAndIndices:
        r"""Return the smallest element so far along `dim`, and where it last was. NaN spreads."""
    def cumprod(self, dim: builtins.int | None = None, *, dtype: dtype | None = None, axis: builtins.int | None = None) -> Tensor:
        r"""Return the running products along `dim`. Integers and bools give int64."""
    def cumprod_(self, dim: builtins.int, *, dtype: dtype | None = None) -> Self:
        r"""Do `cumprod` in place."""
    def cumsum(self, dim: builtins.int | None = None, *, dtype: dtype | None = None, axis: builtins.int | None = None) -> Tensor:
        r"""Return the running sums along `dim`. Integers and bools give int64."""
    def cumsum_(self, dim: builtins.int, *, dtype: dtype | None = None) -> Self:
        r"""Do `cumsum` in place."""
    def deg2rad(self) -> Tensor:
        r"""Convert degrees to radians."""
    def deg2rad_(self) -> Self:
        r"""Do `deg2rad` in place, and return this tensor."""
    det = _solving.det
    detach = _conversion.detach
    diag = _diagonals.diag
    diag_embed = _diagonals.diag_embed
    diagflat = _diagonals.diagflat
    diagonal = _diagonals.diagonal
    diagonal_scatter = _arranging.diagonal_scatter
    diff = _scans.diff
    def digamma(self) -> Tensor:
        r"""Return the derivative of `lgamma`."""
    def digamma_(self) -> Self:
        r"""Do `digamma` in place, and return this tensor."""
    dist = _norms.dist
    def div(self, other: Tensor | builtins.float, *, rounding_mode: Literal['floor', 'trunc'] | None = None) -> Tensor: ...
    def div_(self, other: Tensor | builtins.float, *, rounding_mode: Literal['floor', 'trunc'] | None = None) -> Self:
        r"""Do `div` in place, and return this tensor."""
    def divide(self, other: Tensor | builtins.float, *, rounding_mode: Literal['floor', 'trunc'] | None = None) -> Tensor: ...
    def divide_(self, other: Tensor | builtins.float, *, rounding_mode: Literal['floor', 'trunc'] | None = None) -> Self:
        r"""Do `div` in place, and return this tensor."""
    dot = _products.dot
    def double(self, *, memory_format: Any = None) -> Tensor:
        r"""Convert to float64. A tensor that has that dtype is returned as it is."""
    def dsplit(self, indices_or_sections: builtins.int | Sequence[builtins.int]) -> tuple[Tensor, ...]:
        r"""Cut the third dimension into equal parts, or at the indices listed."""
    def eq(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where `input` equals `other`."""
    def eq_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `eq` in place, and return this tensor."""
    equal = _selection.equal
    def erf(self) -> Tensor:
        r"""Return the error function: `2 / sqrt(pi)` times the integral of `exp(-t²)`."""
    def erf_(self) -> Self:
        r"""Do `erf` in place, and return this tensor."""
    def erfc(self) -> Tensor:
        r"""Return `1 - erf(input)`, accurately for large inputs."""
    def erfc_(self) -> Self:
        r"""Do `erfc` in place, and return this tensor."""
    def erfinv(self) -> Tensor:
        r"""Return the inverse of `erf`."""
    def erfinv_(self) -> Self:
        r"""Do `erfinv` in place, and return this tensor."""
    def exp(self) -> Tensor:
        r"""Return e to the power of each element."""
    def exp2(self) -> Tensor:
        r"""Return 2 to the power of each element."""
    def exp2_(self) -> Self:
        r"""Do `exp2` in place, and return this tensor."""
    def exp_(self) -> Self:
        r"""Do `exp` in place, and return this tensor."""
    expand = _reshaping.expand
    expand_as = _reshaping.expand_as
    def expm1(self) -> Tensor:
        r"""Return `exp(input) - 1`, accurately near 0."""
    def expm1_(self) -> Self:
        r"""Do `expm1` in place, and return this tensor."""
    def exponential_(self, lambd: builtins.float = 1, *, generator: Generator | None = None) -> Self:
        r"""Fill with draws whose density is lambd exp(-lambd x)."""
    def fill_(self, value: Tensor | builtins.float) -> Self:
        r"""Set every element to `value`."""
    def fill_diagonal_(self, fill_value: builtins.float, wrap: builtins.bool = False) -> Self:
        r"""Set the elements whose indices are all equal. With `wrap`, a tall matrix starts over."""
    def fix(self) -> Tensor:
        r"""Round towards 0."""
    def fix_(self) -> Self:
        r"""Do `trunc` in place, and return this tensor."""
    flatten = _reshaping.flatten
    flip = _repeating.flip
    fliplr = _repeating.fliplr
    flipud = _repeating.flipud
    def float(self, *, memory_format: Any = None) -> Tensor:
        r"""Convert to float32. A tensor that has that dtype is returned as it is."""
    float_power = _numbers.float_power
    def float_power_(self, exponent: Tensor | builtins.float) -> Self:
        r"""Do `float_power` in place, and return this tensor."""
    def floor(self) -> Tensor:
        r"""Round down to a whole number."""
    def floor_(self) -> Self:
        r"""Do `floor` in place, and return this tensor."""
    def floor_divide(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `input / other`, rounded down."""
    def floor_divide_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `floor_divide` in place, and return this tensor."""
    def fmax(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the larger, passing over NaN."""
    def fmin(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the smaller, passing over NaN."""
    def fmod(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the remainder of `input / other` that has the sign of `input`."""
    def fmod_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `fmod` in place, and return this tensor."""
    def frac(self) -> Tensor:
        r"""Return `input - trunc(input)`."""
    def frac_(self) -> Self:
        r"""Do `frac` in place, and return this tensor."""
    frexp = _numbers.frexp
    gather = _gathering.gather
    def gcd(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the greatest common divisor."""
    def gcd_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `gcd` in place, and return this tensor."""
    def ge(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where `input` is at least `other`."""
    def ge_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `ge` in place, and return this tensor."""
    def geometric_(self, p: builtins.float, *, generator: Generator | None = None) -> Self:
        r"""Fill with the numbers of trials up to a first success, whose chance is `p`."""
    ger = _vector_products.ger
    def greater(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where `input` is greater than `other`."""
    def greater_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `gt` in place, and return this tensor."""
    def greater_equal(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where `input` is at least `other`."""
    def greater_equal_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `ge` in place, and return this tensor."""
    def gt(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where `input` is greater than `other`."""
    def gt_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `gt` in place, and return this tensor."""
    def half(self, *, memory_format: Any = None) -> Tensor:
        r"""Convert to float16. A tensor that has that dtype is returned as it is."""
    heaviside = _numbers.heaviside
    def heaviside_(self, values: Tensor) -> Self:
        r"""Do `heaviside` in place, and return this tensor."""
    histc = _histograms.histc
    histogram = _histograms.histogram
    def hsplit(self, indices_or_sections: builtins.int | Sequence[builtins.int]) -> tuple[Tensor, ...]:
        r"""Cut the columns, or a vector, into equal parts, or at the indices listed."""
    def hypot(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `sqrt(input² + other²)`, without overflow."""
    def hypot_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `hypot` in place, and return this tensor."""
    def i0(self) -> Tensor:
        r"""Return the modified Bessel function of the first kind and order 0."""
    def i0_(self) -> Self:
        r"""Do `i0` in place, and return this tensor."""
    def igamma(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the regularised lower incomplete gamma function."""
    def igamma_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `igamma` in place, and return this tensor."""
    def igammac(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `1 - igamma(input, other)`, accurately where that is small."""
    def igammac_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `igammac` in place, and return this tensor."""
    def index_add(self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: builtins.float = 1) -> Tensor: ...
    def index_add_(self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: builtins.float = 1) -> Self:
        r"""Do `index_add` in place, and return this tensor."""
    def index_copy(self, dim: builtins.int, index: Tensor, source: Tensor) -> Tensor: ...
    def index_copy_(self, dim: builtins.int, index: Tensor, source: Tensor) -> Self:
        r"""Do `index_copy` in place, and return this tensor."""
    def index_fill(self, dim: builtins.int, index: Tensor, value: Tensor | builtins.float) -> Tensor: ...
    def index_fill_(self, dim: builtins.int, index: Tensor, value: Tensor | builtins.float) -> Self:
        r"""Do `index_fill` in place, and return this tensor."""
    def index_put(self, indices: Sequence[Tensor], values: Tensor, accumulate: builtins.bool = False) -> Tensor: ...
    def index_put_(self, indices: Sequence[Tensor], values: Tensor, accumulate: builtins.bool = False) -> Self:
        r"""Do `index_put` in place, and return this tensor."""
    index_reduce = _scatter_reductions.index_reduce
    def index_reduce_(self, dim: builtins.int, index: Tensor, source: Tensor, reduce: Literal['sum', 'prod', 'mean', 'amax', 'amin'], *, include_self: builtins.bool = True) -> Self:
        r"""Do `index_reduce` in place, and return this tensor."""
    index_select = _gathering.index_select
    inner = _vector_products.inner
    def int(self, *, memory_format: Any = None) -> Tensor:
        r"""Convert to int32. A tensor that has that dtype is returned as it is."""
    inverse = _solving.inv
    is_floating_point = _conversion.is_floating_point
    is_nonzero = _numbers.is_nonzero
    is_same_size = _arranging.is_same_size
    is_signed = _numbers.is_signed
    isclose = _selection.isclose
    def isfinite(self) -> Tensor:
        r"""Return where elements are neither infinite nor NaN."""
    def isinf(self) -> Tensor:
        r"""Return where elements are infinite."""
    def isnan(self) -> Tensor:
        r"""Return where elements are NaN."""
    def isneginf(self) -> Tensor:
        r"""Return where elements are -inf."""
    def isposinf(self) -> Tensor:
        r"""Return where elements are +inf."""
    isreal = _numbers.isreal
    kron = _vector_products.kron
    kthvalue = _sorting.kthvalue
    def lcm(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the least common multiple."""
    def lcm_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `lcm` in place, and return this tensor."""
    ldexp = _numbers.ldexp
    def ldexp_(self, other: Tensor) -> Self:
        r"""Do `ldexp` in place, and return this tensor."""
    def le(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where `input` is at most `other`."""
    def le_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `le` in place, and return this tensor."""
    def lerp(self, end: Tensor, weight: Tensor | builtins.float) -> Tensor: ...
    def lerp_(self, end: Tensor, weight: Tensor | builtins.float) -> Self:
        r"""Do `lerp` in place, and return this tensor."""
    def less(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where `input` is less than `other`."""
    def less_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `lt` in place, and return this tensor."""
    def less_equal(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where `input` is at most `other`."""
    def less_equal_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `le` in place, and return this tensor."""
    def lgamma(self) -> Tensor:
        r"""Return the logarithm of the gamma function's absolute value."""
    def lgamma_(self) -> Self:
        r"""Do `lgamma` in place, and return this tensor."""
    def log(self) -> Tensor:
        r"""Return the natural logarithm."""
    def log10(self) -> Tensor:
        r"""Return the logarithm to base 10."""
    def log10_(self) -> Self:
        r"""Do `log10` in place, and return this tensor."""
    def log1p(self) -> Tensor:
        r"""Return `log(1 + input)`, accurately near 0."""
    def log1p_(self) -> Self:
        r"""Do `log1p` in place, and return this tensor."""
    def log2(self) -> Tensor:
        r"""Return the logarithm to base 2."""
    def log2_(self) -> Self:
        r"""Do `log2` in place, and return this tensor."""
    def log_(self) -> Self:
        r"""Do `log` in place, and return this tensor."""
    def log_normal_(self, mean: builtins.float = 1, std: builtins.float = 2, *, generator: Generator | None = None) -> Self:
        r"""Fill with draws whose logarithms are normal, with this mean and standard deviation."""
    log_softmax = _softmax.log_softmax
    def logaddexp(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `log(exp(input) + exp(other))`, without overflow."""
    def logaddexp2(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `log2(2 ** input + 2 ** other)`, without overflow."""
    logcumsumexp = _scans.logcumsumexp
    logdet = _solving.logdet
    def logical_and(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where both are nonzero."""
    def logical_and_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `logical_and` in place, and return this tensor."""
    def logical_not(self) -> Tensor:
        r"""Return where elements are 0."""
    def logical_not_(self) -> Self:
        r"""Do `logical_not` in place, and return this tensor."""
    def logical_or(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where either is nonzero."""
    def logical_or_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `logical_or` in place, and return this tensor."""
    def logical_xor(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where exactly one is nonzero."""
    def logical_xor_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `logical_xor` in place, and return this tensor."""
    def logit(self, eps: builtins.float | None = None) -> Tensor: ...
    def logit_(self, eps: builtins.float | None = None) -> Self:
        r"""Do `logit` in place, and return this tensor."""
    logsumexp = _softmax.logsumexp
    def long(self, *, memory_format: Any = None) -> Tensor:
        r"""Convert to int64. A tensor that has that dtype is returned as it is."""
    def lt(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where `input` is less than `other`."""
    def lt_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `lt` in place, and return this tensor."""
    @property
    def mH(self) -> Tensor: ...
    @property
    def mT(self) -> Tensor: ...
    def masked_fill(self, mask: Tensor, value: Tensor | builtins.float) -> Tensor: ...
    def masked_fill_(self, mask: Tensor, value: Tensor | builtins.float) -> Self:
        r"""Do `masked_fill` in place, and return this tensor."""
    masked_scatter = _arranging.masked_scatter
    def masked_scatter_(self, mask: Tensor, source: Tensor) -> Self:
        r"""Do `masked_scatter` in place, and return this tensor."""
    masked_select = _indexing.masked_select
    matmul = _products.matmul
    matrix_exp = _matrix_functions.matrix_exp
    matrix_power = _matrix_functions.matrix_power
    @overload
    def max(self, dim: Tensor | None = None, keepdim: builtins.bool = False, *, other: Tensor | None = None, axis: None = None, keepdims: builtins.bool = False) -> Tensor:
        r"""Return the largest element, or along `dim` a pair of `values` and their `indices`."""
    @overload
    def max(self, dim: Tensor | builtins.int | None = None, keepdim: builtins.bool = False, *, other: Tensor | None = None, axis: builtins.int | None = None, keepdims: builtins.bool = False) -> ValuesAndIndices:
        r"""Return the largest element, or along `dim` a pair of `values` and their `indices`."""
    def maximum(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the larger of each pair. A tie splits the gradient."""
    mean = _reductions.mean
    @overload
    def median(self, dim: None = None, keepdim: builtins.bool = False, *, axis: None = None) -> Tensor: ...
    @overload
    def median(self, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, axis: builtins.int | None = None) -> ValuesAndIndices: ...
    @overload
    def min(self, dim: Tensor | None = None, keepdim: builtins.bool = False, *, other: Tensor | None = None, axis: None = None, keepdims: builtins.bool = False) -> Tensor:
        r"""Return the smallest element, or along `dim` a pair of `values` and their `indices`."""
    @overload
    def min(self, dim: Tensor | builtins.int | None = None, keepdim: builtins.bool = False, *, other: Tensor | None = None, axis: builtins.int | None = None, keepdims: builtins.bool = False) -> ValuesAndIndices:
        r"""Return the smallest element, or along `dim` a pair of `values` and their `indices`."""
    def minimum(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the smaller of each pair. A tie splits the gradient."""
    mm = _products.mm
    mode = _order_statistics.mode
    moveaxis = _reshaping.movedim
    movedim = _reshaping.movedim
    msort = _order_statistics.msort
    def mul(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `input * other`."""
    def mul_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `mul` in place, and return this tensor."""
    multinomial = _sampling.multinomial
    def multiply(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `input * other`."""
    def multiply_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `mul` in place, and return this tensor."""
    mv = _products.mv
    mvlgamma = _special_functions.mvlgamma
    def mvlgamma_(self, p: builtins.int) -> Self:
        r"""Do `mvlgamma` in place, and return this tensor."""
    def nan_to_num(self, nan: builtins.float | None = 0.0, posinf: builtins.float | None = None, neginf: builtins.float | None = None) -> Tensor: ...
    def nan_to_num_(self, nan: builtins.float | None = 0.0, posinf: builtins.float | None = None, neginf: builtins.float | None = None) -> Self:
        r"""Do `nan_to_num` in place, and return this tensor."""
    nanmean = _statistics.nanmean
    @overload
    def nanmedian(self, dim: None = None, keepdim: builtins.bool = False) -> Tensor: ...
    @overload
    def nanmedian(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> ValuesAndIndices: ...
    def nanquantile(self, q: Tensor | builtins.float, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, interpolation: Literal['linear', 'lower', 'higher', 'midpoint', 'nearest'] = 'linear', axis: builtins.int | None = None) -> Tensor:
        r"""Return `quantile` of the elements that are not NaN."""
    nansum = _statistics.nansum
    narrow = _indexing.narrow
    narrow_copy = _arranging.narrow_copy
    def ne(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where `input` differs from `other`."""
    def ne_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `ne` in place, and return this tensor."""
    def neg(self) -> Tensor:
        r"""Return `-input`."""
    def neg_(self) -> Self:
        r"""Do `neg` in place, and return this tensor."""
    def negative(self) -> Tensor:
        r"""Return `-input`."""
    def negative_(self) -> Self:
        r"""Do `neg` in place, and return this tensor."""
    nelement = _conversion.numel
    new = _creation.new
    def new_empty(self, *sizes: Any, size: Sequence[builtins.int] | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
        r"""Return unset elements, by default of this tensor's dtype."""
    new_full = _creation.new_full
    def new_ones(self, *sizes: Any, size: Sequence[builtins.int] | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
        r"""Return ones, by default of this tensor's dtype."""
    new_tensor = _creation.new_tensor
    def new_zeros(self, *sizes: Any, size: Sequence[builtins.int] | None = None, dtype: dtype | None = None, device: device | str | None = None, layout: layout | None = None, requires_grad: builtins.bool = False, pin_memory: builtins.bool = False) -> Tensor:
        r"""Return zeros, by default of this tensor's dtype."""
    def nextafter(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return the float next to `input` in the direction of `other`."""
    def nextafter_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `nextafter` in place, and return this tensor."""
    @overload
    def nonzero(self, *, as_tuple: Literal[False] = False) -> Tensor: ...
    @overload
    def nonzero(self, *, as_tuple: builtins.bool = False) -> tuple[Tensor, ...]: ...
    norm = _norms.norm
    def normal_(self, mean: builtins.float = 0, std: builtins.float = 1, *, generator: Generator | None = None) -> Self:
        r"""Fill in place with draws from a normal distribution, and return the tensor."""
    def not_equal(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return where `input` differs from `other`."""
    def not_equal_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `ne` in place, and return this tensor."""
    numel = _conversion.numel
    outer = _products.outer
    permute = _reshaping.permute
    pinverse = _least_squares.pinverse
    polygamma = _special_functions.polygamma_of
    def polygamma_(self, n: builtins.int) -> Self:
        r"""Do `polygamma_of` in place, and return this tensor."""
    positive = _arithmetic.positive
    def pow(self, exponent: Tensor | builtins.float) -> Tensor: ...
    def pow_(self, exponent: Tensor | builtins.float) -> Self:
        r"""Do `pow` in place, and return this tensor."""
    prod = _scans.prod
    put = _arranging.put
    def put_(self, index: Tensor, source: Tensor, accumulate: builtins.bool = False) -> Self:
        r"""Do `put` in place, and return this tensor."""
    def quantile(self, q: Tensor | builtins.float, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, interpolation: Literal['linear', 'lower', 'higher', 'midpoint', 'nearest'] = 'linear', axis: builtins.int | None = None) -> Tensor:
        r"""Return the values that fractions `q` of all lie below."""
    def rad2deg(self) -> Tensor:
        r"""Convert radians to degrees."""
    def rad2deg_(self) -> Self:
        r"""Do `rad2deg` in place, and return this tensor."""
    def random_(self, *bounds: builtins.int | None, generator: Generator | None = None, **named: builtins.int | None) -> Self:
        r"""Fill with whole numbers: `random_()`, `random_(to)` or `random_(from, to)`."""
    ravel = _reshaping.ravel
    def reciprocal(self) -> Tensor:
        r"""Return `1 / input`."""
    def reciprocal_(self) -> Self:
        r"""Do `reciprocal` in place, and return this tensor."""
    def relu(self) -> Tensor:
        r"""Return `max(input, 0)` for each element."""
    def relu_(self) -> Self:
        r"""Do `relu` in place, and return this tensor."""
    def remainder(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `input % other`, which has the sign of `other`."""
    def remainder_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `remainder` in place, and return this tensor."""
    renorm = _norms.renorm
    def renorm_(self, p: builtins.float, dim: builtins.int, maxnorm: builtins.float) -> Self:
        r"""Do `renorm` in place, and return this tensor."""
    repeat = _repeating.repeat
    repeat_interleave = _repeating.repeat_interleave
    reshape = _reshaping.reshape
    reshape_as = _reshaping.reshape_as
    roll = _repeating.roll
    rot90 = _arranging.rot90
    def round(self, *, decimals: builtins.int = 0) -> Tensor: ...
    def round_(self, *, decimals: builtins.int = 0) -> Self:
        r"""Do `round` in place, and return this tensor."""
    def rsqrt(self) -> Tensor:
        r"""Return `1 / sqrt(input)`."""
    def rsqrt_(self) -> Self:
        r"""Do `rsqrt` in place, and return this tensor."""
    def scatter(self, dim: builtins.int, index: Tensor, src: Tensor | builtins.float | None = None, *, value: builtins.float | None = None, reduce: Literal['add', 'multiply'] | None = None) -> Tensor: ...
    def scatter_(self, dim: builtins.int, index: Tensor, src: Tensor | builtins.float | None = None, *, value: builtins.float | None = None, reduce: Literal['add', 'multiply'] | None = None) -> Self:
        r"""Do `scatter` in place, and return this tensor."""
    def scatter_add(self, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor: ...
    def scatter_add_(self, dim: builtins.int, index: Tensor, src: Tensor) -> Self:
        r"""Do `scatter_add` in place, and return this tensor."""
    scatter_reduce = _scatter_reductions.scatter_reduce
    def scatter_reduce_(self, dim: builtins.int, index: Tensor, src: Tensor, reduce: Literal['sum', 'prod', 'mean', 'amax', 'amin'], *, include_self: builtins.bool = True) -> Self:
        r"""Do `scatter_reduce` in place, and return this tensor."""
    select = _indexing.select
    select_scatter = _arranging.select_scatter
    def sgn(self) -> Tensor: ...
    def sgn_(self) -> Self:
        r"""Do `sign` in place, and return this tensor."""
    def short(self, *, memory_format: Any = None) -> Tensor:
        r"""Convert to int16. A tensor that has that dtype is returned as it is."""
    def sigmoid(self) -> Tensor:
        r"""Return `1 / (1 + exp(-input))`."""
    def sigmoid_(self) -> Self:
        r"""Do `sigmoid` in place, and return this tensor."""
    def sign(self) -> Tensor: ...
    def sign_(self) -> Self:
        r"""Do `sign` in place, and return this tensor."""
    def signbit(self) -> Tensor:
        r"""Tell where the sign is minus, as in -0.0."""
    def sin(self) -> Tensor:
        r"""Return the sine."""
    def sin_(self) -> Self:
        r"""Do `sin` in place, and return this tensor."""
    def sinc(self) -> Tensor:
        r"""Return `sin(pi * input) / (pi * input)`, or 1 at 0."""
    def sinc_(self) -> Self:
        r"""Do `sinc` in place, and return this tensor."""
    def sinh(self) -> Tensor:
        r"""Return the hyperbolic sine."""
    def sinh_(self) -> Self:
        r"""Do `sinh` in place, and return this tensor."""
    slice_scatter = _arranging.slice_scatter
    slogdet = _solving.slogdet
    softmax = _softmax.softmax
    sort = _sorting.sort
    def split(self, split_size: builtins.int | Sequence[builtins.int], dim: builtins.int = 0) -> tuple[Tensor, ...]:
        r"""Cut into views of one size (the last may be shorter), or of the sizes listed."""
    split_with_sizes = _arranging.split_with_sizes
    def sqrt(self) -> Tensor:
        r"""Return the square root."""
    def sqrt_(self) -> Self:
        r"""Do `sqrt` in place, and return this tensor."""
    def square(self) -> Tensor: ...
    def square_(self) -> Self:
        r"""Do `square` in place, and return this tensor."""
    squeeze = _reshaping.squeeze
    def squeeze_(self, dim: builtins.int | Sequence[builtins.int] | None = None, *more: builtins.int, axis: builtins.int | Sequence[builtins.int] | None = None) -> Self:
        r"""Do `squeeze` in place, and return this tensor."""
    def std(self, dim: builtins.int | Sequence[builtins.int] | None = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: builtins.float | None = None, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False) -> Tensor:
        r"""Return the square root of `var`."""
    def sub(self, other: Any, last: Tensor | None = None, *, alpha: builtins.float = 1) -> Tensor: ...
    def sub_(self, other: Any, last: Tensor | None = None, *, alpha: builtins.float = 1) -> Self:
        r"""Do `sub` in place, and return this tensor."""
    def subtract(self, other: Any, last: Tensor | None = None, *, alpha: builtins.float = 1) -> Tensor: ...
    def subtract_(self, other: Any, last: Tensor | None = None, *, alpha: builtins.float = 1) -> Self:
        r"""Do `sub` in place, and return this tensor."""
    sum = _reductions.sum
    sum_to_size = _arranging.sum_to_size
    svd = _factorisations.svd
    swapaxes = _reshaping.swapaxes
    def swapaxes_(self, axis0: builtins.int, axis1: builtins.int) -> Self:
        r"""Do `swapaxes` in place, and return this tensor."""
    swapdims = _reshaping.transpose
    def swapdims_(self, dim0: builtins.int, dim1: builtins.int) -> Self:
        r"""Do `transpose` in place, and return this tensor."""
    t = _reshaping.t
    def t_(self) -> Self:
        r"""Do `t` in place, and return this tensor."""
    take = _gathering.take
    take_along_dim = _gathering.take_along_dim
    def tan(self) -> Tensor:
        r"""Return the tangent."""
    def tan_(self) -> Self:
        r"""Do `tan` in place, and return this tensor."""
    def tanh(self) -> Tensor:
        r"""Return the hyperbolic tangent."""
    def tanh_(self) -> Self:
        r"""Do `tanh` in place, and return this tensor."""
    tensor_split = _joining.tensor_split
    tile = _repeating.tile
    to = _conversion.to
    topk = _sorting.topk
    trace = _diagonals.trace
    transpose = _reshaping.transpose
    def transpose_(self, dim0: builtins.int, dim1: builtins.int) -> Self:
        r"""Do `transpose` in place, and return this tensor."""
    tril = _diagonals.tril
    def tril_(self, diagonal: builtins.int = 0) -> Self:
        r"""Do `tril` in place, and return this tensor."""
    triu = _diagonals.triu
    def triu_(self, diagonal: builtins.int = 0) -> Self:
        r"""Do `triu` in place, and return this tensor."""
    def true_divide(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `input / other`. Integers give the default floating type."""
    def true_divide_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `div` in place, and return this tensor."""
    def trunc(self) -> Tensor:
        r"""Round towards 0."""
    def trunc_(self) -> Self:
        r"""Do `trunc` in place, and return this tensor."""
    @overload
    def type(self, dtype: None = None, non_blocking: builtins.bool = False) -> str: ...
    @overload
    def type(self, dtype: Any = None, non_blocking: builtins.bool = False) -> Tensor: ...
    type_as = _conversion.type_as
    unbind = _joining.unbind
    unflatten = _reshaping.unflatten
    unfold = _diagonals.unfold
    def uniform_(self, a: builtins.float = 0, b: builtins.float = 1, *, generator: Generator | None = None, **named: builtins.float) -> Self:
        r"""Fill with uniform draws from [a, b). The bounds can also be named `from` and `to`."""
    @overload
    def unique(self, sorted: builtins.bool = True, return_inverse: Literal[False] = False, return_counts: Literal[False] = False, dim: builtins.int | None = None) -> Tensor: ...
    @overload
    def unique(self, sorted: builtins.bool = True, return_inverse: builtins.bool = False, return_counts: builtins.bool = False, dim: builtins.int | None = None) -> tuple[Tensor, ...]: ...
    @overload
    def unique_consecutive(self, return_inverse: Literal[False] = False, return_counts: Literal[False] = False, dim: builtins.int | None = None) -> Tensor: ...
    @overload
    def unique_consecutive(self, return_inverse: builtins.bool = False, return_counts: builtins.bool = False, dim: builtins.int | None = None) -> tuple[Tensor, ...]: ...
    unsqueeze = _reshaping.unsqueeze
    def unsqueeze_(self, dim: builtins.int | None = None, *, axis: builtins.int | None = None) -> Self:
        r"""Do `unsqueeze` in place, and return this tensor."""
    def var(self, dim: builtins.int | Sequence[builtins.int] | None = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: builtins.float | None = None, axis: builtins.int | Sequence[builtins.int] | None = None, keepdims: builtins.bool = False) -> Tensor:
        r"""Return `sum((input - mean) ** 2) / (n - correction)`; 1 by default."""
    vdot = _vector_products.vdot
    view = _reshaping.view
    view_as = _reshaping.view_as
    def vsplit(self, indices_or_sections: builtins.int | Sequence[builtins.int]) -> tuple[Tensor, ...]:
        r"""Cut the rows into equal parts, or at the indices listed."""
    where = _selection.keep_where
    def xlogy(self, other: Tensor | builtins.float) -> Tensor:
        r"""Return `input * log(other)`, or 0 where `input` is 0 and `other` not NaN."""
    def xlogy_(self, other: Tensor | builtins.float) -> Self:
        r"""Do `xlogy` in place, and return this tensor."""
    def zero_(self) -> Self:
        r"""Set every element to 0."""
