import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

import tinygrad_lite as tl
from tests.serialization.samples import loaded
from tests.support import ROOT
from tinygrad_lite.serialization import zip_format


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
