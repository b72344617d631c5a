"""How a loader turns keys into batches, in the calling process or in a worker."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tinygrad_lite.utils.data.collate import default_collate
from tinygrad_lite.utils.data.dataset import IterableDataset, as_rows, batch_reader_of, samples_of
from tinygrad_lite.utils.data.sampler import in_batches

Fetch = Callable[[Any], Any]


@dataclass(frozen=True)
class Reading:
    """All that a worker needs of a loader. The sampler stays behind, and need not pickle."""

    dataset: Any
    collate: Fetch
    batched: bool
    batch_size: int | None
    drop_last: bool

    @property
    def is_stream(self) -> bool:
        """Whether the dataset chooses its own order, so that keys mean nothing."""
        return isinstance(self.dataset, IterableDataset)

    def batch_reader(self) -> Fetch | None:
        """Return the dataset's function for whole batches, if it has one that applies."""
        applies = self.batched and self.collate is default_collate and not self.is_stream
        return batch_reader_of(self.dataset) if applies else None

    def start(self, read: Fetch | None) -> Fetch:
        """Return one epoch's function from a key to a batch. A stream ends by `StopIteration`."""
        dataset, collate = self.dataset, self.collate
        if self.is_stream:
            samples: Iterator[Any] = iter(dataset)
            if self.batch_size is not None:
                samples = in_batches(samples, self.batch_size, self.drop_last)
            return lambda _: collate(next(samples))
        if not self.batched:
            return lambda index: collate(dataset[index])

        def fetch(indices: Any) -> Any:
            if read is not None and (rows := as_rows(indices)) is not None:
                return read(rows)
            return collate(samples_of(dataset, indices))

        return fetch
