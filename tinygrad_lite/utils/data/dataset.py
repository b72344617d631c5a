"""Datasets, and ways to cut and join them."""

from __future__ import annotations

import bisect
import itertools
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.builtin_ops import Scattered
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement.lookups import Lookup
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.generator import Generator
from tinygrad_lite.ops.random import randperm

__all__ = [
    "ChainDataset", "ConcatDataset", "Dataset", "IterableDataset", "Subset", "TensorDataset",
    "random_split",
]  # fmt: skip

T_co = TypeVar("T_co", covariant=True)
BatchReader = Callable[[Array], Any]


class Dataset(Generic[T_co]):
    """Samples that are looked up by index. Subclasses define `__getitem__` and `__len__`.

    >>> class Squares(torch.utils.data.Dataset):
    ...     def __len__(self):
    ...         return 3
    ...
    ...     def __getitem__(self, index):
    ...         return {"x": index, "y": index**2}
    >>> next(iter(torch.utils.data.DataLoader(Squares(), batch_size=3)))
    {'x': tensor([0, 1, 2]), 'y': tensor([0, 1, 4])}

    One that lies in memory may also define `__batch_reader__()`, which is called once an epoch.
    It returns None, or a function from a NumPy vector of indices to what `default_collate` would
    make of those samples. A subclass that changes how samples are read does not inherit it.
    """

    def __getitem__(self, index: Any) -> T_co:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __add__(self, other: Dataset[T_co]) -> Dataset[T_co]:
        return ConcatDataset([self, other])


def _reader_method(dataset: Any) -> Any:
    for defined in map(vars, type(dataset).__mro__):
        if defined.keys() & {"__batch_reader__", "__getitem__", "__getitems__"}:
            return defined.get("__batch_reader__")
    return None


def batch_reader_of(dataset: Any) -> BatchReader | None:
    """Return a function that reads whole batches, if the dataset has one that can be trusted."""
    return dataset.__batch_reader__() if _reader_method(dataset) else None


def samples_of(dataset: Any, indices: Iterable[Any]) -> Any:
    """Return a list of samples, through the dataset's `__getitems__` if it has one."""
    if read := getattr(dataset, "__getitems__", None):
        return read(indices)
    return [dataset[index] for index in indices]


def as_rows(indices: Any) -> Array | None:
    """Return the indices as a vector of integers, or None if they are keys of another kind."""
    try:
        rows = np.array(indices)  # a copy, as a batch that needs gradients keeps it
    except ValueError:  # sequences of unequal lengths
        return None
    return rows if rows.ndim == 1 and rows.dtype.kind == "i" else None


class IterableDataset(Dataset[T_co], Iterable[T_co]):
    """A stream of samples. Subclasses define `__iter__`."""

    def __add__(self, other: Dataset[T_co]) -> Dataset[T_co]:
        return ChainDataset([self, other])


def _take_rows(x: Array, rows: Array) -> Array:
    # `take` is the faster, but it would first copy the whole of a strided array.
    return x.take(rows, 0) if x.flags.c_contiguous else np.ascontiguousarray(x[rows])


