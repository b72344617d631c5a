"""Messages between a loader and a worker.

Large arrays go from their own memory into a socket, and from there into the memory that the
batch keeps. So there is no file or shared segment to leak, and a kept batch holds no descriptor.
"""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import socket
import struct
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor

Parts = list[Any]  # a pickle, and then the buffers that it refers to
_HEADER = struct.Struct("qq")  # the message's number, and how many parts it has
_LARGE_BYTES = 1 << 16
_channels: weakref.WeakSet[Channel] = weakref.WeakSet()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if getattr(type(value), "__reduce_ex__", None) is not Tensor.__reduce_ex__:
            return NotImplemented
        if not value.is_leaf:
            raise RuntimeError(
                "a tensor's history cannot leave a DataLoader worker; detach() the tensor, "
                "or use num_workers=0"
            )
        rebuild, (kind, whole, layout, *others), state = value.__reduce_ex__(5)
        array = value._array
        if whole.nbytes > array.nbytes or not whole.flags.writeable:
            whole, layout = array.copy(), None  # or one row would bring the whole dataset along
        return rebuild, (kind, whole, layout, *others), state


def pack(value: Any) -> Parts:
    """Pickle a value, without copying its large arrays."""
    file, buffers = io.BytesIO(), []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LARGE_BYTES:
            return True
        buffers.append(buffer.raw())
        return False

    _Pickler(file, 5, buffer_callback=is_small).dump(value)
    return [file.getvalue(), *buffers]


def unpack(parts: Parts) -> Any:
    """Undo `pack`."""
    return pickle.loads(parts[0], buffers=parts[1:])


class Channel:
    """One end of a socket. A thread empties it, so the other end never waits long to send."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(True)  # whatever `socket.setdefaulttimeout` says
        end.set_inheritable(False)
        self._end = end
        self._listener: threading.Thread | None = None
        _channels.add(self)

    def send(self, number: int, parts: Parts) -> None:
        """Send a numbered message, or raise `OSError` if the other end has gone."""
        sizes = np.array([len(part) for part in parts], np.int64).tobytes()
        self._end.sendall(_HEADER.pack(number, len(parts)) + sizes + parts[0])
        for part in parts[1:]:
            self._end.sendall(part)

    def _read(self, size: int) -> Any:
        buffer = np.empty(size, np.uint8)
        rest = buffer.data
        while rest:
            # Waiting for all of it takes the GIL once, and not once for each piece.
            count = self._end.recv_into(rest, min(len(rest), 1 << 30), socket.MSG_WAITALL)
            if not count:
                raise EOFError
            rest = rest[count:]
        return buffer

    def listen(self, deliver: Callable[[int, Parts], None], ended: Callable[[], None]) -> None:
        """From a new thread, deliver each message, and then say that there will be no more."""

        def run() -> None:
            try:
                with contextlib.suppress(EOFError, OSError):
                    while True:
                        number, count = _HEADER.unpack(self._read(_HEADER.size))
                        sizes = self._read(8 * count).view(np.int64).tolist()
                        deliver(number, [self._read(size) for size in sizes])
            finally:
                ended()

        self._listener = threading.Thread(target=run, name="DataLoader channel", daemon=True)
        self._listener.start()

    def close(self) -> None:
        """Hang up, which the other end hears."""
        with contextlib.suppress(OSError):  # it hung up first
            self._end.shutdown(socket.SHUT_RDWR)
        if self._listener and self._listener is not threading.current_thread():
            self._listener.join()
        self._end.close()


def _disown_channels() -> None:
    # A process's death is heard as the closing of its end, so no child may hold a copy open.
    for channel in _channels:
        channel._end.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_channels)
