import errno
import io
import os
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import tinygrad_lite as tl
from tests.serialization.samples import both_formats, loaded, saved
from tests.support import ROOT
from tinygrad_lite.serialization import atomic, zip_format


@pytest.fixture
def path(tmp_path):
    tl.save("old", tmp_path / "model.pt")
    return tmp_path / "model.pt"


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
def test_a_failure_leaves_the_old_file_and_no_litter(path, monkeypatch, error):
    def fail(file, *_):
        file.write(b"half")
        raise error

    monkeypatch.setattr(zip_format, "write", fail)
    with pytest.raises(type(error)):
        tl.save("new", path)
    assert (tl.load(path), list(path.parent.iterdir())) == ("old", [path])


def test_a_kill_leaves_the_old_file(path):
    code = f"""if True:
        import os, tinygrad_lite as tl
        def die(file, *_):
            file.write(b"half"), file.flush(), os.kill(os.getpid(), 9)
        tl.serialization.zip_format.write = die
        tl.save("new", {str(path)!r})
    """
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == -signal.SIGKILL
    assert tl.load(path) == "old"


def test_permissions_and_links_are_kept(path):
    path.chmod(0o640)
    link = path.with_name("latest.pt")
    link.symlink_to(path.name)
    tl.save("new", link)
    assert (link.is_symlink(), tl.load(path), stat.S_IMODE(path.stat().st_mode)) == (
        True, "new", 0o640,
    )  # fmt: skip


def test_a_new_file_is_like_any_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tl.save(1, "n" * 255)
    (tmp_path / "plain").touch()
    assert os.stat("n" * 255).st_mode == os.stat("plain").st_mode


def test_a_read_only_file_is_not_replaced(path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # as root, a chmod would not stop us
    with pytest.raises(PermissionError):
        tl.save("new", path)
    assert tl.load(path) == "old"


def test_a_pipe_is_written_into(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        tl.save("through", tmp_path / "pipe")
        assert loaded(reader.read()) == "through"


def test_paths_that_cannot_be_files(tmp_path):
    for missing in (tmp_path / "missing" / "model.pt", f"{tmp_path}/missing/"):
        with pytest.raises(RuntimeError, match="missing does not exist"):
            tl.save(1, missing)
    with pytest.raises(IsADirectoryError):
        tl.save(1, tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.fixture(params=["mount point", "read-only folder"])
def pinned(request, path, monkeypatch):
    """A file that cannot be renamed over."""

    def refuse(*_):
        raise OSError(errno.EBUSY, "busy")

    monkeypatch.setattr(os, "replace", refuse)
    if request.param == "read-only folder":
        monkeypatch.setattr(os, "access", lambda name, _: not os.path.isdir(name))
    return path


def test_a_pinned_file_is_written_in_place(pinned):
    for value in ("long" * 1000, "short"):
        tl.save(value, pinned)
        assert (pinned.read_bytes(), list(pinned.parent.iterdir())) == (saved(value), [pinned])


def test_a_full_disk_leaves_a_pinned_file_whole(pinned, monkeypatch):
    def fill(source, file):
        file.write(source.read(9))
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(atomic.shutil, "copyfileobj", fill)
    with pytest.raises(OSError, match="full"):
        tl.save("long" * 1000, pinned)
    assert pinned.read_bytes() == saved("old")


class Sipping(io.RawIOBase):
    def __init__(self, room, when_full=0):
        self.taken, self.room, self.when_full = b"", room, when_full

    def write(self, data):
        part = bytes(data)[: min(7, self.room - len(self.taken))]
        self.taken += part
        return len(part) or self.when_full


@both_formats
@pytest.mark.parametrize("when_full", [0, None])
def test_short_writes_are_finished_or_raise(zipped, when_full):
    whole = saved(tl.ones(9), zipped=zipped)
    tl.save(tl.ones(9), file := Sipping(len(whole)), _use_new_zipfile_serialization=zipped)
    assert file.taken == whole
    for room in (0, len(whole) // 2, len(whole) - 1):
        with pytest.raises(OSError, match="took none"):
            tl.save(tl.ones(9), Sipping(room, when_full), _use_new_zipfile_serialization=zipped)


def test_a_temporary_file_can_be_read_through_its_handle(tmp_path):
    with tempfile.NamedTemporaryFile(dir=tmp_path) as file:
        tl.save("new", file.name)
        assert tl.load(file) == "new"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_file_with_no_name_is_written_through_its_descriptor(tmp_path):
    with tempfile.TemporaryFile(dir=tmp_path) as file:
        for value in ("old", "new"):
            tl.save(value, f"/proc/self/fd/{file.fileno()}")
        assert (tl.load(file), list(tmp_path.iterdir())) == ("new", [])


def test_a_failure_leaves_an_empty_file_empty(path):
    def write_half():
        with atomic.replacing(path) as draft:
            Path(draft).write_bytes(b"half")
            raise KeyboardInterrupt

    path.write_bytes(b"")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert path.read_bytes() == b""
