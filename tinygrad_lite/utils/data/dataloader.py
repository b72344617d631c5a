"""Iterating over a dataset in batches."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Self, TypeVar

from tinygrad_lite.core.devices import require_cpu
from tinygrad_lite.ops.generator import Generator
from tinygrad_lite.utils.data.collate import default_collate, default_convert
from tinygrad_lite.utils.data.dataset import (
    Dataset,
    IterableDataset,
    as_rows,
    batch_reader_of,
    samples_of,
)
from tinygrad_lite.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    count_batches,
    draw_seed,
    in_batches,
    shuffled_rows,
)

__all__ = ["DataLoader", "default_collate", "get_worker_info"]

T_co = TypeVar("T_co", covariant=True)
_BUILT_INTO_SAMPLERS = {"dataset", "batch_size", "sampler", "batch_sampler", "drop_last"}


def get_worker_info() -> None:
    """Return None, as PyTorch does outside a worker: samples are read in the calling process."""


class DataLoader(Generic[T_co]):
    """Batches of a dataset, in the order that PyTorch gives for the same seed.

    `sampler` orders the samples, or `batch_sampler` lists each batch's. `collate_fn` makes a
    batch from a list of samples. With `batch_size=None` they come one at a time.

    Samples are read in the calling process. So `num_workers`, `prefetch_factor`,
    `persistent_workers`, `multiprocessing_context`, `in_order` and `pin_memory` are hints, and
    `timeout` and `worker_init_fn`, which need a worker process, raise.
    """

    def __init__(
        self,
        dataset: Dataset[T_co],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        require_cpu(pin_memory_device or None)
        sized: Any = dataset  # a Dataset need not have a length, but the samplers ask for one
        self.dataset = sized
        self.generator = generator
        self.num_workers = num_workers
        self.pin_memory = pin_memory
        self.pin_memory_device = pin_memory_device
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.prefetch_factor = 2 if num_workers and prefetch_factor is None else prefetch_factor
        self.persistent_workers = persistent_workers
        self.in_order = in_order
        self._check_worker_options()

        if isinstance(dataset, IterableDataset):
            if shuffle or sampler is not None or batch_sampler is not None:
                raise ValueError("an IterableDataset takes no shuffle, sampler or batch_sampler")
            sampler = itertools.repeat(None)
        if shuffle and sampler is not None:
            raise ValueError("give either a sampler or shuffle=True, not both")
        if batch_sampler is not None:
            if batch_size != 1 or shuffle or sampler is not None or drop_last:
                raise ValueError("batch_sampler takes no batch_size, shuffle, sampler or drop_last")
            batch_size = None
        elif batch_size is None and drop_last:
            raise ValueError("drop_last needs batches, got batch_size=None")

        if shuffle:
            sampler = RandomSampler(sized, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(sized)
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate
        self.batch_size = batch_size
        self.drop_last = drop_last
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.collate_fn = collate_fn
        self._started = False

    def _check_worker_options(self) -> None:
        for name in ("num_workers", "timeout", "prefetch_factor"):
            if (getattr(self, name) or 0) < 0:
                raise ValueError(f"{name} should not be negative, got {getattr(self, name)}")
        if self.num_workers:
            for name in ("timeout", "worker_init_fn"):
                if getattr(self, name):
                    raise NotImplementedError(
                        f"{name} needs worker processes, and tinygrad_lite reads samples in the "
                        "calling process; leave it out"
                    )
            if not self.prefetch_factor:
                raise ValueError("prefetch_factor should be positive, got 0")
        else:
            for name in ("timeout", "multiprocessing_context", "persistent_workers"):
                if getattr(self, name):
                    raise ValueError(f"{name} needs num_workers > 0")
            if self.prefetch_factor is not None:
                raise ValueError("prefetch_factor needs num_workers > 0")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _BUILT_INTO_SAMPLERS and "_started" in vars(self):
            raise ValueError(f"{name} cannot be changed; make a new DataLoader")
        super().__setattr__(name, value)

    def __len__(self) -> int:
        if not isinstance(self.dataset, IterableDataset):
            return len(self.sampler if self.batch_sampler is None else self.batch_sampler)
        size = len(self.dataset)  # type: ignore[arg-type]
        return count_batches(size, self.batch_size or 1, self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        fetch, keys = self._plan()
        if not (self.persistent_workers and self._started):
            draw_seed(self.generator)  # PyTorch's seed for its workers, drawn even with none
        self._started = True
        if isinstance(self.dataset, IterableDataset):
            samples = iter(self.dataset)
            if self.batch_size is not None:
                samples = in_batches(samples, self.batch_size, self.drop_last)
            return _Epoch(self, self.collate_fn, samples)
        if self.num_workers and self.prefetch_factor:
            keys = _drawn_early(keys, self.num_workers * self.prefetch_factor)
        return _Epoch(self, fetch, keys)

    def _plan(self) -> tuple[Callable[[Any], Any], Iterator[Any]]:
        """Return the function from a key to what the loader yields, and one epoch's keys."""
        dataset, collate = self.dataset, self.collate_fn
        if self.batch_sampler is None:
            return lambda index: collate(dataset[index]), iter(self.sampler)
        read = batch_reader_of(dataset) if collate is default_collate else None
        if read is not None and (batches := shuffled_rows(self.batch_sampler)) is not None:
            return read, batches

        def fetch(indices: Any) -> Any:
            if read is not None and (rows := as_rows(indices)) is not None:
                return read(rows)
            return collate(samples_of(dataset, indices))

        return fetch, iter(self.batch_sampler)


def _drawn_early(keys: Iterator[Any], count: int) -> Iterator[Any]:
    """Run the sampler `count` batches ahead, as workers would, so it draws at the same moments."""
    waiting = collections.deque(itertools.islice(keys, count))

    def release() -> Iterator[Any]:
        while waiting:
            waiting.extend(itertools.islice(keys, 1))
            yield waiting.popleft()

    return release()


class _Epoch:
    """One pass over a loader. Unlike a generator it has a length, and outlives a bad sample."""

    def __init__(
        self, loader: DataLoader[Any], fetch: Callable[[Any], Any], keys: Iterator[Any]
    ) -> None:
        self._loader, self._fetch, self._keys = loader, fetch, keys

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return self._fetch(next(self._keys))

    def __len__(self) -> int:
        return len(self._loader)
