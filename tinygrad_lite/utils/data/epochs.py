"""A loader's iterators. Lightning and others look for them under PyTorch's private names."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

from tinygrad_lite.utils.data.collate import default_collate
from tinygrad_lite.utils.data.dataset import only_gathers
from tinygrad_lite.utils.data.reading import Reading
from tinygrad_lite.utils.data.sampler import count_batches, draw_seed, shuffled_rows
from tinygrad_lite.utils.data.worker import NEW_EPOCH

if TYPE_CHECKING:
    from tinygrad_lite.utils.data.dataloader import DataLoader


def needs_workers(loader: DataLoader[Any]) -> bool:
    """Say whether workers were asked for, and would run any code of the user's."""
    return bool(loader.num_workers) and not (
        loader.worker_init_fn is None
        and loader.collate_fn is default_collate
        and loader.batch_sampler is not None
        and only_gathers(loader.dataset)
    )


class _BaseDataLoaderIter:
    """Passes over a loader. Unlike a generator it has a length, and outlives a bad sample.

    It keeps no reference to the loader, as a cycle would keep abandoned workers alive.
    """

    def __init__(self, loader: DataLoader[Any]) -> None:
        self._dataset, self._index_sampler = loader.dataset, loader._index_sampler
        batched = loader.batch_sampler is not None
        self._reading = Reading(
            loader.dataset, loader.collate_fn, batched, loader.batch_size, loader.drop_last
        )
        self._ahead = loader.num_workers * (loader.prefetch_factor or 2)
        # PyTorch starts the sampler and draws a seed even with no workers, and with some starts
        # the sampler again. A sampler that draws when it is started shows the difference.
        self._keys: Iterator[Any] = iter(self._index_sampler)
        self._base_seed = draw_seed(loader.generator)

    def _reset(self, loader: DataLoader[Any]) -> None:
        """Begin an epoch."""
        raise NotImplementedError

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        reading = self._reading
        if reading.is_stream:
            return count_batches(len(reading.dataset), reading.batch_size or 1, reading.drop_last)
        return len(self._index_sampler)


def _drawn_early(keys: Iterator[Any], count: int) -> Iterator[Any]:
    """Run the sampler `count` batches ahead, as workers would, so it draws at the same moments."""
    waiting = collections.deque(itertools.islice(keys, count))

    def release() -> Iterator[Any]:
        while waiting:
            waiting.extend(itertools.islice(keys, 1))
            yield waiting.popleft()

    return release()


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    """Reads each batch when it is asked for."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        super().__init__(loader)
        self._begin(iter(self._index_sampler) if self._ahead else self._keys)

    def _reset(self, loader: DataLoader[Any]) -> None:
        self._begin(iter(self._index_sampler))

    def _begin(self, keys: Iterator[Any]) -> None:
        read = self._reading.batch_reader()
        if read is not None and (rows := shuffled_rows(self._index_sampler)) is not None:
            self._fetch, keys = read, rows
        else:
            self._fetch = self._reading.start(read)
        self._keys = _drawn_early(keys, self._ahead) if self._ahead else keys

    def __next__(self) -> Any:
        return self._fetch(next(self._keys))


def _raise(make: Callable[[], Exception], note: str) -> None:
    error = make()
    error.add_note(note)
    try:
        raise error
    finally:
        del error  # its traceback holds this frame, and the cycle would hold the workers


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    """Deals keys to workers in turn, and hands out one more for each batch that is taken."""

    def __init__(self, loader: DataLoader[Any]) -> None:
        from tinygrad_lite.utils.data.pool import Pool  # `multiprocessing` is slow to import

        super().__init__(loader)
        self._num_workers, self._timeout = loader.num_workers, loader.timeout
        self._in_order, self._persistent = loader.in_order, loader.persistent_workers
        self._numbers = itertools.count()  # never reused, so an earlier epoch's replies are known
        options = loader.worker_init_fn, loader.multiprocessing_context
        self._pool = Pool(self._reading, self._num_workers, self._base_seed, *options)
        self._reset(loader)

    def _reset(self, loader: DataLoader[Any]) -> None:
        self._keys = iter(self._index_sampler)
        self._turns = collections.deque(range(self._num_workers))  # those with more to give
        self._owed: dict[int, int] = {}  # each task's worker, oldest first
        self._arrived: dict[int, Any] = {}
        for worker in self._turns:
            self._pool.send(worker, NEW_EPOCH, None)
        for _ in range(self._ahead):
            self._deal()

    def _deal(self) -> None:
        keys: Iterable[Any] = itertools.islice(self._keys, 1) if self._turns else ()
        for key in keys:
            if self._in_order:
                worker = self._turns[0]
                self._turns.rotate(-1)
            else:
                worker = min(self._turns, key=list(self._owed.values()).count)
            number = next(self._numbers)
            self._pool.send(worker, number, key)
            self._owed[number] = worker

    def _await_reply(self) -> int:
        while True:
            ready = next(iter(self._owed if self._in_order else self._arrived), None)
            if ready is not None and ready in self._arrived:
                return ready
            number, parts = self._pool.receive(self._timeout)
            if number in self._owed:
                self._arrived[number] = parts

    def __next__(self) -> Any:
        from tinygrad_lite.utils.data.channel import unpack

        while self._owed:
            if self._shutdown:
                raise RuntimeError("this DataLoader's workers have ended; iterate over it afresh")
            number = self._await_reply()
            worker = self._owed.pop(number)
            kind = None
            try:
                kind, value = unpack(self._arrived.pop(number))
            finally:
                if kind == "end" and worker in self._turns:
                    self._turns.remove(worker)
                self._deal()
            if kind == "batch":
                return value
            if kind == "error":
                _raise(*value)
        if not self._persistent:
            self._shutdown_workers()
        raise StopIteration

    @property
    def _shutdown(self) -> bool:
        return not self._pool.close.alive

    def _shutdown_workers(self) -> None:
        self._pool.close()
