"""PyTorch's format since 1.6: a zip archive of one pickle, and one record for each storage."""

from __future__ import annotations

import io
import os
import struct
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.serialization import limits
from tinygrad_lite.serialization.storages import PIECE, CheckpointError, Storage
from tinygrad_lite.serialization.unpickling import Unpickler

SIGNATURE = b"PK\x03\x04"
_ALIGNMENT = 64  # lets PyTorch map a storage straight into memory
_CHECKSUM_FOLLOWS = 1 << 3  # a flag: the checksum and sizes come after the record's data
_GREATEST_EXPANSION = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}


def write(file: IO[bytes], pickled: bytes, storages: list[Array]) -> None:
    """Write an archive, straight from the memory of the storages."""
    records: dict[str, Any] = {"data.pkl": pickled, "byteorder": b"little", "version": b"3\n"}
    records |= {f"data/{key}": storage.view("uint8") for key, storage in enumerate(storages)}
    infos = []
    for name, content in records.items():
        info, data = zipfile.ZipInfo(f"archive/{name}"), memoryview(content)
        info.header_offset, info.flag_bits, info.CRC = file.tell(), _CHECKSUM_FOLLOWS, 0
        info.external_attr = 0o600 << 16  # its permissions, if it is unzipped
        size = info.file_size = info.compress_size = len(data)
        large = size >= 1 << 30
        # The fixed header, the name, the padding's own header, and the 64-bit sizes.
        padding = -(info.header_offset + 30 + len(info.filename) + 4 + 20 * large) % _ALIGNMENT
        info.extra = struct.pack("<2sH", b"FB", padding) + bytes(padding)
        file.write(info.FileHeader(large))
        for start in range(0, size, PIECE):
            info.CRC = zlib.crc32(piece := data[start : start + PIECE], info.CRC)
            file.write(piece)
        file.write(
            struct.pack("<4sLQQ" if large else "<4sLLL", b"PK\x07\x08", info.CRC, size, size)
        )
        infos.append(info)
    # Only the directory is left to `ZipFile`, whose `open` costs more than a small record does.
    with zipfile.ZipFile(file, "w") as archive:
        archive.filelist += infos


def read(file: IO[bytes], unpickler: Callable[..., Unpickler]) -> Any:
    """Return the object in the archive that runs from here to the end of the file."""
    start, end = file.tell(), file.seek(0, os.SEEK_END)
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise CheckpointError("it is cut short or damaged: its zip directory is missing") from None
    with archive:
        records = _records(archive, start, end)

        def content(name: str) -> bytes:
            if records[name].file_size > limits.PICKLE.most(end - start):
                raise limits.PICKLE.refusal()
            # Given no size, zipfile inflates up to 1 GiB, whatever size the record claims.
            with archive.open(records[name]) as record:
                return record.read(records[name].file_size)

        order = content("byteorder") if "byteorder" in records else b"little"
        if order not in (b"little", b"big"):
            raise CheckpointError(f"its byte order is {order[:20]!r}, and not little or big")

        def fetch(storage: Storage) -> None:
            # Taken out, so that no record can be made to fill memory twice.
            info = records.pop(f"data/{storage.key}", None)
            if info is None or info.file_size != storage.nbytes:
                raise CheckpointError(
                    f"storage {storage.key!r} needs {storage.nbytes} bytes, "
                    f"and the file has {info.file_size if info else 'none'} for it"
                )
            storage.allocate(memory.empty)
            with archive.open(info) as record:
                storage.read(record, "<" if order == b"little" else ">")

        return unpickler(io.BytesIO(content("data.pkl")), fetch, end - start).load()


def _records(archive: zipfile.ZipFile, start: int, end: int) -> dict[str, zipfile.ZipInfo]:
    """Return the records by name, once their sizes are known to be backed by the file."""
    infos = archive.infolist()
    pickles = [name for name in archive.namelist() if name.partition("/")[2] == "data.pkl"]
    if len(pickles) != 1:
        raise CheckpointError("it is a zip archive but not a checkpoint, which has one data.pkl")
    if min(info.header_offset for info in infos) != start:
        raise CheckpointError("it is damaged, or has several archives one after another")
    if sum(info.compress_size for info in infos) > end - start or any(
        info.file_size > info.compress_size * _GREATEST_EXPANSION.get(info.compress_type, 0)
        for info in infos
    ):
        raise CheckpointError("its zip directory claims more bytes than the file can hold")
    if sum(info.file_size for info in infos) > limits.RECORDS.most(end - start):
        raise limits.RECORDS.refusal()
    folder = pickles[0].removesuffix("data.pkl")
    records = {i.filename.removeprefix(folder): i for i in infos if i.filename.startswith(folder)}
    if "constants.pkl" in records:
        raise CheckpointError("it is a TorchScript archive, which is not supported")
    for info in infos:
        if info.CRC == 0:  # PyTorch can be told to write no checksums; this turns the check off
            del info.CRC
    return records
