"""Random tensors, drawn so that a seed gives the numbers that PyTorch gives on a CPU."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tinygrad_lite.core import dtypes, writes
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.meta import meta_array, meta_like
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.shapes import new_shape
from tinygrad_lite.core.state import array_of, mark_written, wrap
from tinygrad_lite.kernels.random import twister
from tinygrad_lite.ops.creation import Options, element_type, empty_like, on_meta
from tinygrad_lite.ops.docstrings import FROM_SIZES, add_help
from tinygrad_lite.ops.formats import memory_format, preserve_format
from tinygrad_lite.ops.generator import Draw, Generator, memory_order
from tinygrad_lite.ops.in_place import is_unwatched
from tinygrad_lite.ops.pointwise import published

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "Generator", "rand", "rand_like", "randint", "randint_like", "randn", "randn_like", "randperm",
]  # fmt: skip

UNIFORM = Draw("uniform", twister.uniform)
NORMAL = Draw("normal", twister.normal)
NORMAL_PAIRS = Draw("normal", twister.normal_pairs)  # for arrays that are not in C order
EXPONENTIAL = Draw("exponential", twister.exponential)
INTEGERS = Draw("randint", twister.integers)
LARGE_INTEGERS = Draw("randint", twister.large_integers)
PERMUTATION = Draw("randperm", twister.permutation)

# From this many values, the remainder of a 32-bit word would favour the small ones too much.
_NEEDS_WIDE_WORDS = 2**28
_LOWEST = -(2**63)
_EXACT = 2**52  # in float64, with digits to spare for a span


def floating(dtype: np.dtype[Any], name: str) -> np.dtype[Any]:
    """Return `dtype`, which the draw called `name` needs to be floating."""
    if dtype.kind not in FLOATING:
        raise RuntimeError(f"{name} needs a floating point dtype, got {dtype}")
    return dtype


def draw(
    op: Draw, generator: Any, model: Any, dtype: np.dtype[Any], options: Options, *parameters: Any
) -> Tensor:
    """Draw a new tensor of the shape `model`, or laid out like the array `model`."""
    like = None if type(model) is tuple else model
    if on_meta(options, like):
        drawn = wrap(meta_array(model, dtype) if like is None else meta_like(like, dtype))
    elif like is None:
        drawn = op.new(generator, model, None, dtype, *parameters)
    else:
        drawn = op.new(generator, like.shape, memory_order(like), dtype, *parameters)
    return drawn.requires_grad_() if options and options.get("requires_grad") else drawn


def fill(target: Tensor, op: Draw, generator: Generator | None, *parameters: Any) -> Tensor:
    """Overwrite `target` with draws, in the order of its memory."""
    array = target._array
    if is_unwatched(target):
        op.fill(generator, array, parameters)
        mark_written(target)
        return target
    # Before the draw, so that a refused write leaves the generator as it was.
    writes.check_writable(target, target._requires_grad and mode.grad_enabled)
    if target.is_meta:
        return target
    drawn = op.new(generator, array.shape, memory_order(array), array.dtype, *parameters)
    writes.assign(target, (...,), drawn)
    return target


def _standard(op: Draw, name: str, doc: str) -> Callable[..., Tensor]:
    def function(
        *sizes: Any,
        size: Sequence[int] | None = None,
        generator: Generator | None = None,
        **options: Unpack[Options],
    ) -> Tensor:
        shape, dtype = new_shape(sizes, size), floating(element_type(options), name)
        return draw(op, generator, shape, dtype, options, 0.0, 1.0)

    return published(function, name, doc)


rand = _standard(UNIFORM, "rand", "Draw uniformly from [0, 1).")
randn = _standard(NORMAL, "randn", "Draw from the standard normal distribution.")


def _model(input: Tensor, wanted: memory_format) -> Any:
    """Return an array whose layout and device a new tensor is to have."""
    return array_of(input if wanted is preserve_format else empty_like(input, memory_format=wanted))


def rand_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    memory_format: memory_format = preserve_format,
    **options: Unpack[Options],
) -> Tensor:
    """Draw uniformly from [0, 1), in the same shape, dtype and order in memory."""
    array = _model(input, memory_format)
    dtype = floating(element_type(options, array.dtype), "rand_like")
    return draw(UNIFORM, generator, array, dtype, options, 0.0, 1.0)


def randn_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    memory_format: memory_format = preserve_format,
    **options: Unpack[Options],
) -> Tensor:
    """Draw standard normal values in the same shape, dtype and order in memory."""
    array = _model(input, memory_format)
    dtype = floating(element_type(options, array.dtype), "randn_like")
    order = memory_order(array)
    if order is None and not options and not input.is_meta:  # the usual case, a seventh faster
        return NORMAL.new(generator, array.shape, None, dtype, 0.0, 1.0)
    axes = [axis for axis in order or () if array.shape[axis] > 1]
    op = NORMAL if axes == sorted(axes) else NORMAL_PAIRS
    return draw(op, generator, array, dtype, options, 0.0, 1.0)


@functools.cache
def _largest_whole(dtype: np.dtype[Any]) -> int:
    """Return the number up to which `dtype` can count."""
    if dtype.kind in FLOATING:
        return 1 << int(dtypes.limits(dtype).nmant) + 1
    return 1 if dtype.kind == "b" else int(np.iinfo(dtype).max)


_largest_float = functools.cache(
    lambda dtype: float(dtypes.limits(floating(dtype, "uniform_")).max)
)


@functools.lru_cache(maxsize=256)
def _integer_draw(low: int, high: int, dtype: np.dtype[Any]) -> tuple[Draw, tuple[int, ...]]:
    """Check that [low, high) fits `dtype`, and return a draw and its parameters."""
    if dtype.kind in FLOATING and _LOWEST <= low < high <= -_LOWEST:
        # Bounds too large to be exact move inwards, so that no draw is rounded past them.
        if int(first := dtype.type(low + 1)) < low:
            low = int(np.nextafter(first, dtype.type(np.inf)))
        if int(last := dtype.type(high - 1)) >= high:
            high = int(np.nextafter(last, dtype.type(-np.inf)))
    if low >= high:
        raise RuntimeError(f"random integers need low < high, got low={low} and high={high}")
    limit = -_LOWEST if dtype.kind in FLOATING else _largest_whole(dtype) + 1
    if low < (0 if dtype.kind in "bu" else -limit) or high > limit:
        raise RuntimeError(f"random integers from {low} to {high} do not fit {dtype}")
    if (wide := high - low >= _NEEDS_WIDE_WORDS) or abs(low) >= _EXACT:
        return LARGE_INTEGERS, (low, high - low, wide)
    return INTEGERS, (low, high - low)


def randint(
    low: Any = 0,
    high: Any = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draw integers from `low` up to but not including `high`. `low` may be left out.

    Shapes: the result has the shape `size`, which must be a tuple or a list.

    >>> torch.randint(1, 4, (1000,)).unique()
    tensor([1, 2, 3])
    """
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if not isinstance(size, tuple | list):
        raise TypeError(f"randint needs a size such as (3,), got {size!r}")
    shape, dtype = new_shape([size]), element_type(options, dtypes.int64.numpy)
    op, parameters = _integer_draw(operator.index(low), operator.index(high), dtype)
    return draw(op, generator, shape, dtype, options, *parameters)


