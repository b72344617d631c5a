"""PyTorch's format before 1.6: five pickles in a row, then each storage after its length."""

from __future__ import annotations

import os
import pickle
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.serialization.pickling import PROTOCOL
from tinygrad_lite.serialization.storages import CheckpointError, Storage, shown
from tinygrad_lite.serialization.unpickling import Unpickler

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_VERSION = 1001
# Comes within the first few bytes: how many depends on the pickle protocol.
SIGNATURE = _MAGIC_NUMBER.to_bytes(10, "little")


class _Bounded:
    """A file whose reads never ask for more than it has, since asking allocates."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size = file, size

    def readline(self) -> bytes:
        line = self._file.readline()
        if not line.endswith(b"\n"):
            raise EOFError
        return line

    def read(self, count: int) -> bytes:
        data = self._file.read(min(count, self._size))
        if len(data) < count:
            raise EOFError
        return data


def write(file: IO[bytes], pickled: bytes, storages: list[Array]) -> None:
    """Write the pickles and the storages."""
    sizes = {"short": 2, "int": 4, "long": 4}
    system = {"protocol_version": _VERSION, "little_endian": True, "type_sizes": sizes}
    for header in (_MAGIC_NUMBER, _VERSION, system):
        file.write(pickle.dumps(header, PROTOCOL))
    file.write(pickled)
    file.write(pickle.dumps([str(key) for key in range(len(storages))], PROTOCOL))
    for storage in storages:
        file.write(storage.size.to_bytes(8, "little"))
        file.write(storage.view("uint8").data)
    file.flush()


def read(file: IO[bytes], unpickler: Callable[..., Unpickler]) -> Any:
    """Return the next object in the file, and leave the file just after it."""
    start = file.tell()
    unclaimed = size = file.seek(0, os.SEEK_END) - start
    file.seek(start)

    def reserve(storage: Storage) -> None:
        nonlocal unclaimed
        unclaimed -= storage.nbytes
        if unclaimed < 0:
            raise CheckpointError(f"it is cut short: its storages need more than its {size} bytes")
        storage.allocate(np.zeros)

    reader = _Bounded(file, size)
    magic, version, _ = (unpickler(reader, reserve, 0).load() for _ in range(3))
    if (type(magic), type(version)) != (int, int) or (magic, version) != (_MAGIC_NUMBER, _VERSION):
        raise CheckpointError(f"its format has version {shown(version)}, and not {_VERSION}")
    main = unpickler(reader, reserve, size)
    result, keys = main.load(), unpickler(reader, reserve, 0).load()
    listed = type(keys) is list and all(type(key) is str for key in keys)
    if not listed or len(keys) != len(main.storages) or set(keys) != main.storages.keys():
        raise CheckpointError("the storages that it lists are not those that its tensors use")
    for key in keys:
        storage, count = main.storages[key], int.from_bytes(reader.read(8), "little")
        if count != storage.count:
            raise CheckpointError(f"storage {key!r} needs {storage.count} elements and has {count}")
        storage.read(file, "<")
    return result