_TAKE_ROWS = Op(
    "index", _take_rows, [lambda grad, rows: Scattered(grad, rows, Lookup(0, wraps=True))]
)


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Tensors of shapes (N, ...), which are not copied. A sample is a tuple of one row from each.

    A `DataLoader` gathers each batch from it in one step, and not sample by sample.

    >>> dataset = torch.utils.data.TensorDataset(torch.eye(3), torch.tensor([7, 8, 9]))
    >>> len(dataset), dataset[1]
    (3, (tensor([0., 1., 0.]), tensor(8)))
    """

    def __init__(self, *tensors: Tensor) -> None:
        shapes = [array_of(tensor, "tensors").shape for tensor in tensors]
        if () in shapes or len({shape[0] for shape in shapes}) > 1:
            raise AssertionError(f"Size mismatch between tensors: lengths differ in {shapes}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple([tensor[index] for tensor in self.tensors])

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __batch_reader__(self) -> BatchReader | None:
        """Return a function that gathers a batch from each tensor in one step."""
        return lambda rows: [apply(_TAKE_ROWS, tensor, rows) for tensor in self.tensors]


class Subset(Dataset[T_co]):
    """The samples of `dataset` at `indices`."""

    def __init__(self, dataset: Dataset[T_co], indices: Sequence[int]) -> None:
        self.dataset = dataset
        self.indices = indices

    def __getitem__(self, idx: Any) -> T_co:
        if isinstance(idx, list):
            return self.dataset[[self.indices[position] for position in idx]]
        return self.dataset[self.indices[idx]]

    def __getitems__(self, indices: list[int]) -> Any:
        kind = type(self)
        if kind.__getitem__ is not Subset.__getitem__ and kind.__getitems__ is Subset.__getitems__:
            return [self[position] for position in indices]  # the subclass must not be bypassed
        return samples_of(self.dataset, [self.indices[position] for position in indices])

    def __len__(self) -> int:
        return len(self.indices)

    def __batch_reader__(self) -> BatchReader | None:
        """Return a function that reads whole batches, if the underlying dataset has one."""
        read = batch_reader_of(self.dataset)
        if read is None or (chosen := as_rows(self.indices)) is None:
            return None
        return lambda rows: read(chosen[rows])


def only_gathers(dataset: Any) -> bool:
    """Say whether a batch is just rows of a `TensorDataset`, read by no code of the user's."""
    method = _reader_method(dataset)
    if method is Subset.__batch_reader__:
        return only_gathers(dataset.dataset)
    return method is TensorDataset.__batch_reader__


class ConcatDataset(Dataset[T_co]):
    """Several datasets, indexed as if laid end to end."""

    def __init__(self, datasets: Iterable[Dataset[T_co]]) -> None:
        self.datasets: list[Any] = list(datasets)
        if not self.datasets:
            raise AssertionError("ConcatDataset expects at least one dataset")
        if any(isinstance(dataset, IterableDataset) for dataset in self.datasets):
            raise AssertionError("ConcatDataset cannot index an IterableDataset; use ChainDataset")
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> T_co:
        position = idx + len(self) if idx < 0 else idx
        if not 0 <= position < len(self):
            kind = ValueError if idx < 0 else IndexError
            raise kind(f"index {idx} is out of range for {len(self)} samples")
        part = bisect.bisect_right(self.cumulative_sizes, position)
        start = self.cumulative_sizes[part - 1] if part else 0
        sample: T_co = self.datasets[part][position - start]
        return sample

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[T_co]):
    """Several streams, one after another."""

    def __init__(self, datasets: Iterable[Dataset[T_co]]) -> None:
        self.datasets: Iterable[Any] = datasets

    def __iter__(self) -> Iterator[T_co]:
        for dataset in self.datasets:
            if not isinstance(dataset, IterableDataset):
                raise AssertionError(f"ChainDataset joins IterableDatasets, got {type(dataset)}")
            yield from dataset

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


def _share_out(total: int, fractions: Sequence[float]) -> list[int]:
    """Round each share down, and deal what is left over from the first one on."""
    if not all(0 <= fraction <= 1 for fraction in fractions):
        raise ValueError(f"fractions must lie between 0 and 1, got {list(fractions)}")
    counts = [math.floor(total * fraction) for fraction in fractions]
    for extra in range(total - sum(counts)):
        counts[extra % len(counts)] += 1
    if 0 in counts:
        warnings.warn(f"a split is empty: the lengths are {counts}", stacklevel=3)
    return counts


def random_split(
    dataset: Dataset[T_co], lengths: Sequence[Any], generator: Generator | None = None
) -> list[Subset[T_co]]:
    """Deal the samples at random into parts of these lengths, or fractions that add up to 1."""
    total = len(dataset)  # type: ignore[arg-type]
    if math.isclose(sum(lengths), 1):
        lengths = _share_out(total, lengths)
    if sum(lengths) != total or any(length < 0 for length in lengths):
        raise ValueError(
            f"lengths must be counts that add up to the dataset's {total}, "
            f"or fractions that add up to 1, got {list(lengths)}"
        )
    order = randperm(total, generator=generator).tolist()
    bounds = itertools.pairwise([0, *itertools.accumulate(lengths)])
    return [Subset(dataset, order[start:stop]) for start, stop in bounds]
