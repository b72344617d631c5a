"""Random tensors, drawn so that a seed gives the numbers that PyTorch gives on a CPU."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tinygrad_lite.core import dtypes, writes
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import new_shape
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.random.twister import Twister
from tinygrad_lite.ops.creation import Options, element_type
from tinygrad_lite.ops.generator import Generator, draw, memory_order
from tinygrad_lite.ops.reductions import published

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "Generator", "rand", "rand_like", "randint", "randint_like", "randn", "randn_like", "randperm",
]  # fmt: skip

UNIFORM = draw("uniform", Twister.uniform)
NORMAL = draw("normal", Twister.normal)
EXPONENTIAL = draw("exponential", Twister.exponential)
INTEGERS = draw("randint", Twister.integers)
PERMUTATION = draw("randperm", Twister.permutation)

# From this many values, the remainder of a 32-bit word would favour the small ones too much.
_NEEDS_WIDE_WORDS = 2**28
_LOWEST = -(2**63)


def floating(dtype: np.dtype[Any], name: str) -> np.dtype[Any]:
    """Return `dtype`, which the draw called `name` needs to be floating."""
    if dtype.kind != "f":
        raise RuntimeError(f"{name} needs a floating point dtype, got {dtype}")
    return dtype


def as_asked(drawn: Tensor, options: Options) -> Tensor:
    """Make a new tensor require a gradient if the options say so."""
    return drawn.requires_grad_() if options.get("requires_grad") else drawn


def fill(target: Tensor, op: Op, generator: Generator | None, *parameters: Any) -> Tensor:
    """Overwrite `target` with draws, in the order of its memory."""
    array = target._array
    # Before the draw, so that a refused write leaves the generator as it was.
    writes.check_writable(target, target._requires_grad and mode.grad_enabled)
    drawn = apply(op, generator, array.shape, memory_order(array), array.dtype, *parameters)
    writes.assign(target, (...,), drawn)
    return target


def _standard(op: Op, name: str, doc: str) -> Callable[..., Tensor]:
    def function(
        *sizes: Any,
        size: Sequence[int] | None = None,
        generator: Generator | None = None,
        **options: Unpack[Options],
    ) -> Tensor:
        shape, dtype = new_shape(sizes, size), floating(element_type(options), name)
        return as_asked(apply(op, generator, shape, None, dtype, 0.0, 1.0), options)

    return published(function, name, doc)


rand = _standard(UNIFORM, "rand", "Draw uniformly from [0, 1).")
randn = _standard(NORMAL, "randn", "Draw from the standard normal distribution.")


def rand_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Draw uniformly from [0, 1), in the same shape, dtype and order in memory."""
    array = array_of(input)
    dtype = floating(element_type(options, array.dtype), "rand_like")
    return as_asked(
        apply(UNIFORM, generator, array.shape, memory_order(array), dtype, 0.0, 1.0), options
    )


def randn_like(
    input: Tensor, *, generator: Generator | None = None, **options: Unpack[Options]
) -> Tensor:
    """Draw standard normal values in the same shape, dtype and order in memory."""
    array = array_of(input)
    dtype = floating(element_type(options, array.dtype), "randn_like")
    order = memory_order(array)
    axes = order and [axis for axis in order if array.shape[axis] > 1]
    in_blocks = not axes or axes == sorted(axes)
    drawn = apply(NORMAL, generator, array.shape, order, dtype, 0.0, 1.0, in_blocks)
    return as_asked(drawn, options)


@functools.cache
def _largest_whole(dtype: np.dtype[Any]) -> int:
    """Return the number up to which `dtype` can count."""
    if dtype.kind == "f":
        return 1 << np.finfo(dtype).nmant + 1
    return 1 if dtype.kind == "b" else int(np.iinfo(dtype).max)


_largest_float = functools.cache(lambda dtype: float(np.finfo(dtype).max))


