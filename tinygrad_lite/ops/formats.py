"""The orders in which a tensor's elements can lie in memory."""

from __future__ import annotations

import enum
from typing import Any

from tinygrad_lite.core.builtin_ops import unchanged
from tinygrad_lite.core.op import Op
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array, axis_order, inverse
from tinygrad_lite.kernels.runtime.routine import composed

__all__ = [
    "channels_last", "channels_last_3d", "contiguous_format", "layout", "memory_format",
    "preserve_format", "strided",
]  # fmt: skip


class _Named(enum.Enum):
    def __repr__(self) -> str:
        return f"torch.{self.name}"

    __str__ = __repr__


class layout(_Named):
    """How elements are stored. Every tensor here is dense."""

    strided = enum.auto()


class memory_format(_Named):
    """How axes are ordered in memory: as in another tensor, as usual, or with channels fastest."""

    preserve_format = enum.auto()
    contiguous_format = enum.auto()
    channels_last = enum.auto()
    channels_last_3d = enum.auto()


strided = layout.strided
preserve_format, contiguous_format, channels_last, channels_last_3d = memory_format
BY_RANK = {4: channels_last, 5: channels_last_3d}


def order_of(wanted: memory_format, array: Array) -> tuple[int, ...]:
    """Read a `memory_format=` argument, as the axes of `array` from the slowest to the fastest."""
    if not isinstance(wanted, memory_format):
        raise TypeError(f"memory_format must be one of {list(memory_format)}, got {wanted!r}")
    if wanted is BY_RANK.get(array.ndim):
        return (0, *range(2, array.ndim), 1)
    if wanted in BY_RANK.values():
        rank = 4 if wanted is channels_last else 5
        raise RuntimeError(f"{wanted} requires a tensor of rank {rank}, got shape {array.shape}")
    if wanted is contiguous_format or array.flags.c_contiguous or 0 in array.strides:
        return tuple(range(array.ndim))
    return tuple(axis_order(array.strides))


def has_format(array: Array, wanted: Any) -> bool:
    """Tell whether the elements lie in memory in this order, without gaps."""
    if wanted is contiguous_format or wanted is preserve_format:
        return array.flags.c_contiguous
    if wanted in BY_RANK.values() and wanted is not BY_RANK.get(array.ndim):
        return False
    return array.transpose(order_of(wanted, array)).flags.c_contiguous


def _arranged(x: Array, order: tuple[int, ...]) -> Array:
    return copies.copy(x.transpose(order)).transpose(inverse(order))


ARRANGE = Op("clone", composed(_arranged, copies.SMALLEST_FOR_KERNEL), [unchanged])
