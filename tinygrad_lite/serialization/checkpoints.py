"""`save` and `load`."""

from __future__ import annotations

import errno
import io
import os
import pickle
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import IO, Any

from tinygrad_lite.core.devices import device, require_cpu
from tinygrad_lite.serialization import legacy_format, pickling, zip_format
from tinygrad_lite.serialization.atomic import FileName, replacing
from tinygrad_lite.serialization.storages import CheckpointError
from tinygrad_lite.serialization.unpickling import MapLocation, Unpickler


class _Stream:
    """Writes all that it is given, or raises. It cannot seek, so any writable file will do."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._written = file, 0

    def write(self, data: Any) -> int:
        left = data
        while len(left):  # an unbuffered file may take a part, and says why only when asked again
            count: int | None = self._file.write(left)
            if count == len(left) or (count is None and not isinstance(self._file, io.RawIOBase)):
                break  # it took all, or is a writer that does not count
            if not count:
                raise OSError(f"the file took none of the {len(left)} bytes that were left")
            left = memoryview(left)[count:]
        self._written += len(data)
        return len(data)

    def tell(self) -> int:
        return self._written

    def flush(self) -> None:
        self._file.flush()


def save(
    obj: Any,
    f: FileName | IO[bytes],
    pickle_module: ModuleType = pickle,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Write tensors and plain values, nested in any way, to a path or an open binary file.

    PyTorch can load the result. A path is replaced atomically, so a failure or a kill leaves
    the old file whole. Anything that `load` would refuse, such as a lambda, raises
    `TypeError` before a byte is written. `pickle_protocol` is only a hint: every file uses 2.

    >>> torch.save({"step": 3, "weight": torch.ones(2)}, "checkpoint.pt")
    >>> torch.load("checkpoint.pt")
    {'step': 3, 'weight': tensor([1., 1.])}
    """
    _require_pickle(pickle_module)
    write: Callable[..., None] = (
        zip_format.write if _use_new_zipfile_serialization else legacy_format.write
    )
    pickled, storages = pickling.dumps(obj, legacy=not _use_new_zipfile_serialization)
    if isinstance(f, str | os.PathLike):
        with replacing(f) as draft, open(draft, "wb") as file:
            write(_Stream(file), pickled, storages)
    else:
        write(_Stream(_binary(f, "write")), pickled, storages)


def load(
    f: FileName | IO[bytes],
    map_location: MapLocation = None,
    pickle_module: ModuleType | None = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read what `save` or PyTorch wrote, from a path or an open binary file.

    No code from the file runs, whatever `weights_only` says: it can name only what is on the
    allow-list. `weights_only=False` adds the modules, dataclasses and enums that are already
    imported, which are not called. Tensors arrive on the CPU, unless `map_location` is "meta".
    `mmap` is only a hint. `pickle_load_args` are the `encoding` and `errors` for strings from
    Python 2.

    A file that is cut, damaged, foreign, not allowed, or past the limits on nesting and
    expansion in `limits` raises `CheckpointError`.

    >>> torch.save(nn.Linear(2, 1).state_dict(), "model.pt")
    >>> nn.Linear(2, 1).load_state_dict(torch.load("model.pt"))
    <All keys matched successfully>
    """
    _require_pickle(pickle_module)
    if unknown := set(pickle_load_args) - {"encoding", "errors"}:
        raise TypeError(f"load() got an unexpected keyword argument {min(unknown)!r}")
    if isinstance(map_location, str | device):
        map_location = str(map_location)
        if map_location != "meta":
            require_cpu(map_location)
    elif not (map_location is None or isinstance(map_location, dict) or callable(map_location)):
        raise TypeError(f"map_location must be a device, dict or function, got {map_location!r}")
    unpickler = partial(
        Unpickler,
        map_location=map_location,
        weights_only=weights_only is not False,
        **pickle_load_args,
    )
    if isinstance(f, str | os.PathLike):
        with open(f, "rb") as file:
            return _read(file, unpickler)
    return _read(_binary(f, "seek"), unpickler)


def _read(file: IO[bytes], unpickler: partial[Unpickler]) -> Any:
    start = file.tell()
    head = file.read(64)
    file.seek(start)
    try:
        if head.startswith(zip_format.SIGNATURE):
            return zip_format.read(file, unpickler)
        if head.startswith(pickle.PROTO) and legacy_format.SIGNATURE in head:
            return legacy_format.read(file, unpickler)
        raise CheckpointError(_describe(head))
    except Exception as error:
        # Damage can surface as nearly any exception, including a seek to an impossible position.
        # Trouble with the machine is not the file's fault, and keeps its own type.
        failed_device = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
        if failed_device or isinstance(error, MemoryError):
            raise
        explained = isinstance(error, RuntimeError)
        reason = str(error) if explained else f"it is cut short or damaged ({error!r})"
        message = f"cannot load {getattr(file, 'name', None) or 'the checkpoint'}: {reason}"
        raise CheckpointError(message) from (None if explained else error)


def _describe(head: bytes) -> str:
    """Say what a file is, given that it is not a checkpoint."""
    if not head:
        return "it is empty"
    if head[8:10] == b'{"':
        return "it is a safetensors file; use serialization.safetensors.load_file"
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; fetch the real file with `git lfs pull`"
    return f"it is not a PyTorch checkpoint, or is cut short: it starts with {head[:16]!r}"


def _binary(file: IO[bytes], method: str) -> IO[bytes]:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(
            f"expected a path, or a binary file that can {method}, got {type(file).__name__}"
        )
    return file


def _require_pickle(module: ModuleType | None) -> None:
    if module not in (None, pickle):
        raise ValueError(f"pickle_module must be pickle, got {module!r}: others can run code")