def _integer_range(low: Any, high: Any, dtype: np.dtype[Any]) -> tuple[int, int, bool]:
    """Check that [low, high) fits `dtype`, and return the parameters of `INTEGERS`."""
    low, high = operator.index(low), operator.index(high)
    if dtype.kind == "f" and _LOWEST <= low < high <= -_LOWEST:
        # Bounds too large to be exact move inwards, so that no draw is rounded past them.
        if int(first := dtype.type(low + 1)) < low:
            low = int(np.nextafter(first, dtype.type(np.inf)))
        if int(last := dtype.type(high - 1)) >= high:
            high = int(np.nextafter(last, dtype.type(-np.inf)))
    if low >= high:
        raise RuntimeError(f"random integers need low < high, got low={low} and high={high}")
    limit = 2 if dtype.kind == "b" else -_LOWEST if dtype.kind == "f" else _largest_whole(dtype) + 1
    if low < (0 if dtype.kind in "bu" else -limit) or high > limit:
        raise RuntimeError(f"random integers from {low} to {high} do not fit {dtype}")
    return low, high - low, high - low >= _NEEDS_WIDE_WORDS


def randint(
    low: Any = 0,
    high: Any = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draw integers from `low` up to but not including `high`. `low` may be left out."""
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    if not isinstance(size, tuple | list):
        raise TypeError(f"randint needs a size such as (3,), got {size!r}")
    shape, dtype = new_shape([size]), element_type(options, dtypes.int64.numpy)
    drawn = apply(INTEGERS, generator, shape, None, dtype, *_integer_range(low, high, dtype))
    return as_asked(drawn, options)


def randint_like(
    input: Tensor,
    low: Any = 0,
    high: Any = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Draw as `randint` does, in the same shape, dtype and order in memory."""
    array, dtype = array_of(input), element_type(options, array_of(input).dtype)
    bounds = _integer_range(0, low, dtype) if high is None else _integer_range(low, high, dtype)
    drawn = apply(INTEGERS, generator, array.shape, memory_order(array), dtype, *bounds)
    return as_asked(drawn, options)


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Options]) -> Tensor:
    """Return the numbers below `n` in random order."""
    shape, dtype = new_shape([operator.index(n)]), element_type(options, dtypes.int64.numpy)
    if shape[0] - 1 > _largest_whole(dtype):
        raise RuntimeError(f"randperm: the numbers below {n} do not fit {dtype}")
    return as_asked(apply(PERMUTATION, generator, shape, None, dtype), options)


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
        return fill(self, INTEGERS, generator, 0, beyond, dtype.itemsize == 8)
    low, high = given if len(given) == 2 else (0, given[0])
    if low == _LOWEST and high is None and (dtype == np.int64 or dtype.kind == "f"):
        return fill(self, INTEGERS, generator, 0, 2**64, True)
    parameters = _integer_range(low, beyond if high is None else high, dtype)
    return fill(self, INTEGERS, generator, *parameters)


def uniform_(
    self: Tensor, a: float = 0, b: float = 1, *, generator: Generator | None = None, **named: float
) -> Tensor:
    """Fill with uniform draws from [a, b). The bounds can also be named `from` and `to`."""
    low, high = float(named.pop("from", a)), float(named.pop("to", b))
    if named:
        raise TypeError(f"uniform_ got unexpected keyword arguments {list(named)}")
    largest = _largest_float(floating(self._array.dtype, "uniform_"))
    if not (-largest <= low <= high <= largest and high - low <= largest):
        raise RuntimeError(
            f"uniform_ expects a lower bound at most the upper, and a range that fits "
            f"{self._array.dtype}, got {low} and {high}"
        )
    return fill(self, UNIFORM, generator, low, high)


def checked_std(std: float) -> float:
    """Return a standard deviation as a float, unless it is negative or NaN."""
    if not float(std) >= 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    return float(std)


def normal_(
    self: Tensor, mean: float = 0, std: float = 1, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a normal distribution."""
    floating(self._array.dtype, "normal_")
    in_blocks = self._array.flags.c_contiguous
    return fill(self, NORMAL, generator, float(mean), checked_std(std), in_blocks)


def exponential_(self: Tensor, lambd: float = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with draws whose density is lambd exp(-lambd x)."""
    floating(self._array.dtype, "exponential_")
    if not float(lambd) > 0:
        raise RuntimeError(f"exponential_ expects lambda > 0.0, but found lambda={lambd}")
    return fill(self, EXPONENTIAL, generator, float(lambd))
