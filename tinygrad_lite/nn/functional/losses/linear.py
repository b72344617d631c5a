"""Cross-entropy of a linear layer's logits, which are made and used a chunk of rows at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.modes import enable_grad
from tinygrad_lite.core.observers import observed_by
from tinygrad_lite.core.op import KernelResult, Op, apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.elementwise.scaling import scaled
from tinygrad_lite.kernels.matmul.products import matmul
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows.sums import down_columns
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn.functional.losses.class_targets import (
    checked_ignore_index,
    kept_labels,
    label_weights,
)
from tinygrad_lite.nn.functional.losses.classification import (
    CROSS_ENTROPY,
    checked_target,
    cross_entropy_definition,
    promoted,
)
from tinygrad_lite.nn.functional.losses.reduction import Reduction, read_reduction
from tinygrad_lite.ops.products import linear

__all__ = ["linear_cross_entropy"]

_ROWS_PER_CHUNK = 384  # the height of one of `matmul`'s tiles
_SMALL_CHUNK = 1 << 19  # this many logits fit in cache, and fewer would only add overhead
_LOGITS_PER_PIECE = 1 << 15  # the definition makes a score of float64 arrays of this size


class _Options(NamedTuple):
    """The shape (C, ...) of one row's logits, and then cross-entropy's own options."""

    row_shape: tuple[int, ...]
    ignored: int
    reduction: Reduction
    smoothing: float


def _definition(
    x: Tensor,
    matrix: Tensor,
    bias: Tensor | None,
    target: Tensor,
    weight: Tensor | None,
    options: _Options,
) -> Tensor:
    logits = linear(x, matrix, bias).reshape(len(x), *options.row_shape)
    if target.is_floating_point():
        logits, target, weight = promoted(logits, target, weight)
    return apply(CROSS_ENTROPY, logits, target, weight, *options[1:])


def _slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))


def _chunks(rows: int, width: int) -> Iterator[slice]:
    """Cut a batch into tall chunks, which are small or else an eighth of it at most."""
    return _slices(rows, max(_SMALL_CHUNK // width, min(_ROWS_PER_CHUNK, -(-rows // 8))))


def _leaf(array: Array, wanted: bool) -> Tensor:
    return wrap(array.astype(np.float64)).requires_grad_(wanted)


class _LossInParts:
    """A batch's cross-entropy, taken from the logits of some rows at a time.

    `wanted` says whether the logits, the target and the class weights need gradients.
    `upstream` is the gradient of an unreduced loss.
    """

    def __init__(
        self,
        dtype: np.dtype[Any],
        target: Array,
        weight: Array | None,
        options: _Options,
        wanted: Sequence[bool],
        upstream: Array | None,
    ) -> None:
        self._target, self._options = target, options
        self._wanted, self._upstream = wanted, upstream
        self._values: list[Array] = []
        self._dtype = dtype
        classes = options.row_shape[0]
        self._weight = None if weight is None else _leaf(weight, wanted[2])
        if target.dtype.kind == "f":
            self._dtype = dtypes.result_type(
                [np.empty(1, dtype), target] + ([] if weight is None else [weight])
            )
            divisor = np.array(target.size // classes)
        else:
            kept, labels = kept_labels(wrap(target), classes, options.ignored)
            divisor = label_weights(self._weight, kept, labels).sum()._array
        self._divisor = _leaf(divisor, wanted[2] and target.dtype.kind != "f")
        self.target_grad: Any = memory.empty(target.shape, target.dtype) if wanted[1] else None

    def add(self, logits: Array, rows: slice) -> Array:
        """Count the loss of these rows, and return their logits' gradient, perhaps in place."""
        if (slope := self._by_kernel(logits, rows)) is not None:
            return slope
        for piece in _slices(len(logits), max(_LOGITS_PER_PIECE // logits[0].size, 1)):
            part, start = logits[piece], rows.start + piece.start
            self._by_definition(part, slice(start, start + len(part)))
        return logits

    def _by_kernel(self, logits: Array, rows: slice) -> Array | None:
        target, dtype = self._target[rows], self._dtype
        wanted = (*self._wanted, False)
        result = CROSS_ENTROPY.forward(
            wanted,
            logits.astype(dtype, copy=False),
            target.astype(dtype, copy=False) if target.dtype.kind == "f" else target,
            None if self._weight is None else self._weight._array.astype(dtype),
            *self._options[1:],
            self._divisor._array,
        )
        if result is None:
            return None
        value, *gradients = result
        self._values.append(value)
        if not any(wanted):
            return logits
        if self._upstream is not None:
            scaled(gradients, self._upstream[rows][:, None])
        if self._wanted[1]:
            self.target_grad[rows] = gradients[-1]
        return gradients[0].astype(logits.dtype, copy=False) if wanted[0] else logits

    def _by_definition(self, logits: Array, rows: slice) -> None:
        x, target = _leaf(logits, self._wanted[0]), wrap(self._target[rows])
        target.requires_grad_(self._wanted[1])
        with enable_grad():
            loss = cross_entropy_definition(
                x, target, self._weight, *self._options[1:], self._divisor
            )
        self._values.append(loss._array)
        if loss.requires_grad:
            loss.backward(None if self._upstream is None else _leaf(self._upstream[rows], False))
        if x.grad is not None:
            logits[...] = x.grad._array
        if target.grad is not None:
            self.target_grad[rows] = target.grad._array

    def value(self) -> Array:
        """Return the loss, once every row has been added."""
        if self._options.reduction == "none":
            return np.concatenate(self._values, dtype=self._dtype)
        return np.array(np.array(self._values, np.float64).sum(), self._dtype)

    def weight_grad(self) -> Array | None:
        """Return the class weights' gradient, which includes their part in the mean's divisor."""
        if self._weight is None or self._weight.grad is None:
            return None
        grad = self._weight.grad._array
        if self._divisor.grad is not None:
            kept = self._target[self._target != self._options.ignored]
            np.add.at(grad, kept, self._divisor.grad._array)
        return grad


def _sweep(
    arguments: Sequence[Any], wanted: Sequence[bool], upstream: Array | None = None
) -> tuple[Array, list[Any]]:
    """Return the loss, and the wanted gradients for the first five of `_definition`'s arguments."""
    x, matrix, bias, target, weight, options = arguments
    matrix = matrix if matrix.flags.forc else copies.copy(matrix)
    x_grad: Any = memory.empty(x.shape, x.dtype) if wanted[0] else None
    matrix_grad = None
    bias_grad = np.zeros(len(matrix)) if wanted[2] else None
    with observed_by():  # to an observer, all of this is one operation
        needs = [any(wanted[:3]), *wanted[3:5]]
        loss = _LossInParts(x.dtype, target, weight, options, needs, upstream)
        for rows in _chunks(len(x), len(matrix)):
            logits = matmul(x[rows], matrix.T, bias).reshape(-1, *options.row_shape)
            slope = loss.add(logits, rows).reshape(-1, len(matrix))
            if wanted[0]:
                x_grad[rows] = matmul(slope, matrix)
            if wanted[1]:
                matrix_grad = matmul(slope.T, x[rows], None, matrix_grad)
            if bias_grad is not None:
                bias_grad += down_columns(slope)
            del logits, slope  # so that the next chunk gets the same buffers
    return loss.value(), [x_grad, matrix_grad, bias_grad, loss.target_grad, loss.weight_grad()]


def _in_chunks(wanted: Wanted, *arguments: Any) -> KernelResult:
    x, matrix, *_, options = arguments
    if not len(x) or not len(matrix):
        return None
    nothing = [False] * len(arguments)
    if options.reduction == "none":
        # The gradients depend on what each row's loss is used for, so the logits are made twice.
        return _sweep(arguments, nothing)[0], lambda grad: _sweep(arguments, wanted, grad)[1]
    value, grads = _sweep(arguments, wanted)

    def pullback(grad: Array) -> Sequence[Any]:
        scaled([part for part in grads if part is not None], grad)
        return grads

    return value, pullback


_LINEAR_CROSS_ENTROPY = Op("linear_cross_entropy", _in_chunks, definition=_definition)


def _checked_row_shape(input: Tensor, matrix: Tensor, bias: Tensor | None) -> tuple[int, ...]:
    """Check the linear layer's arguments, and return the shape of one row's logits."""
    shape, matrix_shape = array_of(input).shape, array_of(matrix, "linear_weight").shape
    if len(shape) not in (1, 2):
        raise RuntimeError(
            f"input must have shape (features,) or (N, features), got {shape}; "
            "flatten the leading dimensions of the input and the target"
        )
    if len(matrix_shape) < 2 or matrix_shape[-1] != shape[-1]:
        raise RuntimeError(
            f"input of shape {shape} needs a linear_weight of shape (C, ..., {shape[-1]}), "
            f"got {matrix_shape}"
        )
    row_shape: tuple[int, ...] = matrix_shape[:-1]
    if len(row_shape) > 1 and len(shape) == 1:
        raise RuntimeError(
            f"linear_weight of shape {matrix_shape} needs a batched input (N, {shape[-1]}), "
            f"got {shape}"
        )
    if bias is not None and array_of(bias, "linear_bias").shape != row_shape:
        raise RuntimeError(f"linear_bias must have shape {row_shape}, got {bias._array.shape}")
    dtypes.require_same([input._array, matrix._array, None if bias is None else bias._array])
    return row_shape


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
) -> Tensor:
    """Return `cross_entropy(linear(input, linear_weight, linear_bias), target)` in little memory.

    `input` has shape (features,) or (N, features), `linear_weight` (C, ..., features) and
    `linear_bias` (C, ...), for logits of shape (N, C, ...). The other arguments are those of
    `cross_entropy`. `ignore_index` defaults to -100, and cannot be given with probabilities.

    The loss and its gradients are found from a chunk of rows at a time. Only `create_graph=True`
    makes all the logits of a large batch at once.

    >>> linear_cross_entropy(tensor([[2.0]]), tensor([[0.0], [1.0], [0.0]]), tensor([1]))
    tensor(0.2395)
    """
    how = read_reduction(reduction)
    row_shape = _checked_row_shape(input, linear_weight, linear_bias)
    ignored = -100 if ignore_index is None else checked_ignore_index(ignore_index)
    logits_shape = input._array.shape[:-1] + row_shape
    like_logits = wrap(np.broadcast_to(np.zeros((), input._array.dtype), logits_shape))
    target = checked_target(like_logits, target, weight, ignored, label_smoothing)
    if ignore_index is not None and target.is_floating_point():
        raise RuntimeError(f"ignore_index={ignore_index} needs class indices, got probabilities")

    if len(row_shape) > 1:
        linear_weight = linear_weight.reshape(math.prod(row_shape), input.shape[-1])
        linear_bias = None if linear_bias is None else linear_bias.flatten()
    unbatched = input.ndim == 1
    if unbatched:
        input, target = input.unsqueeze(0), target.unsqueeze(0)
    options = _Options(row_shape, ignored, how, float(label_smoothing))
    loss = apply(_LINEAR_CROSS_ENTROPY, input, linear_weight, linear_bias, target, weight, options)
    return loss.squeeze(0) if unbatched and how == "none" else loss
