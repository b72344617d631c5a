"""MNIST and Fashion-MNIST, in the folders that torchvision uses."""

from __future__ import annotations

import os
import textwrap
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from tinygrad_lite._extras import from_extra
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import from_numpy
from tinygrad_lite.utils.data import Dataset, default_collate
from tinygrad_lite.utils.data.dataset import BatchReader
from tinygrad_lite.vision.datasets.download import fetch
from tinygrad_lite.vision.datasets.idx import read_idx
from tinygrad_lite.vision.transforms import grey_levels

__all__ = ["MNIST", "FashionMNIST"]

Transform = Callable[[Any], Any]
_IMAGE_SHAPE = (28, 28)
_ARCHIVES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)


def _with_names(*checksums: str) -> list[tuple[str, str]]:
    return list(zip(_ARCHIVES, checksums, strict=True))


def _old_name_of(name: str) -> property:
    def read(self: MNIST) -> Any:
        warnings.warn(f"this attribute is now called {name}", stacklevel=2)
        return getattr(self, name)

    return property(read, doc=f"An older name for `{name}`.")


class MNIST(Dataset[tuple[Any, Any]]):
    """Handwritten digits of 28×28 pixels: 60,000 for training and 10,000 for testing.

    A sample is a grey PIL image and an int, passed through `transform` and `target_transform`.
    `data` holds all the pixels as uint8, and `targets` the labels as int64. The files lie in
    `root/MNIST/raw`, gzipped or not, and `download=True` fetches those that are missing.

    Yann LeCun and Corinna Cortes derived the data from NIST's: http://yann.lecun.com/exdb/mnist/
    """

    mirrors: ClassVar[list[str]] = [
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    ]
    resources: ClassVar[list[tuple[str, str]]] = _with_names(
        "sha256:440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "sha256:3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "sha256:8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "sha256:f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    )
    classes: ClassVar[list[str]] = [
        "0 - zero", "1 - one", "2 - two", "3 - three", "4 - four", "5 - five", "6 - six",
        "7 - seven", "8 - eight", "9 - nine",
    ]  # fmt: skip

    train_data = test_data = _old_name_of("data")
    train_labels = test_labels = _old_name_of("targets")

    def __init__(
        self,
        root: str | os.PathLike[str],
        train: bool = True,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
    ) -> None:
        self.root, self.train = os.path.expanduser(root), train
        self.transform, self.target_transform = transform, target_transform
        if download:
            self.download()
        self.data, self.targets = self._load()

    @property
    def raw_folder(self) -> str:
        """The folder that holds the files."""
        return os.path.join(self.root, type(self).__name__, "raw")

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The label of each class, by name."""
        return {name: label for label, name in enumerate(self.classes)}

    def download(self) -> None:
        """Fetch the files of both splits, except those that are there."""
        for name, checksum in self.resources:
            archive = Path(self.raw_folder, name)
            if not archive.with_suffix("").exists():
                fetch(archive, checksum, self.mirrors)

    def _find(self, name: str) -> Path:
        archive = Path(self.raw_folder, name)
        for path in (archive.with_suffix(""), archive):
            if path.exists():
                return path
        raise RuntimeError(
            f"Dataset not found: {self.raw_folder} has neither {archive.stem} nor {name}. "
            "Pass download=True to download it"
        )

    def _load(self) -> tuple[Tensor, Tensor]:
        image_file, label_file = map(self._find, _ARCHIVES[:2] if self.train else _ARCHIVES[2:])
        images, labels = read_idx(image_file, _IMAGE_SHAPE), read_idx(label_file, ())
        if len(images) != len(labels):
            raise RuntimeError(
                f"{image_file} holds {len(images)} images, but {label_file} {len(labels)} labels"
            )
        if labels.max(initial=0) >= len(self.classes):
            raise RuntimeError(
                f"{label_file} holds the label {labels.max()}, "
                f"but {type(self).__name__} has {len(self.classes)} classes"
            )
        return from_numpy(images), from_numpy(labels.astype(np.int64))

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        pixels, label = np.asarray(self.data[index]), int(self.targets[index])
        image = from_extra("vision", "PIL.Image").fromarray(pixels)
        return (
            image if self.transform is None else self.transform(image),
            label if self.target_transform is None else self.target_transform(label),
        )

    def __batch_reader__(self) -> BatchReader | None:
        """Return a function that reads whole batches, if `transform` maps pixel by pixel."""
        pixels, levels = np.asarray(self.data), grey_levels(self.transform)
        if levels is None or pixels.dtype != np.uint8 or pixels.ndim != 3:
            return None
        labels, target_transform = np.asarray(self.targets), self.target_transform

        def read(rows: Array) -> list[Any]:
            images = from_numpy(levels.take(pixels[rows, None]))
            targets = labels[rows].astype(np.int64)
            if target_transform is None:
                return [images, from_numpy(targets)]
            return [images, default_collate([target_transform(y) for y in targets.tolist()])]

        return read

    def __repr__(self) -> str:
        lines = [
            f"Number of datapoints: {len(self)}",
            f"Root location: {self.root}",
            f"Split: {'Train' if self.train else 'Test'}",
        ]
        transforms = {"Transform": self.transform, "Target transform": self.target_transform}
        lines += [f"{title}: {each!r}" for title, each in transforms.items() if each is not None]
        return f"Dataset {type(self).__name__}\n" + textwrap.indent("\n".join(lines), "    ")


class FashionMNIST(MNIST):
    """Pictures of clothes, in the sizes and the format of `MNIST`, in `root/FashionMNIST/raw`.

    The data is Zalando Research's (Xiao, Rasul and Vollgraf, 2017):
    https://github.com/zalandoresearch/fashion-mnist
    """

    mirrors: ClassVar[list[str]] = [
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    ]
    resources: ClassVar[list[tuple[str, str]]] = _with_names(
        "sha256:3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "sha256:a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "sha256:346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "sha256:67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    )
    classes: ClassVar[list[str]] = [
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
        "Ankle boot",
    ]  # fmt: skip
