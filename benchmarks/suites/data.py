"""One epoch of a shuffled DataLoader over data in memory, and over images in workers."""

from __future__ import annotations

import importlib
import io
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from PIL import Image

from tinygrad_lite.benchmark.case import Case, Work, label, on_both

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
    return _through(data.DataLoader(DATASETS[kind](data, whole), batch_size, shuffle=True))


class _Photos:
    """JPEGs that are decoded, cropped and flipped at random, and normalised."""

    def __init__(self, library: ModuleType, count: int, side: int) -> None:
        self.library, self.count, self.side = library.__name__, count, side  # a name pickles
        self.files = []
        for noise in np.random.default_rng(0).integers(256, size=(16, 24, 24, 3), dtype=np.uint8):
            Image.fromarray(noise).resize((side * 8 // 7,) * 2).save(file := io.BytesIO(), "JPEG")
            self.files.append(file.getvalue())

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[Any, int]:
        library, side = importlib.import_module(self.library), self.side
        image = Image.open(io.BytesIO(self.files[index % len(self.files)]))
        left, top = library.randint(image.width - side + 1, (2,)).tolist()
        image = image.crop((left, top, left + side, top + side))
        if library.rand(1) < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        pixels = library.from_numpy(np.array(image)).permute(2, 0, 1).contiguous()
        return pixels.float().div(255).sub_(0.45).div_(0.25), index % 10


def _photo_epoch(count: int, side: int, library: ModuleType) -> Work:
    library.manual_seed(0)
    photos = _Photos(library, count, side)
    return _through(library.utils.data.DataLoader(photos, 64, shuffle=True, num_workers=2))


def _through(loader: Any) -> Work:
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
    for count, side in [(4096, 32), (1024, 224)]:
        name = f"{label((count, 3, side, side))}, batch 64"
        yield Case("Shuffled epoch, JPEGs in 2 workers", name, on_both(_photo_epoch, count, side))
