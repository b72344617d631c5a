"""Hypothesis strategies that shrink to small, contiguous tensors of round values.

An argument that describes the result, such as `dtype` or `shape`, may itself be a strategy.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from tinygrad_lite import nn
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.shapes import axis_of, new_shape
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import from_numpy
from tinygrad_lite.random import fork_rng
from tinygrad_lite.testing.domains import PROBABILITIES, REAL, chosen, normalised, signed

__all__ = [
    "arrays", "broadcastable_pairs", "broadcastable_shapes", "dim_tuples", "dims", "in_any_order",
    "logits_and_targets", "networks", "networks_and_inputs", "probabilities", "shapes", "tensors",
]  # fmt: skip

Value = TypeVar("Value")
Given: TypeAlias = Value | st.SearchStrategy[Value]
Shape = tuple[int, ...]
Layout = Literal["contiguous", "permuted", "strided", "expanded"]
Values = Literal["ordinary", "extreme", "nonfinite"]
Filling = Callable[[Shape], st.SearchStrategy[Array]]

_FLOATS = st.sampled_from([dtypes.float32, dtypes.float64])
_WRITABLE: st.SearchStrategy[Layout] = st.sampled_from(["contiguous", "permuted", "strided"])
_SIZES = st.integers(1, 4)
_ACTIVATIONS = (nn.ReLU, nn.Tanh, nn.Sigmoid, nn.LeakyReLU, nn.Softplus)
_REACH = {"ordinary": 0, "extreme": 1, "nonfinite": 2}


def _drawn(draw: st.DrawFn, given: Given[Value]) -> Value:
    return draw(given) if isinstance(given, st.SearchStrategy) else given


def shapes(
    min_dims: int = 0, max_dims: int = 3, sides: Sequence[int] = (1, 2, 3, 4)
) -> st.SearchStrategy[Shape]:
    """Draw shapes whose sizes come from `sides`, and shrink to its first. Add 0 for empty ones."""
    return st.lists(st.sampled_from(sides), min_size=min_dims, max_size=max_dims).map(tuple)


def broadcastable_shapes(
    count: int = 2, max_dims: int = 3, max_side: int = 3
) -> st.SearchStrategy[tuple[Shape, ...]]:
    """Draw `count` shapes that broadcast together."""
    found = mutually_broadcastable_shapes(num_shapes=count, max_dims=max_dims, max_side=max_side)
    return found.map(lambda each: each.input_shapes)


def dims(ndim: int) -> st.SearchStrategy[int]:
    """Draw one dimension of a tensor that has `ndim`, counted from either end."""
    return st.integers(-max(ndim, 1), max(ndim, 1) - 1)


def dim_tuples(ndim: int) -> st.SearchStrategy[tuple[int, ...]]:
    """Draw one or more different dimensions."""
    return st.lists(dims(ndim), min_size=1, unique_by=lambda dim: dim % max(ndim, 1)).map(tuple)


@st.composite
def in_any_order(draw: st.DrawFn, shape: Shape, filling: Filling) -> Array:
    """Draw an array whose axes lie in any order in memory. `filling(shape)` draws that memory."""
    order = draw(st.permutations(range(len(shape))))
    stored = draw(filling(tuple(shape[axis] for axis in order)))
    return stored.transpose(np.argsort(order).tolist())


def _strided(shape: Shape, filling: Filling) -> st.SearchStrategy[Array]:
    return filling(shape).map(lambda array: np.stack([array, array], -1)[..., 0])


def _expanded(shape: Shape, filling: Filling) -> st.SearchStrategy[Array]:
    stored = st.tuples(*(st.sampled_from([1, size]) for size in shape))
    return stored.flatmap(filling).map(lambda array: np.broadcast_to(array, shape))


_LAYOUTS: dict[str, Callable[[Shape, Filling], st.SearchStrategy[Array]]] = {
    "contiguous": lambda shape, filling: filling(shape),
    "permuted": in_any_order,
    "strided": _strided,
    "expanded": _expanded,
}


def _hundredths(
    simplest: float, low: int, high: int, steps: Sequence[int]
) -> st.SearchStrategy[float]:
    """Draw `simplest`, or from `low` to `high` hundredths rounded outwards to one of the `steps`.

    Shrinking drives a value down to the threshold of a failure. Rounding outwards keeps it past
    that threshold, so a coarser step fails too, and `x > 1.2` ends at 2 and not at 1.21.
    """

    def rounded(step: int, count: int) -> float:
        return math.copysign(math.ceil(abs(count) / step) * step, count) / 100 if step else simplest

    return st.builds(rounded, st.sampled_from([0, *steps]), st.integers(low, high))


@functools.cache
def _elements(dtype: np.dtype[Any], reach: int) -> st.SearchStrategy[Any]:
    """Return a strategy for one element: ordinary, or of the first `reach` rare kinds."""
    rare: list[Sequence[Any]]
    if dtype.kind == "b":
        return st.booleans()
    if dtype.kind in dtypes.FLOATING:
        info = dtypes.limits(dtype)
        limits = signed(map(float, (info.max, info.tiny, info.smallest_subnormal)))
        ordinary = _hundredths(0.0, -300, 300, (100, 50, 10, 1))
        rare = [
            (*REAL.up_to(float(info.max)).extreme, -0.0, *limits),
            (math.inf, -math.inf, math.nan),
        ]
    else:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        ordinary, rare = st.integers(max(least, -9), 9), [(100, most - 1, most, least + 1, least)]
    # Each list starts with 0, so that shrinking never gets stuck in one.
    return st.one_of(ordinary, *(st.sampled_from([0, *values]) for values in rare[:reach]))


def _filled(
    elements: st.SearchStrategy[Any], dtype: np.dtype[Any], shape: Shape
) -> st.SearchStrategy[Array]:
    size = math.prod(shape)
    # Hypothesis limits the draws in one example, so a large array repeats a prime number of them.
    count = min(size, 127)
    listed = st.lists(elements, min_size=count, max_size=count)
    return listed.map(lambda values: np.resize(np.array(values, dtype), size).reshape(shape))


@st.composite
def arrays(
    draw: st.DrawFn,
    dtype: Given[dtypes.dtype] = _FLOATS,
    shape: Given[Sequence[int]] | None = None,
    layout: Given[Layout] = _WRITABLE,
    values: Values | st.SearchStrategy[Any] = "ordinary",
) -> Array:
    """Draw NumPy arrays, with the options of `tensors`."""
    element = dtypes.to_numpy(_drawn(draw, dtype))
    sizes = new_shape([_drawn(draw, shapes() if shape is None else shape)])
    if not isinstance(values, st.SearchStrategy):
        values = _elements(element, chosen(_REACH, values, "values"))
    lay_out = chosen(_LAYOUTS, _drawn(draw, layout), "layout")
    return draw(lay_out(sizes, functools.partial(_filled, values, element)))


@st.composite
def tensors(
    draw: st.DrawFn,
    dtype: Given[dtypes.dtype] = _FLOATS,
    shape: Given[Sequence[int]] | None = None,
    layout: Given[Layout] = _WRITABLE,
    values: Values | st.SearchStrategy[Any] = "ordinary",
    requires_grad: Given[bool] = False,
) -> Tensor:
    """Draw tensors: by default float32 or float64, of up to three dimensions, and writable.

    `layout` is "contiguous", "permuted", "strided" (with gaps) or "expanded" (read-only).
    "ordinary" `values` are hundredths within ±3, or integers within ±9, and often tie. "extreme"
    adds finite values up to the dtype's limits, and "nonfinite" adds infinities and NaN to those.
    `values` may also be a strategy for one element.
    """
    array = draw(arrays(dtype, shape, layout, values))
    return from_numpy(array).requires_grad_(_drawn(draw, requires_grad))


@st.composite
def broadcastable_pairs(
    draw: st.DrawFn, /, dtype: Given[dtypes.dtype] = _FLOATS, **options: Any
) -> tuple[Tensor, Tensor]:
    """Draw two tensors of one dtype that broadcast together, with the options of `tensors`."""
    dtype = _drawn(draw, dtype)
    first, second = (draw(tensors(dtype, each, **options)) for each in draw(broadcastable_shapes()))
    return first, second


@st.composite
def logits_and_targets(
    draw: st.DrawFn,
    /,
    batch: Given[int] = _SIZES,
    classes: Given[int] | None = None,
    soft: Given[bool] = False,
    **options: Any,
) -> tuple[Tensor, Tensor]:
    """Draw logits of shape (batch, classes), with the options of `tensors`, and their targets.

    There are 2 to 5 classes by default. The targets are class indices, or if `soft` probabilities.
    """
    shape = _drawn(draw, batch), _drawn(draw, st.integers(2, 5) if classes is None else classes)
    logits = draw(tensors(shape=shape, **options))
    if _drawn(draw, soft):
        return logits, draw(probabilities(logits.dtype, shape, values="extreme"))
    indices = st.integers(0, shape[1] - 1)
    return logits, draw(tensors(dtypes.int64, shape[:1], "contiguous", indices))


@st.composite
def probabilities(
    draw: st.DrawFn,
    dtype: Given[dtypes.dtype] = _FLOATS,
    shape: Given[Sequence[int]] | None = None,
    dim: int | None = -1,
    values: Literal["ordinary", "extreme"] = "ordinary",
    requires_grad: Given[bool] = False,
) -> Tensor:
    """Draw probabilities that sum to 1 along `dim`, or with None are independent.

    "ordinary" `values` keep clear of 0. "extreme" ones include 0, 1 and values next to those.
    """
    dtype = _drawn(draw, dtype)
    if dtypes.to_numpy(dtype).kind not in dtypes.FLOATING:
        raise TypeError(f"probabilities need a floating point dtype, got {dtype}")
    elements = _hundredths(0.5, 5, 90, (10, 1))
    if chosen({"ordinary": False, "extreme": True}, values, "values"):
        elements |= st.sampled_from(PROBABILITIES.ordinary[:1] + PROBABILITIES.extreme)
    shape = shapes(min_dims=1) if shape is None else shape
    array = draw(arrays(dtypes.float64, shape, "contiguous", elements))
    if dim is not None:
        array = normalised(array, axis_of(dim, array.ndim))
    return from_numpy(array.astype(dtype.numpy)).requires_grad_(_drawn(draw, requires_grad))


@st.composite
def networks(
    draw: st.DrawFn,
    in_features: Given[int] = _SIZES,
    out_features: Given[int] = _SIZES,
    dtype: Given[dtypes.dtype] = dtypes.float32,
    max_hidden_layers: int = 2,
    activations: Sequence[Callable[[], nn.Module]] = _ACTIVATIONS,
) -> nn.Sequential:
    """Draw a `Sequential` of narrow `Linear` layers, with one of `activations` between each two.

    The weights are drawn like any other data: the default generator is neither read nor moved.
    """
    dtype = _drawn(draw, dtype)
    hidden = draw(st.lists(_SIZES, max_size=max_hidden_layers))
    widths = [_drawn(draw, in_features), *hidden, _drawn(draw, out_features)]
    layers: list[nn.Module] = []
    with fork_rng():
        for fan_in, fan_out in itertools.pairwise(widths):
            if layers:
                layers.append(draw(st.sampled_from(activations))())
            layers.append(nn.Linear(fan_in, fan_out, bias=draw(st.booleans())))
    network = nn.Sequential(*layers).to(dtype)
    for parameter in network.parameters():
        parameter.data = draw(tensors(dtype, parameter.shape, "contiguous"))
    return network


@st.composite
def networks_and_inputs(
    draw: st.DrawFn, /, batch: Given[int] = _SIZES, **options: Any
) -> tuple[nn.Sequential, Tensor]:
    """Draw a network, with the options of `networks`, and a batch of inputs that fits it."""
    network = draw(networks(**options))
    weight = next(network.parameters())
    return network, draw(tensors(weight.dtype, (_drawn(draw, batch), weight.shape[1])))
