"""Batches of sequences of different lengths: padded to one length, or packed without padding."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import tensor
from tinygrad_lite.ops.joining import cat

__all__ = [
    "PackedSequence", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence",
    "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """Sequences without padding, as `pack_sequence` and `pack_padded_sequence` make them.

    `data` holds the first item of every sequence, longest sequence first, then the second item of
    those that have one, and so on. `batch_sizes` counts the items of each step. `sorted_indices`
    gives each sequence's position in the original batch, and `unsorted_indices` is its inverse.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> PackedSequence:
        """Work out `unsorted_indices` if only `sorted_indices` is given."""
        if unsorted_indices is None and sorted_indices is not None:
            unsorted_indices = sorted_indices.argsort()
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """Convert the data as `Tensor.to` does."""
        data = self.data.to(*args, **kwargs)
        return self if data is self.data else self._replace(data=data)

    def cpu(self) -> PackedSequence:
        """Return this sequence, which is always on the CPU."""
        return self

    def double(self) -> PackedSequence:
        """Convert the data to float64."""
        return self.to(dtypes.float64)

    def float(self) -> PackedSequence:
        """Convert the data to float32."""
        return self.to(dtypes.float32)

    def long(self) -> PackedSequence:
        """Convert the data to int64."""
        return self.to(dtypes.int64)


def step_sizes(sequence: PackedSequence) -> tuple[int, ...]:
    """Return the batch sizes, after checking that they describe the data."""
    if not isinstance(sequence, PackedSequence):
        raise TypeError(f"expected a PackedSequence, got {type(sequence).__name__}")
    sizes, shape = _counts(sequence.batch_sizes, "batch_sizes"), array_of(sequence.data).shape
    if not _descends(sizes) or (sum(sizes),) != shape[:1]:
        raise RuntimeError(
            f"batch_sizes must never increase, and must add up to the length of the data; "
            f"got {sizes} for data of shape {shape}"
        )
    for order in (sequence.sorted_indices, sequence.unsorted_indices):
        if order is not None and order.shape != (sizes[0],):
            raise RuntimeError(f"expected {sizes[0]} sorted indices, got shape {order.shape}")
    return tuple(sizes)


def _counts(given: Any, name: str) -> list[int]:
    if isinstance(given, Tensor):
        if given.ndim != 1:
            raise RuntimeError(f"{name} must be 1-dimensional, got shape {tuple(given.shape)}")
        given = given.long().tolist()
    counts = list(map(operator.index, given))
    if min(counts, default=0) <= 0:
        raise RuntimeError(f"{name} must be one or more numbers greater than 0, got {counts}")
    return counts


def _descends(counts: list[int]) -> bool:
    return counts == sorted(counts, reverse=True)


def _runs(counts: Sequence[int] | Array) -> tuple[Array, Array]:
    """For runs of these lengths laid end to end, return each item's run and its position in it."""
    lengths = np.array(counts, np.int64)
    runs = np.repeat(np.arange(len(lengths)), lengths)
    return runs, np.arange(len(runs)) - (np.cumsum(lengths) - lengths)[runs]


def _items(sequences: Iterable[Tensor]) -> tuple[Tensor, list[int]]:
    """Return the sequences end to end, in the dtype of the first, and their lengths."""
    if not isinstance(sequences, Iterable):
        raise RuntimeError(f"expected an iterable of sequences, got {type(sequences).__name__}")
    parts = list(sequences)
    shapes = [array_of(part, "each sequence").shape for part in parts]
    if () in shapes or len({shape[1:] for shape in shapes}) != 1:
        raise RuntimeError(
            f"expected one or more sequences that differ only in length, got shapes {shapes}"
        )
    return cat(parts).to(parts[0].dtype), [shape[0] for shape in shapes]


def _padded(
    items: Tensor, indices: Sequence[Tensor], size: tuple[int, int], batch_first: bool, value: float
) -> Tensor:
    """Put each item at its (step, sequence) in a tensor of padding."""
    order = -1 if batch_first else 1
    padded = items.new_full((*size[::order], *items.shape[1:]), value)
    padded[tuple(indices[::order])] = items
    return padded


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack tensors of shape (length, *) into (longest, batch, *), or (batch, longest, *)."""
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"padding_side must be 'left' or 'right', got {padding_side!r}")
    items, lengths = _items(sequences)
    (members, steps), longest = _runs(lengths), max(lengths)
    if padding_side == "left":
        steps += longest - np.array(lengths)[members]
    indices = tensor(steps), tensor(members)
    return _padded(items, indices, (longest, len(lengths)), batch_first, padding_value)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor]:
    """Undo `pad_sequence`, for padding on the right."""
    sequences = padded_sequences.unbind(0 if batch_first else 1)
    counts: Any = lengths.tolist() if isinstance(lengths, Tensor) else lengths
    if len(counts) != len(sequences) or min(counts, default=0) < 0:
        raise ValueError(f"expected {len(sequences)} lengths of 0 or more, got {counts}")
    return [sequence[:count].clone() for sequence, count in zip(sequences, counts, strict=True)]


def _packing(lengths: list[int], enforce_sorted: bool) -> tuple[Array, Array, tuple[Any, ...]]:
    """Return each packed item's step and sequence, and the other fields of a `PackedSequence`."""
    if enforce_sorted and not _descends(lengths):
        raise RuntimeError(
            f"lengths must be sorted in decreasing order, got {lengths}; "
            "pass enforce_sorted=False to have them sorted"
        )
    order = np.argsort(-np.array(lengths), kind="stable")
    sizes = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]
    steps, ranks = _runs(sizes)
    return steps, order[ranks], (tensor(sizes), None if enforce_sorted else tensor(order))


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Drop the padding from (steps, batch, *), or (batch, steps, *) if `batch_first`.

    With `enforce_sorted`, the lengths must not increase. Otherwise the sequences are sorted, and
    those of equal length keep their order.
    """
    shape, counts = array_of(input).shape, _counts(lengths, "lengths")
    order = -1 if batch_first else 1
    if len(shape) < 2 or shape[:2][::order][1] != len(counts) or shape[batch_first] < max(counts):
        raise RuntimeError(
            f"an input of shape {shape} with batch_first={batch_first} does not hold "
            f"{len(counts)} sequences of up to {max(counts)} steps"
        )
    steps, members, fields = _packing(counts, enforce_sorted)
    return PackedSequence(input[(tensor(steps), tensor(members))[::order]], *fields)


def pack_sequence(sequences: Iterable[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack tensors of shape (length, *). With `enforce_sorted`, the lengths must not increase."""
    items, lengths = _items(sequences)
    steps, members, fields = _packing(_counts(lengths, "lengths"), enforce_sorted)
    starts = np.cumsum(lengths) - lengths
    return PackedSequence(items[tensor(starts[members] + steps)], *fields)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`: return the padded batch in its first order, and the lengths.

    The result has `total_length` steps, or as many as the longest sequence.
    """
    sizes = step_sizes(sequence)
    if total_length is not None and total_length < len(sizes):
        raise ValueError(
            f"total_length must be at least the longest length, {len(sizes)}, got {total_length}"
        )
    steps, ranks = _runs(sizes)
    members, lengths = tensor(ranks), tensor(np.bincount(ranks))
    if sequence.unsorted_indices is not None:
        members = sequence.unsorted_indices.argsort()[members]
        lengths = lengths[sequence.unsorted_indices]
    size = (total_length or len(sizes), sizes[0])
    padded = _padded(sequence.data, (tensor(steps), members), size, batch_first, padding_value)
    return padded, lengths


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
