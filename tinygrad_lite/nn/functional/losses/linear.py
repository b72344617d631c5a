"""Cross-entropy of a linear layer's logits, which are made and used a chunk of rows at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.definitions import by_definition
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.observers import observed_by
from tinygrad_lite.core.op import KernelResult, Op, apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.elementwise.scaling import scaled, scaled_by_row
from tinygrad_lite.kernels.matmul.products import matmul
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows.cross_entropy import plan_divisor
from tinygrad_lite.kernels.rows.sums import down_columns
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.losses.class_targets import (
    check_target,
    checked_ignore_index,
    checked_labels,
    class_axis,
    kept_labels,
    label_weights,
)
from tinygrad_lite.nn.functional.losses.classification import CROSS_ENTROPY, promote
from tinygrad_lite.nn.functional.losses.linear_options import LinearCrossEntropyOptions
from tinygrad_lite.nn.functional.losses.reduction import Reduction, read_reduction
from tinygrad_lite.ops.products import linear

__all__ = ["linear_cross_entropy"]

_ROWS_PER_CHUNK = 384  # the height of one of `matmul`'s tiles
_SMALL_CHUNK = 1 << 19  # this many logits fit in cache, and fewer would only add overhead
_ONE = np.ones((), np.float32)
_LOGITS_PER_PIECE = 1 << 15  # the definition makes about 20 float64 arrays of this size


class _Options(NamedTuple):
    """The shape (C, ...) of one row's logits, and then cross-entropy's own options."""

    row_shape: tuple[int, ...]
    ignored: int
    reduction: Reduction
    smoothing: float


def _definition(x: Tensor, matrix: Tensor, bias: Any, target: Tensor, *others: Any) -> Tensor:
    weight, (row_shape, *options) = others
    logits = linear(x, matrix, bias).reshape(len(x), *row_shape)
    return apply(CROSS_ENTROPY, logits, target, weight, *options)


def _slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))


def _chunks(rows: int, width: int) -> Iterator[slice]:
    """Cut a batch into tall chunks, which are small or else an eighth of it at most."""
    return _slices(rows, max(_SMALL_CHUNK // width, min(_ROWS_PER_CHUNK, -(-rows // 8))))


def _like_logits(x: Array, row_shape: tuple[int, ...]) -> Array:
    shape = x.shape[:-1] + row_shape
    return np.ndarray(shape, x.dtype, bytes(8), strides=(0,) * len(shape))


def _mean_divisor(logits: Array, target: Array, weight: Any, ignored: int) -> Array:
    if target.dtype.kind in FLOATING:
        return np.array(target.size / logits.shape[1])
    kept, labels = kept_labels(wrap(logits), 1, wrap(target), ignored)
    return label_weights(None if weight is None else wrap(weight), kept, labels).sum()._array


_divisor = Routine(_mean_divisor, plan=plan_divisor)


def _loss_of_chunk(wanted: Wanted, grad: Array, *arguments: Any) -> tuple[list[Array], Any]:
    """Return `CROSS_ENTROPY` of some rows, in pieces, and the wanted arguments' gradients."""
    promote(promoted := list(arguments))
    if (result := CROSS_ENTROPY.forward(wanted, *promoted)) is not None:
        return [result[0]], scaled_by_row(wanted, promoted, result[1:], grad)

    logits, target, weight, *options = arguments
    weight = None if weight is None else weight.astype(np.float64)
    values, target_grad, shared = [], np.empty_like(target), [0.0] * len(arguments[2:])
    for piece in _slices(len(logits), max(_LOGITS_PER_PIECE // logits[0].size, 1)):
        operands = logits[piece].astype(np.float64), target[piece], weight
        value, pullback = by_definition(CROSS_ENTROPY, wanted, *operands, *options)
        values.append(value)
        if pullback is not None:
            of_logits, of_target, *others = pullback(np.array(_of(grad, piece), np.float64))
            if wanted[0]:
                logits[piece] = of_logits
            if wanted[1]:
                target_grad[piece] = of_target
            shared = [x if y is None else x + y for x, y in zip(shared, others, strict=True)]
    return values, [logits, target_grad, *shared]


def _of(grad: Array, rows: slice) -> Array:
    return grad[rows] if grad.ndim else grad


def _sweep(arguments: Any, wanted: Sequence[bool], grad: Array = _ONE) -> tuple[Array, list[Any]]:
    """Return the loss, and the wanted gradients for the first five of `_definition`'s arguments."""
    x, matrix, bias, target, weight, options = arguments
    matrix, soft = (
        matrix if matrix.flags.forc else copies.copy(matrix),
        target.dtype.kind in FLOATING,
    )
    x_grad: Any = memory.empty(x.shape, x.dtype) if wanted[0] else None
    bias_grad: Any = np.zeros(len(matrix)) if wanted[2] else None
    target_grad: Any = memory.empty(target.shape, target.dtype) if wanted[3] else None
    weight_grad: Any = np.zeros(len(weight)) if wanted[4] else None
    matrix_grad, divisor_grad, values = None, 0.0, []
    needs = (any(wanted[:3]), *wanted[3:5], False, False, False, wanted[4] and not soft)
    with observed_by():  # to an observer, all of this is one operation
        divisor = _divisor(_like_logits(x, options.row_shape), target, weight, options.ignored)
        shared = weight, options.ignored, options.reduction, options.smoothing, divisor
        for rows in _chunks(len(x), len(matrix)):
            logits = matmul(x[rows], matrix.T, bias).reshape(-1, *options.row_shape)
            pieces, found = _loss_of_chunk(needs, _of(grad, rows), logits, target[rows], *shared)
            values += pieces
            if needs[0]:  # from here on, `logits` holds their gradient
                logits = found[0].astype(x.dtype, copy=False).reshape(-1, len(matrix))
            if wanted[0]:
                x_grad[rows] = matmul(logits, matrix)
            if wanted[1]:
                matrix_grad = matmul(logits.T, x[rows], None, matrix_grad)
            if wanted[2]:
                bias_grad += down_columns(logits)
            if wanted[3]:
                target_grad[rows] = found[1]
            if wanted[4]:
                weight_grad, divisor_grad = weight_grad + found[2], divisor_grad + found[-1]
            del logits, found  # so that the next chunk gets the same buffers
    if needs[-1]:  # the class weights also make up the mean's divisor
        np.add.at(weight_grad, target[target != options.ignored], divisor_grad)
    operands = [x, target] if weight is None else [x, target, weight]
    dtype = dtypes.result_type(operands) if soft else x.dtype
    if options.reduction == "none":
        loss = np.concatenate(values, dtype=dtype)
    else:
        loss = np.array(np.array(values, np.float64).sum(), dtype)
    return loss, [x_grad, matrix_grad, bias_grad, target_grad, weight_grad]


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
        scaled([each for each in grads if each is not None], grad)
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
    options: LinearCrossEntropyOptions | None = None,
) -> Tensor:
    """Return `cross_entropy(linear(input, linear_weight, linear_bias), target)` in little memory.

    The loss and its gradients are found from a chunk of rows at a time. Only `create_graph=True`
    makes all the logits of a large batch at once. The other arguments are those of
    `cross_entropy`. `ignore_index` defaults to -100, and cannot be given with probabilities.

    Shapes: input (N, features) or (features,), `linear_weight` (C, *, features) and `linear_bias`
    (C, *), for logits (N, C, *). The target holds indices (N, *) or probabilities (N, C, *).
    The result is a scalar, or with `reduction="none"` (N, *).

    >>> weight = torch.tensor([[0.0], [1.0], [0.0]])  # which gives the logits 0, 2 and 0
    >>> F.linear_cross_entropy(torch.tensor([[2.0]]), weight, torch.tensor([1]))
    tensor(0.2395)
    """
    if not isinstance(options, LinearCrossEntropyOptions | None):
        raise TypeError(f"options must be LinearCrossEntropyOptions or None, got {options!r}")
    how = read_reduction(reduction)
    row_shape = _checked_row_shape(input, linear_weight, linear_bias)
    ignored = -100 if ignore_index is None else checked_ignore_index(ignore_index)
    like_logits = wrap(_like_logits(input._array, row_shape))
    check_target(like_logits, target, weight, ignored, how, label_smoothing)
    if not target.is_floating_point():
        target = checked_labels(like_logits.shape, class_axis(like_logits), target)
    if ignore_index is not None and target.is_floating_point():
        raise RuntimeError(f"ignore_index={ignore_index} needs class indices, got probabilities")

    if len(row_shape) > 1:
        linear_weight = linear_weight.reshape(math.prod(row_shape), input.shape[-1])
        linear_bias = None if linear_bias is None else linear_bias.flatten()
    unbatched = input.ndim == 1
    if unbatched:
        input, target = input.unsqueeze(0), target.unsqueeze(0)
    settings = _Options(row_shape, ignored, how, float(label_smoothing))
    operands = input, linear_weight, linear_bias, target, weight
    if options and options.acc_dtype and options.acc_dtype.itemsize > input.dtype.itemsize:
        wide = [
            x.to(options.acc_dtype) if x is not None and x.is_floating_point() else x
            for x in operands
        ]
        loss = apply(_LINEAR_CROSS_ENTROPY, *wide, settings).to(input.dtype)
    else:
        loss = apply(_LINEAR_CROSS_ENTROPY, *operands, settings)
    return loss.squeeze(0) if unbatched and how == "none" else loss
