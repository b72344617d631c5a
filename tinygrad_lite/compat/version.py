"""The release of PyTorch that we answer for, as `torch.__version__` and as package metadata."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any


def _order(version: Any) -> tuple[list[int], int, str] | None:
    text = ".".join(map(str, version)) if isinstance(version, tuple | list) else str(version)
    if not (found := re.fullmatch(r"v?(\d+(?:\.\d+)*)(.*)", text)):
        return None
    numbers = [int(part) for part in re.sub(r"(\.0+)+$", "", found[1]).split(".")]
    # Previews come before their release, local builds after it, and post-releases last.
    suffix = found[2]
    return numbers, 2 if "post" in suffix else 1 if suffix[:1] == "+" else -bool(suffix), suffix


def _comparison(compare: Callable[[Any, Any], bool]) -> Any:
    def method(self: str, other: Any) -> bool:
        theirs = _order(other)
        return compare(str(self), other) if theirs is None else compare(_order(self), theirs)

    return method


class TorchVersion(str):
    """Text that compares as a version, with other text, tuples and `packaging`'s versions."""

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __hash__ = str.__hash__


VERSION = TorchVersion("2.13.0+lite")


def distribution() -> Any:
    """Return what `importlib.metadata` would find, were that release installed."""
    from importlib import metadata
    from pathlib import Path

    class Served(metadata.Distribution):
        def read_text(self, filename: str) -> str | None:
            return f"Name: torch\nVersion: {VERSION}\n" if filename == "METADATA" else None

        def locate_file(self, path: Any) -> Any:
            return Path(__file__).parents[2] / path

    return Served()
