import hashlib

import pytest

import tinygrad_lite as tl
from tinygrad_lite.compat import hub


def test_weights_are_downloaded_once(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    tl.save({"w": tl.ones(2)}, source := tmp_path / "draft")
    digest = hashlib.sha256(source.read_bytes()).hexdigest()
    source = source.rename(tmp_path / f"net-{digest[:8]}.pth")
    for _ in range(2):
        assert hub.load_state_dict_from_url(source.as_uri(), check_hash=True)["w"].tolist() == [
            1,
            1,
        ]
        source.unlink(missing_ok=True)
    assert (tmp_path / "home/hub/checkpoints" / source.name).exists()


def test_a_download_with_the_wrong_hash_leaves_nothing(tmp_path):
    (source := tmp_path / "net-0000.pth").write_text("other")
    with pytest.raises(RuntimeError, match="expected 0000"):
        hub.load_state_dict_from_url(source.as_uri(), tmp_path / "cache", check_hash=True)
    assert not list((tmp_path / "cache").iterdir())
