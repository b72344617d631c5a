"""Iterating over a dataset in batches."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from tinygrad_lite.core.devices import require_cpu
from tinygrad_lite.ops.generator import Generator
from tinygrad_lite.utils.data.collate import default_collate, default_convert
from tinygrad_lite.utils.data.dataset import Dataset, IterableDataset
from tinygrad_lite.utils.data.epochs import (
    _BaseDataLoaderIter,
    _MultiProcessingDataLoaderIter,
    _SingleProcessDataLoaderIter,
    needs_workers,
)
from tinygrad_lite.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler as Sampler,
    SequentialSampler,
    count_batches,
)
from tinygrad_lite.utils.data.worker import get_worker_info

__all__ = ["DataLoader", "_DatasetKind", "default_collate", "get_worker_info"]

T_co = TypeVar("T_co", covariant=True)
_BUILT_INTO_SAMPLERS = {"dataset", "batch_size", "sampler", "batch_sampler", "drop_last"}


def _as_context(given: Any) -> Any:
    import multiprocessing

    context = multiprocessing.get_context(given) if isinstance(given, str) else given
    if not isinstance(context, multiprocessing.context.BaseContext):
        raise TypeError(
            f"multiprocessing_context should be a context or a start method's name, got {given!r}"
        )
    return context


class _DatasetKind:
    Map, Iterable = 0, 1


class DataLoader(Generic[T_co]):
    """Batches of a dataset, in the order that PyTorch gives for the same seed.

    Iterating gives one epoch, in a new order each time if `shuffle` is set. A batch is
    `batch_size` samples, stacked field by field along a new first dimension, unless `collate_fn`
    makes something else of their list. The last may be smaller, and `drop_last` leaves it out then.
    With `batch_size=None` samples come one at a time. In place of `shuffle`, a `sampler` may give
    the indices, or a `batch_sampler` each batch's.

    `num_workers` processes each read `prefetch_factor` batches ahead, and are seeded as PyTorch's
    are. A plain `TensorDataset` needs none, so it gets none. `pin_memory` is a hint.

    >>> from tinygrad_lite.utils.data import DataLoader, TensorDataset
    >>> dataset = TensorDataset(torch.zeros(5, 8), torch.arange(5))
    >>> for inputs, labels in DataLoader(dataset, batch_size=3):
    ...     print(inputs.shape, labels)
    torch.Size([3, 8]) tensor([0, 1, 2])
    torch.Size([2, 8]) tensor([3, 4])
    """

    __initialized = False  # subclasses clear it, by this name, to swap their sampler
    _iterator: _BaseDataLoaderIter | None = None  # kept if the workers persist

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
        self._dataset_kind = int(isinstance(dataset, IterableDataset))
        self.__initialized = True

    def _check_worker_options(self) -> None:
        for name in ("num_workers", "timeout", "prefetch_factor"):
            if (getattr(self, name) or 0) < 0:
                raise ValueError(f"{name} should not be negative, got {getattr(self, name)}")
        if self.num_workers:
            if not self.prefetch_factor:
                raise ValueError("prefetch_factor should be positive, got 0")
        else:
            for name in ("timeout", "multiprocessing_context", "persistent_workers"):
                if getattr(self, name):
                    raise ValueError(f"{name} needs num_workers > 0")
            if self.prefetch_factor is not None:
                raise ValueError("prefetch_factor needs num_workers > 0")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _BUILT_INTO_SAMPLERS and self.__initialized:
            raise ValueError(f"{name} cannot be changed; make a new DataLoader")
        if name == "multiprocessing_context" and value is not None:
            value = _as_context(value)
        super().__setattr__(name, value)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        if not isinstance(self.dataset, IterableDataset):
            return len(self._index_sampler)
        size = len(self.dataset)  # type: ignore[arg-type]
        return count_batches(size, self.batch_size or 1, self.drop_last)

    def _get_iterator(self) -> _BaseDataLoaderIter:
        if needs_workers(self):
            return _MultiProcessingDataLoaderIter(self)
        return _SingleProcessDataLoaderIter(self)

    def __iter__(self) -> _BaseDataLoaderIter:
        if not (self.persistent_workers and self.num_workers):
            return self._get_iterator()
        if self._iterator is None or getattr(self._iterator, "_shutdown", False):
            self._iterator = self._get_iterator()
        else:
            self._iterator._reset(self)
        return self._iterator

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_iterator": None}  # a copy starts its own workers
