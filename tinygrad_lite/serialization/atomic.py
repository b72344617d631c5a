"""Replacing a file all at once, or not at all."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

FileName = str | os.PathLike[str]


@contextmanager
def replacing(path: FileName) -> Iterator[str]:
    """Yield the name of a draft, which takes the place of `path` if the block succeeds.

    Symbolic links are followed, and an existing file's permissions carry over.
    """
    path = os.fsdecode(path)
    old = os.stat(path) if os.path.exists(path) else None
    if old and not stat.S_ISREG(old.st_mode):
        yield path  # a pipe or a device has no contents to protect, and must stay what it is
        return
    if old and not os.access(path, os.W_OK):
        # A rename asks only the folder, and would defeat the file's own protection.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    target = os.path.realpath(path) if os.path.basename(path) else path
    folder, name = os.path.split(target)
    if not os.path.isdir(folder):
        raise RuntimeError(f"Parent directory {folder} does not exist, so {path} cannot be saved")

    draft = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.tmp")
    os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666))
    try:
        mode = stat.S_IMODE((old or os.stat(draft)).st_mode)
        yield draft
        # Without this, a power cut could leave the new name on contents that never arrived.
        with open(draft, "r+b") as written:
            os.fsync(written.fileno())
        if old and hasattr(os, "chown"):
            with suppress(OSError):  # only root may give a file away
                os.chown(draft, -1, old.st_gid)
                os.chown(draft, old.st_uid, -1)
        with suppress(PermissionError):  # some file systems have no permissions to set
            os.chmod(draft, mode)
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
