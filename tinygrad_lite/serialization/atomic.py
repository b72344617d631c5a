"""Replacing a file all at once, or not at all."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

FileName = str | os.PathLike[str]


@contextmanager
def replacing(path: FileName) -> Iterator[str]:
    """Yield the name of a draft, which takes the place of `path` if the block succeeds.

    Symbolic links are followed, and an existing file's permissions carry over. A file that
    cannot be renamed over, such as a mount point, gets a copy of the finished draft.
    """
    path = os.fsdecode(path)
    old = os.stat(path) if os.path.exists(path) else None
    target = os.path.realpath(path) if os.path.basename(path) else path
    if old and not stat.S_ISREG(old.st_mode):  # a pipe or a device must stay what it is
        yield path
        return
    if old and not os.access(path, os.W_OK):
        # A rename asks only the folder, and would defeat the file's own protection.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    folder, name = os.path.split(target)
    if not old and not os.path.isdir(folder):
        raise RuntimeError(f"Parent directory {folder} does not exist, so {path} cannot be saved")

    # An empty or nameless file, as `tempfile` makes, is read through an open descriptor, which a
    # rename would leave without the contents.
    if old and not (old.st_size and os.path.exists(target) and os.access(folder, os.W_OK)):
        with tempfile.TemporaryDirectory() as elsewhere:
            yield (draft := os.path.join(elsewhere, name))
            _overwrite(path, draft)
        return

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
        try:
            os.replace(draft, target)
        except OSError as error:
            if not old or error.errno not in (errno.EBUSY, errno.EXDEV, errno.EPERM):
                raise
            _overwrite(target, draft)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _overwrite(target: str, draft: str) -> None:
    """Copy in place. The file grows first, so that a full disk leaves the old contents whole."""
    size = os.path.getsize(target)
    with open(draft, "rb") as source:
        try:
            with open(target, "ab") as file:
                source.seek(size)
                shutil.copyfileobj(source, file)
        except BaseException:
            os.truncate(target, size)
            raise
        with open(target, "r+b") as file:
            source.seek(0)
            shutil.copyfileobj(source, file)
            file.truncate()
            os.fsync(file.fileno())
