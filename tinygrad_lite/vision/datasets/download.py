"""Fetching a gzipped file whose checksum is known."""

from __future__ import annotations

import gzip
from collections.abc import Sequence
from pathlib import Path

from tinygrad_lite._extras import from_extra
from tinygrad_lite.serialization.atomic import replacing


def fetch(archive: Path, checksum: str, mirrors: Sequence[str]) -> None:
    """Download `archive` from the first mirror that has it right, and unpack it beside itself.

    Each file gets its name only once it is complete. A sound archive is not downloaded again.
    """
    pooch, requests = from_extra("vision", "pooch"), from_extra("vision", "requests")
    failures = []
    for mirror in mirrors:
        url = f"{mirror.rstrip('/')}/{archive.name}"
        try:
            pooch.retrieve(url, checksum, archive.name, archive.parent, _unpack, progressbar=True)
        except (requests.RequestException, ValueError) as error:  # the latter for a wrong checksum
            failures.append(f"{url}: {error}")
        else:
            return
    raise RuntimeError("\n  ".join([f"could not download {archive.name}:", *failures]))


def _unpack(archive: str, action: str, _pooch: object) -> None:
    if action == "fetch":  # pooch's word for a file that was there, perhaps in a read-only folder
        return
    with replacing(archive.removesuffix(".gz")) as draft, gzip.open(archive) as source:
        Path(draft).write_bytes(source.read())