def randint_like(
    input: Tensor,
    low: Any = 0,
    high: Any = None,
    *,
    generator: Generator | None = None,
    memory_format: memory_format = preserve_format,
    **options: Unpack[Options],
) -> Tensor:
    """Draw as `randint` does, in the same shape, dtype and order in memory."""
    array, dtype = _model(input, memory_format), element_type(options, array_of(input).dtype)
    bounds = (0, low) if high is None else (low, high)
    op, parameters = _integer_draw(*map(operator.index, bounds), dtype)
    return draw(op, generator, array, dtype, options, *parameters)


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """Return the numbers below `n` in random order."""
    shape, dtype = new_shape([operator.index(n)]), element_type(options, dtypes.int64.numpy)
    if shape[0] - 1 > _largest_whole(dtype):
        raise RuntimeError(f"randperm: the numbers below {n} do not fit {dtype}")
    return draw(PERMUTATION, generator, shape, dtype, options)


def random_(
    self: Tensor, *bounds: int | None, generator: Generator | None = None, **named: int | None
) -> Tensor:
    """Fill with whole numbers: `random_()`, `random_(to)` or `random_(from, to)`.

    `to` is excluded. Without it, they go as high as the dtype can count.
    """
    dtype = self._array.dtype
    given = [*bounds, *(named.pop(name) for name in ("from", "to") if name in named)]
    if named or len(given) > 2:
        raise TypeError(f"random_ takes at most the bounds from and to, got {[*given, *named]}")
    beyond = _largest_whole(dtype) + 1
    if not given:
        return fill(self, LARGE_INTEGERS, generator, 0, beyond, dtype.itemsize == 8)
    low: Any
    low, high = given if len(given) == 2 else (0, given[0])
    if low == _LOWEST and high is None and (dtype == np.int64 or dtype.kind in FLOATING):
        return fill(self, LARGE_INTEGERS, generator, 0, 2**64, True)
    high = beyond if high is None else operator.index(high)
    op, parameters = _integer_draw(operator.index(low), high, dtype)
    return fill(self, op, generator, *parameters)


