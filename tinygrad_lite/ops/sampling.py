"""Draws whose parameters may be tensors. No gradient passes through them."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tinygrad_lite.core import writes
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import new_shape
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.kernels.random import sampling, twister
from tinygrad_lite.kernels.rows.scans import search
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array, inverse
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.creation import Options, element_type
from tinygrad_lite.ops.generator import Draw, Generator, Order, memory_order, twister_of
from tinygrad_lite.ops.random import (
    EXPONENTIAL,
    INTEGERS,
    NORMAL,
    checked_std,
    draw,
    fill,
    floating,
)

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["bernoulli", "binomial", "multinomial", "normal", "poisson"]

COINS = Draw("bernoulli", twister.coins)

_MOST_CATEGORIES = 2**24  # float32 cannot tell more running totals apart


def _normal_around(mean: Any, std: Any, dtype: np.dtype[Any], generator: Generator | None) -> Array:
    shape = np.broadcast_shapes(np.shape(mean), np.shape(std))
    if np.size(std):
        checked_std(np.min(std))
    values: Array = NORMAL.forward(generator, shape, None, dtype, 0.0, 1.0)
    values *= std
    values += mean
    return values


NORMAL_AROUND = Op("normal", _normal_around, draws=True)


def normal(
    mean: Tensor | float,
    std: Tensor | float = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draw normal values: around tensors, which broadcast, or around two numbers in `size`."""
    if size is not None:
        shape, dtype = new_shape([size]), floating(element_type(options), "normal")
        return draw(NORMAL, generator, shape, dtype, options, float(mean), checked_std(float(std)))
    first = mean if isinstance(mean, TensorState) else std
    if options or not isinstance(first, TensorState):
        raise TypeError("normal needs a size if mean and std are numbers, or if options are given")
    return apply(NORMAL_AROUND, mean, std, floating(first._array.dtype, "normal"), generator)


def _bounds(x: Array) -> tuple[float, float]:
    """Return the least and the greatest element. On few, a search is faster than a reduction."""
    x = x.ravel("K")
    return (x.item(x.argmin()), x.item(x.argmax())) if x.size else (0.0, 0.0)


def _coins(state: Array, chances: Array) -> Array:
    least, most = _bounds(chances)
    if not 0 <= least <= most <= 1:
        raise RuntimeError(f"bernoulli expects probabilities in [0, 1], got {least} to {most}")
    units: Array = twister.uniform(state, memory.empty(chances.shape, chances.dtype))
    return np.less(units, chances, out=units)


_coins_in_c_order = Routine(_coins, plan=sampling.plan_coins)


def _coins_by_chance(chances: Array, generator: Generator | None, order: Order = None) -> Array:
    floating(chances.dtype, "bernoulli")
    stream = twister_of(generator)
    with stream.lock:
        if order is None:
            return _coins_in_c_order(stream.state, chances)
        return _coins_in_c_order(stream.state, chances.transpose(order)).transpose(inverse(order))


COINS_BY_CHANCE = Op("bernoulli", _coins_by_chance, draws=True)


def _checked_chance(p: float) -> float:
    if not 0 <= p <= 1:
        raise RuntimeError(f"bernoulli expects p to be in [0, 1], but got p={p}")
    return float(p)


def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Draw 1 with the probability in each element, or with `p` if given, and otherwise 0."""
    array = array_of(input)
    if p is None:
        return apply(COINS_BY_CHANCE, input, generator)
    if input.is_meta:
        return input.new_empty(array.shape)
    return COINS.new(generator, array.shape, None, array.dtype, _checked_chance(p))


def bernoulli_(
    self: Tensor, p: Tensor | float = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fill with 1 at probability `p`, a number or a tensor, and otherwise with 0."""
    if not isinstance(p, TensorState):
        return fill(self, COINS, generator, _checked_chance(p))
    writes.check_writable(self, self._requires_grad and mode.grad_enabled)  # before the draw
    drawn = apply(COINS_BY_CHANCE, p.expand_as(self), generator, memory_order(self._array))
    writes.assign(self, (...,), drawn)
    return self


def _race(weights: Array, count: int, generator: Generator | None) -> Array:
    """Take the first to arrive, when each category waits an exponential time at its own rate."""
    order = memory_order(weights)
    speeds: Array = EXPONENTIAL.forward(generator, weights.shape, order, weights.dtype, 1.0)
    np.divide(weights, speeds, out=speeds)
    if count == 1:
        winner: Array = speeds.argmax(-1, keepdims=True)
        return winner
    winners = np.argpartition(speeds, -count)[..., -count:]
    ranks = np.argsort(-np.take_along_axis(speeds, winners, -1))
    return np.take_along_axis(winners, ranks, -1)


