"""Sharing a dataset out among ranks."""

from __future__ import annotations

from collections.abc import Iterator, Sized

import numpy as np

from tinygrad_lite import distributed
from tinygrad_lite.ops.generator import Generator
from tinygrad_lite.ops.random import randperm
from tinygrad_lite.utils.data.sampler import Sampler

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """One rank's share of the indices. Call `set_epoch` before each epoch for a new shuffle.

    All shares are equally long: the first indices are repeated, or with `drop_last` the last are
    left out. By default the process group gives `num_replicas` and `rank`.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self.num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
        self.rank = distributed.get_rank() if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(f"rank must be from 0 to {self.num_replicas - 1}, got {self.rank}")
        self.dataset, self.shuffle, self.seed, self.drop_last = dataset, shuffle, seed, drop_last
        whole, rest = divmod(len(dataset), self.num_replicas)
        self.epoch, self.num_samples = 0, whole + (rest > 0 and not drop_last)
        self.total_size = self.num_samples * self.num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle, which is the same on every rank."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        order = np.arange(len(self.dataset))
        if self.shuffle:
            generator = Generator().manual_seed(self.seed + self.epoch)
            order = randperm(len(order), generator=generator).numpy()
        padded: list[int] = np.resize(order, self.total_size).tolist()
        return iter(padded[self.rank :: self.num_replicas])

    def __len__(self) -> int:
        return self.num_samples
