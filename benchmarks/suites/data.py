"""One epoch of a shuffled DataLoader over data in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

from benchmarks.case import Case, Work, label, on_both

SIZES = [((1797, 64), 32), ((10_000, 20), 32), ((60_000, 784), 64), ((100_000, 20), 1024)]
DATASETS: dict[str, Callable[[ModuleType, Any], Any]] = {
    "TensorDataset": lambda data, whole: whole,
    "random_split of a TensorDataset": lambda data, whole: data.random_split(whole, [0.8, 0.2])[0],
    "list of samples": lambda data, whole: [whole[row] for row in range(len(whole))],
}


def _epoch(kind: str, shape: tuple[int, int], batch_size: int, library: ModuleType) -> Work:
    data = library.utils.data
    library.manual_seed(0)
    whole = data.TensorDataset(library.rand(shape), library.randint(10, shape[:1]))
    loader = data.DataLoader(DATASETS[kind](data, whole), batch_size, shuffle=True)

    def work() -> Sequence[Any]:
        for batch in loader:  # noqa: B007 (the last one is compared)
            pass
        return batch

    return work


def cases() -> Iterator[Case]:
    """Yield each kind of dataset at each size."""
    for kind in DATASETS:
        for shape, batch_size in SIZES:
            name = f"{label(shape)}, batch {batch_size}"
            yield Case(f"Shuffled epoch, {kind}", name, on_both(_epoch, kind, shape, batch_size))
