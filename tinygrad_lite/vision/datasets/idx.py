"""Reading IDX files of bytes: a magic number, big-endian sizes, and then the elements."""

from __future__ import annotations

import gzip
import io
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from tinygrad_lite.kernels.runtime.memory import Array

_UNSIGNED_BYTE = 0x08


def read_idx(path: Path, item_shape: tuple[int, ...]) -> Array:
    """Return the items in a file, which is gzipped if its name ends in `.gz`."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return _read(file, item_shape)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise RuntimeError(
            f"{path} is damaged, or is not this dataset's file: {error}. "
            "Delete it, and pass download=True"
        ) from None


def _read(file: io.BufferedIOBase, item_shape: tuple[int, ...]) -> Array:
    ndim = 1 + len(item_shape)
    magic, layout = bytes([0, 0, _UNSIGNED_BYTE, ndim]), struct.Struct(f">4s{ndim}I")
    header = file.read(layout.size)
    if len(header) < layout.size:
        raise ValueError(f"its header should have {layout.size} bytes, and has {len(header)}")
    found, *shape = layout.unpack(header)
    if found != magic:
        raise ValueError(f"it should start with the bytes {magic.hex()}, and has {found.hex()}")
    if tuple(shape[1:]) != item_shape:
        raise ValueError(f"its items should have shape {item_shape}, and have {tuple(shape[1:])}")
    # The header is not trusted with an allocation. A gzipped file is measured by streaming it.
    promised, present = math.prod(shape), file.seek(0, io.SEEK_END) - layout.size
    if promised != present:
        raise ValueError(f"its header promises {promised} bytes of data, and it holds {present}")
    file.seek(layout.size)
    items = np.empty(shape, np.uint8)
    file.readinto(items.reshape(-1).data)
    return items
