"""The `Tensor` class: the operations of `ops`, bound as methods."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tinygrad_lite import _printing
from tinygrad_lite._tensor_base import TensorBase
from tinygrad_lite.core import dtypes, engine
from tinygrad_lite.core.state import TensorState, use_tensor_class, wrap
from tinygrad_lite.ops import (
    activations,
    arithmetic,
    conversion,
    creation,
    in_place as writing,
    indexing,
    joining,
    products,
    random,
    reductions,
    reshaping,
    selection,
    softmax as normalising,
    transcendental,
)
from tinygrad_lite.ops.in_place import in_place

_OPERANDS = (TensorState, float, int, np.ndarray, np.generic)
Operator = Callable[["Tensor", Any], "Tensor"]


def _operator(function: Callable[[Any, Any], Tensor], reflected: bool = False) -> Operator:
    def method(self: Tensor, other: Any) -> Tensor:
        if not isinstance(other, _OPERANDS):
            return NotImplemented  # type: ignore[no-any-return]
        if isinstance(other, np.ndarray):
            other = creation.from_numpy(other)
        return function(other, self) if reflected else function(self, other)

    return method


def _cast_to(dtype: dtypes.dtype) -> Callable[[Tensor], Tensor]:
    def method(self: Tensor) -> Tensor:
        return conversion.cast(self, dtype)

    method.__doc__ = f"Convert to {dtype.name}."
    return method


class Tensor(TensorBase):
    """An array that records the operations on it, so that gradients can be found.

    Make one with `tensor`, `from_numpy`, `zeros`, `randn` and the like. As in PyTorch,
    `Tensor(2, 3)` allocates, and `Tensor(data)` converts to the default floating type.
    """

    def __new__(cls, *data_or_sizes: Any) -> Any:
        return wrap(creation.sized_or_copied(data_or_sizes, None)._array, kind=cls)

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
    ) -> None:
        """Add this tensor's gradient to the `grad` of every leaf that it was computed from.

        `gradient` weighs the elements, and is needed unless there is only one. The graph's saved
        values are freed unless `retain_graph`. With `create_graph`, the gradients have a graph
        of their own, and can be differentiated again.
        """
        retain = create_graph if retain_graph is None else retain_graph
        engine.backward(self, gradient, retain, create_graph)

    def __repr__(self) -> str:
        return _printing.describe(self)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, element: Tensor | builtins.float) -> builtins.bool:
        return builtins.bool(selection.eq(self, element).any())

    def __array_wrap__(self, array: Any, context: Any = None, scalar: builtins.bool = False) -> Any:
        return creation.from_numpy(array)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        if not self.is_leaf:
            raise RuntimeError(
                "only leaf tensors can be copied or pickled; detach() this one first"
            )
        return _rebuild, (type(self), self._array, self._requires_grad), self.__dict__ or None

    # Operators
    __add__, __radd__ = _operator(arithmetic.add), _operator(arithmetic.add, True)
    __sub__, __rsub__ = _operator(arithmetic.sub), _operator(arithmetic.sub, True)
    __mul__, __rmul__ = _operator(arithmetic.mul), _operator(arithmetic.mul, True)
    __truediv__, __rtruediv__ = _operator(arithmetic.div), _operator(arithmetic.div, True)
    __pow__, __rpow__ = _operator(arithmetic.pow), _operator(arithmetic.pow, True)
    __matmul__, __rmatmul__ = _operator(products.matmul), _operator(products.matmul, True)
    __and__ = __rand__ = _operator(selection.bitwise_and)
    __or__ = __ror__ = _operator(selection.bitwise_or)
    __xor__ = __rxor__ = _operator(selection.bitwise_xor)
    __eq__ = _operator(selection.eq)  # type: ignore[assignment]
    __ne__ = _operator(selection.ne)  # type: ignore[assignment]
    __lt__, __le__ = _operator(selection.lt), _operator(selection.le)
    __gt__, __ge__ = _operator(selection.gt), _operator(selection.ge)
    __neg__ = arithmetic.neg
    __abs__ = arithmetic.abs
    __invert__ = selection.bitwise_not
    __hash__ = object.__hash__
    __getitem__ = indexing.get_item
    __setitem__ = indexing.set_item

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
    softmax = normalising.softmax
    log_softmax = normalising.log_softmax
    logsumexp = normalising.logsumexp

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

    # Reductions
    sum = reductions.sum
    mean = reductions.mean
    max = reductions.max
    min = reductions.min
    amax = reductions.amax
    amin = reductions.amin
    argmax = reductions.argmax
    argmin = reductions.argmin
    all = reductions.all
    any = reductions.any

    # Matrix products
    matmul = products.matmul
    mm = products.mm
    bmm = products.bmm
    mv = products.mv
    dot = products.dot

    # Shape
    reshape = reshaping.reshape
    view = reshaping.view
    view_as = reshaping.view_as
    flatten = reshaping.flatten
    squeeze = reshaping.squeeze
    unsqueeze = reshaping.unsqueeze
    permute = reshaping.permute
    transpose = reshaping.transpose
    t = reshaping.t
    expand = reshaping.expand
    split = joining.split

    @property
    def T(self) -> Tensor:
        """A view with the dimensions in reverse order."""
        return reshaping.permute(self, list(reversed(range(self.ndim))))

    @property
    def mT(self) -> Tensor:
        """A view with the last two dimensions swapped."""
        if self._array.ndim == 1:
            raise RuntimeError(
                f"mT needs a matrix or a batch of them, got shape {self._array.shape}"
            )
        return reshaping.transpose(self, -2, -1)

    # In place
    add_ = in_place(arithmetic.add)
    sub_ = in_place(arithmetic.sub)
    mul_ = in_place(arithmetic.mul)
    div_ = in_place(arithmetic.div)
    pow_ = in_place(arithmetic.pow)
    relu_ = in_place(activations.relu)
    clamp_ = in_place(selection.clamp)
    __iadd__, __isub__, __imul__ = _operator(add_), _operator(sub_), _operator(mul_)
    __itruediv__, __ipow__ = _operator(div_), _operator(pow_)
    copy_ = writing.copy_
    fill_ = writing.fill_
    zero_ = writing.zero_
    uniform_ = random.uniform_
    normal_ = random.normal_

    # Copies and casts
    clone = conversion.clone
    contiguous = conversion.contiguous
    detach = conversion.detach
    to = conversion.to
    float = _cast_to(dtypes.float32)
    double = _cast_to(dtypes.float64)
    int = _cast_to(dtypes.int32)
    long = _cast_to(dtypes.int64)
    bool = _cast_to(dtypes.bool)

    def cpu(self) -> Tensor:
        """Return the tensor, which is on the CPU already."""
        return self


def _rebuild(kind: type[Tensor], array: Any, requires_grad: bool) -> Tensor:
    return wrap(creation.from_numpy(array)._array, kind=kind).requires_grad_(requires_grad)


use_tensor_class(Tensor)
