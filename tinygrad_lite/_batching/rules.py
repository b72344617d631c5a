"""How each family of ops runs on a whole batch.

A rule takes the op, the batch's size, the arguments, and which of them have the batch as their
first axis. It returns the result with the batch first, or None to leave the call to a loop.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite.core.builtin_ops import BROADCAST_TO, GATHER, INDEX, SCATTER, SUM_TO
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import TensorState, wrap
from tinygrad_lite.kernels.conv.geometry import Geometry
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.ops.arithmetic import MUL
from tinygrad_lite.ops.half_precision import rounding_once
from tinygrad_lite.ops.products import LINEAR, LINEARS, MATMUL, MATVEC
from tinygrad_lite.ops.reshaping import PERMUTE, RESHAPE

Arguments = list[Any]
Mapped = list[bool]
Shape = tuple[int, ...]
Rule = Callable[[Op, int, Arguments, Mapped], Any]

_RULES: dict[str, Rule] = {}


def rule_for(op: Op) -> Rule | None:
    """Return the rule of an op's family, if it has one."""
    if isinstance(op.forward, Formula | np.ufunc):
        return None if op.writes else _pointwise
    return _RULES.get(op.name)


def _serves(names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


def _reshaped(x: Any, shape: Shape) -> Any:
    return x if x._array.shape == shape else apply(RESHAPE, x, shape)


def _aligned(x: Any, ndim: int) -> Any:
    """Put axes after the batch's, until an example has `ndim` and so broadcasts as it did."""
    shape = x._array.shape
    return _reshaped(x, (shape[0], *(1,) * (ndim + 1 - len(shape)), *shape[1:]))


def _expanded(x: Any, size: int, mapped: bool) -> Any:
    return x if mapped else apply(BROADCAST_TO, x, (size, *x._array.shape))


def _broadcastable(arguments: Arguments, mapped: Mapped) -> Arguments:
    pairs = list(zip(arguments, mapped, strict=True))
    ndim = max([x._array.ndim - m for x, m in pairs if isinstance(x, TensorState)])
    return [_aligned(x, ndim) if m and x._array.ndim <= ndim else x for x, m in pairs]


@_serves("""where isclose isposinf isneginf from_front nextafter copysign signbit fmax fmin gcd
    lcm polygamma trigamma digamma lgamma erfcx ndtr ndtri log_ndtr i0 i1 i0e i1e sinc erfinv
    standard_gamma standard_gamma_grad""")
def _pointwise(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    return apply(op, *_broadcastable(arguments, mapped))


@_serves("""alias to_copy view_dtype tril triu avg_pool max_pool max_pool_indices interpolate resize
    layer_norm rms_norm one_hot linalg_inv linalg_cholesky linalg_det""")
def _trailing(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    """Serve ops that treat any leading axes of their first argument as a batch already."""
    varies = op.sized_by_values and op.sized_by_values(*arguments)
    return None if varies or any(mapped[1:]) else apply(op, *arguments)


# Views


@_serves("view squeeze unsqueeze")
def _reshape(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    x, shape = arguments
    if not size:  # NumPy cannot infer a size beside a 0
        shape = np.empty(x._array.shape[1:], np.dtype([])).reshape(shape).shape
    return apply(op, x, (size, *shape))


@_serves("permute transpose t clone")
def _permute(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    x, *order = arguments
    if order:
        return apply(op, x, (0, *[axis + 1 for axis in order[0]]))
    if op.view:
        return apply(PERMUTE, x, (0, *range(x._array.ndim - 1, 0, -1)))
    return apply(op, x)


@_serves("expand")
def _expand(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    x, shape = arguments
    return apply(op, _aligned(x, len(shape)), (size, *shape))


@_serves("diagonal unfold as_strided")
def _other_view(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    if op.name == "as_strided":
        raise RuntimeError("vmap: as_strided reads memory, where other examples lie; use unfold")
    x, first, *others = arguments
    shifted = first + 1 if op.name == "unfold" else (first[0], first[1] + 1, first[2] + 1)
    return apply(op, x, shifted, *others)


# Reductions and scans


def _shifted(axes: Any, ndim: int) -> Any:
    return tuple([axis + 1 for axis in axes]) if type(axes) is tuple else axes % ndim + 1


@_serves("""sum mean amax amin all any var std prod argmax argmin softmax log_softmax logsumexp
    cumsum cumprod logcumsumexp cummax cummin shift argsort kthvalue vector_norm""")
def _along_axes(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    at, ndim = 2 if op.name == "vector_norm" else 1, arguments[0]._array.ndim - 1
    if not ndim or any(mapped[1:]) or type(arguments[at]) not in (int, tuple):
        return None
    return apply(op, *arguments[:at], _shifted(arguments[at], ndim), *arguments[at + 1 :])


@_serves("sum_to_size")
def _sum_to(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    x, shape = _aligned(arguments[0], len(arguments[1])), tuple(arguments[1])
    kept = (size, *(1,) * (x._array.ndim - 1 - len(shape)), *shape)
    if math.prod(kept) != x._array.size:
        x = apply(SUM_TO, x, kept)
    return apply(RESHAPE, x, (size, *shape))


# Products


def _matmul(a: Any, b: Any, mapped: Mapped) -> Any:
    a, b = _broadcastable([a, b], mapped)
    return apply(MUL if a._array.shape[-1] == 1 else MATMUL, a, b)


@rounding_once
def _dots(a: Any, b: Any) -> Any:
    return apply(MUL, a, b).sum(-1, dtype=a.dtype)


@_serves("mm")
def _matrices(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    return _matmul(arguments[0], arguments[1], mapped) if len(arguments) == 2 else None


@_serves("mv")
def _matrix_and_vector(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    if arguments[1]._array.ndim - mapped[1] == 2:
        arguments, mapped = [arguments[1].mT, arguments[0]], mapped[::-1]
    a, v = arguments
    if not mapped[1]:
        return apply(MATVEC, a, v)
    if a._array.ndim - mapped[0] == 1:
        return _dots(a, v) if mapped[0] else apply(MATVEC, v, a)
    if not mapped[0] and a._array.ndim == 2:
        return apply(MATMUL, v, a.mT)
    return _matmul(a, v.unsqueeze(-1), mapped).squeeze(-1)


@_serves("outer")
def _outer(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    return _pointwise(MUL, size, [arguments[0].unsqueeze(-1), arguments[1]], mapped)


@_serves("addmm")
def _linear(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    if not any(mapped[1:]):
        return apply(op, *arguments)
    x, weight, bias = arguments
    # `linear` and `addmm` share a name, and each has several ops. Only their weights differ.
    if not any(op.forward is linear.forward for linear in LINEARS):
        op, weight = LINEAR, weight.mT
    if not mapped[1]:
        out = apply(op, x, weight, None)
    elif x._array.ndim - mapped[0] == 1:
        out = _matrix_and_vector(op, size, [weight, x], [True, mapped[0]])
    else:
        out = _matmul(x, weight.mT, mapped[:2])
    if bias is None:
        return out
    out, bias = _broadcastable([out, bias], [mapped[0] or mapped[1], mapped[2]])
    return out + bias


# Indexing


def _is_basic(index: Any) -> bool:
    return not any(isinstance(item, np.ndarray | list | bool | TensorState) for item in index)


def _next_axis(lookup: Lookup) -> Any:
    return Lookup(lookup.axis + 1, lookup.span, lookup.each, lookup.wraps)


def _by_element(shape: Shape, index: Any, lookup: Lookup) -> tuple[Shape, Any, Lookup, Shape]:
    """Restate a batched lookup of slices, in a table of `shape` each, as one of elements.

    Return the whole table's shape for that, the index, the lookup, and the shape of what is read.
    """
    size, *entries = index._array.shape
    before, after = shape[: lookup.axis], shape[lookup.axis + lookup.span :]
    length = math.prod(shape[lookup.axis : lookup.axis + lookup.span])
    outer, count, inner = math.prod(before), math.prod(entries), math.prod(after)
    index = _reshaped(index, (size, 1, count, 1)).expand(size, outer, count, inner)
    read = (size, *before, *entries, *after)
    return (size, outer, length, inner), index, Lookup(2, 1, True, lookup.wraps), read


@_serves("index gather index_select")
def _gather(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    if op is INDEX:
        x, index = arguments
        return apply(op, x, (slice(None), *index)) if _is_basic(index) else None
    table, index, lookup = arguments
    index = wrap(index) if isinstance(index, np.ndarray) else index
    if lookup.each:
        table, index = _expanded(table, size, mapped[0]), _expanded(index, size, mapped[1])
    elif not mapped[0]:
        return apply(GATHER, table, index, lookup).movedim(lookup.axis, 0)
    elif mapped[1]:
        flat, index, lookup, read = _by_element(table._array.shape[1:], index, lookup)
        return _reshaped(apply(GATHER, _reshaped(table, flat), index, lookup), read)
    return apply(GATHER, table, index, _next_axis(lookup))


@_serves("embedding")
def _embedding(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    return None if mapped[0] or arguments[3] else apply(op, *arguments)


@_serves("scatter scatter_add")
def _scatter(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    if op is SCATTER:  # into zeros
        (values, shape, index, lookup), table = arguments, None
        has_values, has_index = mapped[0], mapped[2]
        if lookup is None:
            if not _is_basic(index):
                return None
            values = _aligned(values, np.empty(shape, np.dtype([]))[index].ndim)
            return apply(op, values, (size, *shape), (slice(None), *index), None)
    else:
        (table, index, lookup, values), has_values, has_index = arguments, mapped[3], mapped[1]
        table = _expanded(table, size, mapped[0])
        shape = table._array.shape[1:]
    index, whole = wrap(index) if isinstance(index, np.ndarray) else index, (size, *shape)
    flat, entries = whole, index._array.ndim - has_index
    if has_values:
        values = _aligned(values, entries if lookup.each else len(shape) - lookup.span + entries)
    if has_index and not lookup.each:
        flat, index, lookup, read = _by_element(tuple(shape), index, lookup)
        if hasattr(values, "expand"):  # it may be a number
            values = _reshaped(values.expand(read), index._array.shape)
    else:
        index, lookup = _expanded(index, size, has_index or not lookup.each), _next_axis(lookup)
    if table is None:
        return _reshaped(apply(op, values, flat, index, lookup), whole)
    return _reshaped(apply(op, _reshaped(table, flat), index, lookup, values), whole)


@_serves("copy_slices")
def _assign(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    x, value, index = arguments
    if not _is_basic(index):
        if op.writes and (x._requires_grad or getattr(value, "_requires_grad", False)):
            raise RuntimeError("vmap: this assignment cannot be recorded; use index_put or where")
        return None
    x, index = _expanded(x, size, mapped[0]), (slice(None), *index)
    if mapped[1]:
        ndim, shape = np.empty(x._array.shape, np.dtype([]))[index].ndim - 1, value._array.shape
        value = _aligned(_reshaped(value, (size, *shape[max(len(shape) - ndim, 1) :])), ndim)
    return apply(op, x, value, index)


@_serves("cat stack")
def _join(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    parts = [_expanded(x, size, m) for x, m in zip(arguments[1:], mapped[1:], strict=True)]
    if op.name == "stack":
        return apply(op, arguments[0] + 1, *parts)
    if len(ranks := {x._array.ndim for x in parts}) > 1:  # an empty vector joins anything
        return None
    return apply(op, _shifted(arguments[0], ranks.pop() - 1), *parts)


# Layers and losses


@functools.lru_cache(maxsize=256)
def _widened(geometry: Geometry, images: int, groups: int) -> Geometry:
    """Return the convolution with so many times the images and the groups."""
    rank, count = len(geometry.weight_shape) - 1, geometry.images * images
    x, y = geometry.input_shape[-rank:], geometry.output_shape[-rank:]
    weight = geometry.weight_shape
    return dataclasses.replace(
        geometry,
        images=count,
        groups=geometry.groups * groups,
        input_shape=(count, x[0] * groups, *x[1:]),
        weight_shape=(weight[0] * groups, *weight[1:]),
        output_shape=(count, y[0] * groups, *y[1:]),
    )


def _as_groups(x: Any, images: int, shape: Shape) -> Any:
    """Lay the examples side by side along the channels."""
    if images > 1:
        x = x.transpose(0, 1)
    return _reshaped(x, shape)


@_serves("convolution convolution_transposed")
def _convolution(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    x, weight, bias, geometry = arguments
    if not size or not geometry.images:
        return None
    wide = _widened(geometry, *((1, size) if mapped[1] else (size, 1)))
    forward = op.name == "convolution"
    taken = wide.input_shape if forward else wide.output_shape
    made = (size, *(geometry.output_shape if forward else geometry.input_shape))
    x, shared = _expanded(x, size, mapped[0]), not mapped[1] and not mapped[2]
    if mapped[1]:
        x, weight = _as_groups(x, geometry.images, taken), _reshaped(weight, wide.weight_shape)
        out = apply(op, x, weight, None, wide).unflatten(1, (size, -1)).transpose(0, 1)
    else:
        out = apply(op, _reshaped(x, taken), weight, bias if shared else None, wide)
    out = _reshaped(out, made)
    if bias is None or shared:
        return out
    bias = bias.reshape(*bias.shape, *[1] * (len(geometry.weight_shape) - 2))
    return out + (_aligned(bias, len(made) - 1) if mapped[2] else bias)


@_serves("convolution_weight_gradient")
def _weight_gradient(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    x, y, geometry = arguments[:3]
    if not size or not geometry.images:
        return None
    wide = _widened(geometry, 1, size)
    x = _as_groups(_expanded(x, size, mapped[0]), geometry.images, wide.input_shape)
    y = _as_groups(_expanded(y, size, mapped[1]), geometry.images, wide.output_shape)
    return _reshaped(apply(op, x, y, wide, None), (size, *geometry.weight_shape))


def norm_then_affine(op: Op, x: Any, weight: Any, bias: Any, *options: Any) -> Any:
    """Normalise one example, and scale it apart, so that each may have weights or gradients."""
    out = apply(op, x, None, None, *options)
    last = (1,) * (x._array.ndim - 2) if op.name in ("group_norm", "instance_norm") else ()
    if weight is not None:
        out = out * _reshaped(weight, weight._array.shape + last)
    return (out if bias is None else out + _reshaped(bias, bias._array.shape + last)).to(x.dtype)


@_serves("group_norm instance_norm")
def _norm_of_images(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    x, *rest = arguments
    return _reshaped(apply(op, x.flatten(0, 1), *rest), x._array.shape)


@_serves("cross_entropy nll_loss")
def _row_loss(op: Op, size: int, arguments: Arguments, mapped: Mapped) -> Any:
    """Find the loss of every row of every example in one call, and reduce each example's."""
    x, target, weight, ignored, reduction, *rest = arguments
    x, target = _expanded(x, size, mapped[0]), _expanded(target, size, mapped[1])
    if mapped[2] or not x._array.size:
        return None
    if x._array.ndim == 2:
        losses = apply(op, x, target, weight, ignored, "none", *rest)
    else:
        losses = apply(op, x.flatten(0, 1), target.flatten(0, 1), weight, ignored, "none", *rest)
    if reduction == "none":
        return _reshaped(losses, (size, *x._array.shape[1:2], *x._array.shape[3:])[: x.ndim - 1])
    rows = (size, losses._array.size // size)
    if reduction == "sum":
        return _reshaped(losses, rows).sum(1)
    labels = target._array
    if target.is_floating_point() or (
        weight is None and type(labels) is np.ndarray and not (labels == ignored).any()
    ):
        return _reshaped(losses, rows).mean(1) if rows[1] != 1 else _reshaped(losses, (size,))
    losses, target = _reshaped(losses, rows), _reshaped(target, rows).long()
    kept = target != ignored
    counts = kept if weight is None else weight[target * kept] * kept
    total = counts.sum(1, dtype=losses.dtype)
    # A mean of nothing is NaN, and yet the rows that it ignores keep a gradient of zero.
    return (losses / (total + (total == 0)).unsqueeze(1)).sum(1) + 0 / total.detach()