def uniform_(
    self: Tensor, a: float = 0, b: float = 1, *, generator: Generator | None = None, **named: float
) -> Tensor:
    """Fill with uniform draws from [a, b). The bounds can also be named `from` and `to`.

    Shapes: (*) -> (*), the tensor itself.

    >>> torch.empty(3).uniform_(2, 3).floor()
    tensor([2., 2., 2.])
    """
    if named:
        a, b = named.pop("from", a), named.pop("to", b)
        if named:
            raise TypeError(f"uniform_ got unexpected keyword arguments {list(named)}")
    low, high, largest = float(a), float(b), _largest_float(self._array.dtype)
    if not (-largest <= low <= high <= largest and high - low <= largest):
        raise RuntimeError(
            f"uniform_ expects a lower bound at most the upper, and a range that fits "
            f"{self._array.dtype}, got {low} and {high}"
        )
    return fill(self, UNIFORM, generator, low, high)


def checked_std(std: float) -> float:
    """Return a standard deviation as a float, unless it is negative or NaN."""
    if not (std := float(std)) >= 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    return std


def normal_(
    self: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill in place with draws from a normal distribution, and return the tensor.

    For a parameter, call it under `no_grad`, as `nn.init.normal_` does.

    Shapes: (*) -> (*).

    >>> torch.empty(10_000).normal_(mean=5, std=0.1).mean().round()
    tensor(5.)
    """
    floating(self._array.dtype, "normal_")
    op = NORMAL if self._array.flags.c_contiguous else NORMAL_PAIRS
    return fill(self, op, generator, float(mean), checked_std(std))


def exponential_(self: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with draws whose density is lambd exp(-lambd x)."""
    floating(self._array.dtype, "exponential_")
    if not float(lambd) > 0:
        raise RuntimeError(f"exponential_ expects lambda > 0.0, but found lambda={lambd}")
    return fill(self, EXPONENTIAL, generator, float(lambd))


def _fill_with(
    self: Tensor,
    op: Draw,
    generator: Generator | None,
    formula: Callable[[Tensor], Tensor],
    *ab: float,
) -> Tensor:
    """Overwrite with a formula of draws that are made in float64."""
    writes.check_writable(self, self._requires_grad and mode.grad_enabled)
    return self.copy_(formula(draw(op, generator, self._array, dtypes.float64.numpy, {}, *ab)))


def log_normal_(
    self: Tensor, mean: float = 1, std: float = 2, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws whose logarithms are normal, with this mean and standard deviation."""
    floating(self._array.dtype, "log_normal_")
    return _fill_with(
        self, NORMAL_PAIRS, generator, lambda x: x.exp(), float(mean), checked_std(std)
    )


def cauchy_(
    self: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a Cauchy distribution."""
    floating(self._array.dtype, "cauchy_")
    if not sigma > 0:
        raise RuntimeError(f"cauchy_ expects sigma > 0.0, but found sigma={sigma}")
    return _fill_with(
        self, UNIFORM, generator, lambda u: median + sigma * (np.pi * (u - 0.5)).tan(), 0.0, 1.0
    )


def geometric_(self: Tensor, p: float, *, generator: Generator | None = None) -> Tensor:
    """Fill with the numbers of trials up to a first success, whose chance is `p`."""
    if not 0 < p < 1:
        raise RuntimeError(f"geometric_ expects p in (0, 1), got {p}")
    return _fill_with(self, UNIFORM, generator, lambda u: (u.log() / np.log1p(-p)).ceil(), 0.0, 1.0)


add_help(
    rand,
    FROM_SIZES,
    "torch.rand(3, generator=torch.manual_seed(0))",
    "tensor([0.4963, 0.7682, 0.0885])",
)
add_help(
    randn,
    FROM_SIZES,
    "torch.randn(3, generator=torch.manual_seed(0))",
    "tensor([ 1.5410, -0.2934, -2.1788])",
)
