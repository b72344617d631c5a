"""Orders in which to visit a dataset.

Each sampler draws what PyTorch's draws, and at the same moment, so that a generator shared with
dropout or with another loader stays in step too.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import as_tensor, empty
from tinygrad_lite.ops.generator import Generator
from tinygrad_lite.ops.random import randint, randperm
from tinygrad_lite.ops.sampling import multinomial

__all__ = [
    "BatchSampler", "RandomSampler", "Sampler", "SequentialSampler", "SubsetRandomSampler",
    "WeightedRandomSampler",
]  # fmt: skip

T_co = TypeVar("T_co", covariant=True)
_DRAWN_AT_ONCE = 32  # with replacement


def draw_seed(generator: Generator | None) -> int:
    """Draw a seed for another generator."""
    return int(empty((), dtype=dtypes.int64).random_(generator=generator))


def _check_count(name: str, value: Any) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or value <= 0:
        raise ValueError(f"{name} should be a positive integer, got {name}={value!r}")


def _check_flag(name: str, value: Any, error: type[Exception] = ValueError) -> None:
    if not isinstance(value, bool):
        raise error(f"{name} should be True or False, got {name}={value!r}")


class Sampler(Generic[T_co]):
    """A source of indices. Subclasses define `__iter__`, and usually `__len__`."""

    def __iter__(self) -> Iterator[T_co]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequentialSampler(Sampler[int]):
    """Every index in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """`num_samples` indices, drawn as needed: independently, or one shuffle after another."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source = data_source
        self.replacement = replacement
        self._num_samples = num_samples
        self.generator = generator
        _check_flag("replacement", replacement, TypeError)
        _check_count("num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        """The number asked for, or else the dataset's present length."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def _runs(self) -> Iterator[Array]:
        size = len(self.data_source)
        if not size:
            raise ValueError("cannot draw samples from an empty dataset")
        generator = self.generator or Generator().manual_seed(draw_seed(None))
        run = _DRAWN_AT_ONCE if self.replacement else size

        def draw(count: int) -> Array:
            if self.replacement:
                return randint(size, (count,), generator=generator).numpy()
            return randperm(size, generator=generator).numpy()[:count]

        whole_runs, rest = divmod(self.num_samples, run)
        for _ in range(whole_runs):
            yield draw(run)
        # PyTorch shuffles once more even for no indices, which only a shared generator shows.
        if rest or self.generator:
            yield draw(rest)

    def __iter__(self) -> Iterator[int]:
        return itertools.chain.from_iterable(run.tolist() for run in self._runs())

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, shuffled."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices = indices
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        order = randperm(len(self.indices), generator=self.generator).tolist()
        yield from map(self.indices.__getitem__, order)

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """`num_samples` indices, each drawn in proportion to its weight."""

    def __init__(
        self,
        weights: Sequence[float],
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        _check_count("num_samples", num_samples)
        _check_flag("replacement", replacement)
        self.weights = as_tensor(weights, dtype=dtypes.float64)
        if self.weights.ndim != 1:
            raise ValueError(f"weights should be a vector, got shape {tuple(self.weights.shape)}")
        self.num_samples = num_samples
        self.replacement = replacement
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        yield from multinomial(
            self.weights, self.num_samples, self.replacement, generator=self.generator
        ).tolist()

    def __len__(self) -> int:
        return self.num_samples


def in_batches(items: Iterable[Any], batch_size: int, drop_last: bool) -> Iterator[list[Any]]:
    """Yield lists of `batch_size` items, and a shorter one at the end unless `drop_last`."""
    remaining = iter(items)
    while len(batch := list(itertools.islice(remaining, batch_size))) == batch_size:
        yield batch
    if batch and not drop_last:
        yield batch


def count_batches(size: int, batch_size: int, drop_last: bool) -> int:
    """Return how many lists `in_batches` makes of `size` items."""
    return size // batch_size if drop_last else -(-size // batch_size)


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices, in lists of `batch_size`."""

    def __init__(self, sampler: Iterable[int], batch_size: int, drop_last: bool) -> None:
        _check_count("batch_size", batch_size)
        _check_flag("drop_last", drop_last)
        self.sampler: Any = sampler
        self.batch_size = batch_size
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return in_batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return count_batches(len(self.sampler), self.batch_size, self.drop_last)


def shuffled_rows(batches: Any) -> Iterator[Array] | None:
    """Return the batches of a plain shuffle as slices of arrays, or None for any other sampler."""
    if type(batches) is not BatchSampler or type(batches.sampler) is not RandomSampler:
        return None
    return _cut(batches.sampler._runs(), batches.batch_size, batches.drop_last)


def _cut(runs: Iterable[Array], batch_size: int, drop_last: bool) -> Iterator[Array]:
    """Do what `in_batches` does, to arrays laid end to end."""
    waiting, count = [], 0
    for run in runs:
        waiting.append(run)
        count += len(run)
        if count >= batch_size:
            rows, whole = np.concatenate(waiting), count - count % batch_size
            yield from rows[:whole].reshape(-1, batch_size)
            waiting, count = [rows[whole:]], count - whole
    if count and not drop_last:
        yield np.concatenate(waiting)
