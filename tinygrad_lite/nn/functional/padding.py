"""Extending or cropping the last dimensions of a tensor."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinygrad_lite.core.builtin_ops import SUM_TO, Index
from tinygrad_lite.core.primitive import Primitive, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels import copies, memory
from tinygrad_lite.kernels.memory import Array

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["pad"]

_MODES = ("constant", "reflect", "replicate", "circular")


class _Plan(NamedTuple):
    input_shape: tuple[int, ...]
    shape: tuple[int, ...]
    # Each block of the output that is a copy: where it lies, and where it comes from.
    blocks: list[tuple[Index, Index]]


def _runs(size: int, before: int, after: int, mode: str) -> list[tuple[slice, slice]]:
    """Return the output's and the input's slice for each run that is copied along one axis."""
    kept = range(max(-before, 0), size + min(after, 0))
    runs = [(kept, slice(kept.start, kept.stop))]
    # Positions are counted from the input's first element.
    left, right = range(-before, min(size + after, 0)), range(max(-before, size), size + after)
    if mode == "replicate":
        runs += [(left, slice(0, 1)), (right, slice(size - 1, size))]
    elif mode == "reflect":
        first, last = 2 * size - 2 - right.start, size - 1 - after
        runs.append((left, slice(before, -left.stop, -1)))
        runs.append((right, slice(first, last - 1 if last else None, -1)))
    elif mode == "circular":
        runs.append((left, slice(kept.stop - before, kept.stop)))
        runs.append((right, slice(kept.start, kept.start + after)))
    return [(slice(run.start + before, run.stop + before), source) for run, source in runs if run]


def _check_axis(size: int, before: int, after: int, mode: str) -> None:
    kept, widest = size + min(before, 0) + min(after, 0), max(before, after)
    if mode in ("constant", "circular") and kept < 0:
        problem = "crops more than there is"
    elif mode in ("reflect", "replicate") and size + before + after < 1:
        problem = "leaves nothing"
    elif mode == "reflect" and widest >= size:
        problem = "should be less than the size"
    elif mode == "circular" and widest > kept:
        problem = "would wrap around more than once"
    else:
        return
    raise RuntimeError(
        f"{mode} padding ({before}, {after}) of a dimension of size {size} {problem}"
    )


@functools.lru_cache(maxsize=1024)
def _plan(shape: tuple[int, ...], amounts: tuple[int, ...], mode: str) -> _Plan:
    count, odd = divmod(len(amounts), 2)
    if odd or count > len(shape):
        raise RuntimeError(
            f"pad expects two amounts for each padded dimension of shape {shape}, got {amounts}"
        )
    leading = len(shape) - count
    if mode not in _MODES:
        raise NotImplementedError(f"the padding mode must be one of {_MODES}, got {mode!r}")
    if mode != "constant" and not (1 <= count <= 3 and 1 <= leading <= 2):
        raise NotImplementedError(
            f"{mode} padding covers the 1 to 3 dimensions that follow (N, C) or (C,), got "
            f"{len(amounts)} amounts for shape {shape}"
        )
    if mode in ("reflect", "replicate") and 0 in shape[leading - 1 :]:
        raise RuntimeError(f"{mode} padding allows only the batch to be empty, got shape {shape}")
    axes = list(zip(shape[leading:], amounts[-2::-2], amounts[::-2], strict=True))
    for axis in axes:
        _check_axis(*axis, mode)
    blocks: list[tuple[Index, Index]] = [
        ((..., *(run[0] for run in runs)), (..., *(run[1] for run in runs)))
        for runs in itertools.product(*(_runs(*axis, mode) for axis in axes))
    ]
    return _Plan(shape, (*shape[:leading], *map(sum, axes)), blocks)


def _pad(x: Array, plan: _Plan, value: float | None) -> Array:
    out = memory.empty(plan.shape, x.dtype)
    if value is not None:
        copies.write(out, value)
    for target, source in plan.blocks:
        copies.write(out[target], x[source])
    return out


def _unpad(x: Array, plan: _Plan, value: float | None) -> Array:
    """Add each element of a padded array onto the one that it is a copy of."""
    if plan.blocks and x[plan.blocks[0][0]].shape == plan.input_shape:
        out, rest = memory.copy(x[plan.blocks[0][0]]), plan.blocks[1:]
    else:
        out, rest = memory.zeros(plan.input_shape, x.dtype), plan.blocks
    for target, source in rest:
        part, region = x[target], out[source]
        if part.shape != region.shape:  # an edge that was replicated
            part = SUM_TO(part, region.shape)
        copies.add(region, part)
    return out


def _pad_rule(grad: Any, plan: _Plan, value: float | None) -> Any:
    return UNPAD(grad, plan, None if value is None else 0)


PAD = Primitive("pad", _pad, [_pad_rule])
UNPAD: Primitive = Primitive("unpad", _unpad, [lambda grad, plan, value: PAD(grad, plan, value)])


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Pad the last dimensions by `pad = (left, right, top, bottom, ...)`. Negative amounts crop.

    Padding 1 2 3 by (2, 1) gives, for each `mode`:

        constant    0 0 1 2 3 0    (or `value` in place of 0)
        reflect     3 2 1 2 3 2
        replicate   1 1 1 2 3 3
        circular    2 3 1 2 3 1

    The last three pad all the dimensions after (N, C) or (C,), of which there may be 1 to 3.
    """
    x = array_of(input)
    plan = _plan(x.shape, tuple(map(operator.index, pad)), mode)
    if mode == "constant":
        return apply(PAD, input, plan, _filler(value, x.dtype) if value else 0)
    if value:
        raise RuntimeError(f"only constant padding takes a value, got {value} with mode {mode!r}")
    return apply(PAD, input, plan, None)


def _filler(value: float, dtype: np.dtype[Any]) -> float:
    value = float(value)
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
        raise RuntimeError(f"the padding value {value} does not fit in {dtype}")
    return value
