"""`torch.hub`: downloading weights, into the folder where PyTorch keeps them."""

from __future__ import annotations

import hashlib
import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import urlretrieve

from tinygrad_lite import serialization
from tinygrad_lite.compat.stand_ins import Unmarked, idle
from tinygrad_lite.serialization.atomic import FileName, replacing

HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")
_chosen: str | None = None


def _get_torch_home() -> str:
    default = os.path.join(os.getenv("XDG_CACHE_HOME", "~/.cache"), "torch")
    return os.path.expanduser(os.getenv("TORCH_HOME", default))


def get_dir() -> str:
    """Return the folder for downloads."""
    return _chosen or os.path.join(_get_torch_home(), "hub")


def set_dir(d: FileName) -> None:
    """Choose the folder for downloads."""
    global _chosen
    _chosen = os.path.expanduser(d)


def download_url_to_file(
    url: str, dst: FileName, hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Download to `dst`, which changes only if all arrives and its SHA-256 starts as given."""
    with replacing(os.path.expanduser(dst)) as temporary:
        if progress:
            print(f"Downloading {url} to {dst}", file=sys.stderr)
        urlretrieve(url, temporary)
        with open(temporary, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if not digest.startswith(hash_prefix or ""):
            raise RuntimeError(f"invalid hash value: {url} has {digest}, expected {hash_prefix}")


def load_state_dict_from_url(
    url: str,
    model_dir: FileName | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    """Load a checkpoint, downloading it the first time. `check_hash` reads the hash in its name."""
    path = Path(
        model_dir or Path(get_dir(), "checkpoints"), file_name or Path(urlparse(url).path).name
    )
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        found = HASH_REGEX.search(path.name) if check_hash else None
        download_url_to_file(url, path, found[1] if found else None, progress)
    return serialization.load(path, map_location=map_location, weights_only=weights_only)


load_url = load_state_dict_from_url


def __getattr__(name: str) -> Any:
    if name != "tqdm":
        raise AttributeError(name)
    try:
        return importlib.import_module("tqdm").tqdm
    except ImportError:
        return _NoBar


class _NoBar(Unmarked):
    """Stands in for tqdm, which torchvision takes from here, when that is not installed."""

    def __enter__(self) -> Any:
        return self

    update = close = idle