def _check_weights(weights: Array) -> None:
    least, most = _bounds(weights)
    if not (least >= 0 and most < math.inf):  # NaN fails both comparisons
        raise RuntimeError("probability tensor contains either `inf`, `nan` or element < 0")
    if least == 0 and not weights.any(-1).all():
        raise RuntimeError("invalid multinomial distribution (sum of probabilities <= 0)")


def _categories(state: Array, weights: Array, count: int) -> Array:
    _check_weights(weights)
    rows = weights.reshape(-1, weights.shape[-1])
    totals = np.add.accumulate(rows, 1)
    if _bounds(totals[:, -1])[1] == math.inf:
        totals = (rows / rows.max(1, keepdims=True)).cumsum(1)
    units = twister.uniform(state, np.empty((len(rows), count)))
    return search(totals / totals[:, -1:], units).reshape(*weights.shape[:-1], count)


_with_replacement = Routine(_categories, plan=sampling.plan_categories)


def _multinomial(
    weights: Array, count: int, replacement: bool, generator: Generator | None
) -> Array:
    if count == 1 or not replacement:
        _check_weights(weights)
        return _race(weights, count, generator)
    stream = twister_of(generator)
    with stream.lock:
        return _with_replacement(stream.state, weights, count)


MULTINOMIAL = Op("multinomial", _multinomial, draws=True)


def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Draw `num_samples` indices from each row, in proportion to its weights.

    The weights need not add up to 1. Without `replacement`, no index is drawn twice.

    Shapes: (C,) -> (num_samples,), or (N, C) -> (N, num_samples).

    >>> torch.multinomial(torch.tensor([0.0, 0.0, 5.0]), 4, replacement=True)
    tensor([2, 2, 2, 2])
    """
    weights, count = array_of(input), operator.index(num_samples)
    if weights.ndim not in (1, 2):
        raise RuntimeError(f"multinomial expects 1 or 2 dimensions, got shape {weights.shape}")
    floating(weights.dtype, "multinomial")
    categories = weights.shape[-1]
    if not 0 < categories <= _MOST_CATEGORIES:
        raise RuntimeError(f"multinomial expects 1 to 2**24 categories, got {categories}")
    if count <= 0:
        raise RuntimeError(f"multinomial expects num_samples > 0, got {count}")
    if count > categories and not replacement:
        raise RuntimeError(f"cannot sample {count} of {categories} categories without replacement")
    return apply(MULTINOMIAL, input, count, replacement, generator)


def numpy_generator(generator: Generator | None) -> np.random.Generator:
    """Seed one of NumPy's generators from ours, for the distributions that it has ready."""
    seed = INTEGERS.forward(generator, (8,), None, np.dtype(np.int64), 0, 1 << 24)
    return np.random.default_rng(seed)


def _poisson(rates: Array, generator: Generator | None) -> Array:
    floating(rates.dtype, "poisson")
    least, most = _bounds(rates)
    if not 0 <= least <= most < 2**62:
        raise RuntimeError(f"poisson expects rates from 0 to 2**62, got {least} to {most}")
    return np.asarray(numpy_generator(generator).poisson(rates), rates.dtype)


def _binomial(counts: Array, chances: Array, generator: Generator | None) -> Array:
    floating(counts.dtype, "binomial")
    (fewest, most), (low, high) = _bounds(counts), _bounds(chances)
    if not (0 <= fewest <= most < 2**62 and 0 <= low <= high <= 1):
        raise RuntimeError(
            "binomial expects counts from 0 to 2**62 and probabilities in [0, 1], "
            f"got {fewest} to {most} and {low} to {high}"
        )
    drawn = numpy_generator(generator).binomial(counts.astype(np.int64), chances)
    return np.asarray(drawn, counts.dtype)


POISSON, BINOMIAL = Op("poisson", _poisson, draws=True), Op("binomial", _binomial, draws=True)


def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Draw a count for each rate in `input`."""
    return apply(POISSON, input, generator)


def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """Draw the numbers of successes in `count` trials, each with the chance `prob`."""
    return apply(BINOMIAL, count, prob, generator)
