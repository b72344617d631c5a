"""Extending or cropping the last dimensions of a tensor."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement.padding import Padding
from tinygrad_lite.kernels.runtime.memory import cache_plans

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["pad"]

_MODES = ("constant", "reflect", "replicate", "circular")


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


def _checked(shape: tuple[int, ...], amounts: tuple[int, ...], mode: str) -> Padding:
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
    return Padding(shape, axes, mode)


_plan = cache_plans(_checked, lambda plan: plan.rows.nbytes + plan.edges.nbytes)
PAD: Op = Op(
    "pad", lambda x, plan, value: plan.extend(x, value), [lambda grad, plan: UNPAD(grad, plan)]
)
UNPAD: Op = Op("unpad", lambda x, plan: plan.fold(x), [lambda grad, plan: PAD(grad, plan, 0)])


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
    if not value:
        return apply(PAD, input, plan, 0)
    if mode != "constant":
        raise RuntimeError(f"only constant padding takes a value, got {value} with mode {mode!r}")
    if x.dtype.kind in "iu" and not np.iinfo(x.dtype).min <= value <= np.iinfo(x.dtype).max:
        raise RuntimeError(f"the padding value {value} does not fit in {input.dtype}")
    return apply(PAD, input, plan, value if isinstance(value, int) else float(value))
