"""Machine code on disk. The cache is only ever a speed-up: whatever goes wrong is a miss.

A file is named by a digest of everything that its code depends on, and starts with a checksum.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tinygrad_lite.kernels import simd

MOST_BYTES = 1 << 26
_SUFFIX, _CHECKSUM_BYTES = ".kernel", 32
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "llvmlite"}

# Every kernel depends on the language. Its files are read now, while they are the ones imported.
_LANGUAGE = [path.read_bytes() for path in sorted(Path(simd.__file__).parent.glob("*.py"))]


@functools.cache
def _language_digest() -> bytes:
    return hashlib.sha256(b"".join([sys.version.encode(), *_LANGUAGE])).digest()


@functools.cache
def _summary(function: CodeType) -> tuple[str, list[str]]:
    """Return what a function's code says, and the names of the globals and attributes in it."""
    names = list(function.co_names)
    parts: list[Any] = [function.co_code, function.co_names, function.co_varnames]
    for value in function.co_consts:
        if isinstance(value, CodeType):
            value, inner_names = _summary(value)
            names += inner_names
        parts.append(sorted(map(repr, value)) if isinstance(value, frozenset) else value)
    return hashlib.sha256(repr(parts).encode()).hexdigest(), names


def _reached(function: FunctionType) -> Iterator[Any]:
    yield function.__qualname__, function.__defaults__, function.__kwdefaults__
    yield [cell.cell_contents for cell in function.__closure__ or ()]
    if function.__globals__["__name__"].startswith(simd.__name__):
        yield function.__globals__["__name__"], function.__code__.co_firstlineno
        return
    digest, names = _summary(function.__code__)
    yield digest
    for name in names:
        value = function.__globals__.get(name)
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] not in _LIBRARIES:
            yield [vars(value).get(attribute) for attribute in names]
        elif value is not None:
            yield name, value


def key(*roots: Any) -> str:
    """Return a digest of some values, and of all the code and values that functions reach."""
    parts: list[str] = []
    seen: dict[Any, int] = {}
    pending = list(roots)
    while pending:
        value = pending.pop()
        items: Any = ()
        if isinstance(value, FunctionType | type):
            if value in seen:
                parts.append(f"#{seen[value]}")
                continue
            seen[value] = len(seen)
        if isinstance(value, tuple | list):
            items = [*value, type(value)] if hasattr(value, "_fields") else value
        elif isinstance(value, dict):
            items = list(value.items())
        elif isinstance(value, set | frozenset):
            items = sorted(value, key=repr)
        elif isinstance(value, np.ndarray):
            items = [value.dtype, value.shape, value.tobytes()]
        elif isinstance(value, FunctionType):
            library = value.__globals__["__name__"].partition(".")[0] in _LIBRARIES
            wrapped = getattr(value, "__wrapped__", None)
            items = [value.__qualname__, wrapped] if library else list(_reached(value))
        elif isinstance(value, type):
            items = [value.__qualname__, getattr(value, "_fields", None)]
            if not (value.__module__.startswith(simd.__name__) or value.__module__ in _LIBRARIES):
                members = vars(value).items()
                items += [x for x in members if x[0][0] != "_" or isinstance(x[1], FunctionType)]
        elif isinstance(value, functools.partial):
            items = [value.func, value.args, value.keywords]
        elif isinstance(value, property):
            items = [value.fget]
        elif hasattr(value, "__wrapped__"):
            items = [value.__wrapped__]
        else:
            text = value.__name__ if isinstance(value, ModuleType) else repr(value)
            # An address says nothing of what an object holds, so such code is never reused.
            parts.append(os.urandom(16).hex() if " at 0x" in text else text)
            continue
        parts.append(f"{type(value).__name__}/{len(items)}")
        pending += items
    return hashlib.sha256(_language_digest() + "\0".join(parts).encode()).hexdigest()[:24]


def _folders() -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "tinygrad_lite")]
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    home = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    users = Path(os.environ.get(variable) or os.path.expanduser(home), "tinygrad_lite")
    return [Path(__file__).parent / "__pycache__", *[users] * users.is_absolute()]


def _checksum(name: str, machine_code: bytes) -> bytes:
    return hashlib.sha256(name.encode() + machine_code).digest()


def read(name: str) -> bytes | None:
    """Return the code that was stored under a key, if a whole copy of it can be read."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            content = (folder / (name + _SUFFIX)).read_bytes()
            if content[:_CHECKSUM_BYTES] == _checksum(name, content[_CHECKSUM_BYTES:]):
                return content[_CHECKSUM_BYTES:]
    return None


def write(name: str, machine_code: bytes) -> None:
    """Store code in the first folder that takes it, if any does."""
    for folder in _folders():
        partial = folder / (os.urandom(8).hex() + _SUFFIX)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(_checksum(name, machine_code) + machine_code)
            partial.replace(folder / (name + _SUFFIX))
        except OSError:
            with contextlib.suppress(OSError):
                partial.unlink()
        else:
            with contextlib.suppress(OSError):  # another process may be pruning too
                _prune(folder)
            return


def _prune(folder: Path) -> None:
    """Keep the most recently used files that fit in `MOST_BYTES`."""
    with os.scandir(folder) as entries:
        files = [(entry.stat(), entry.path) for entry in entries if entry.name.endswith(_SUFFIX)]
    total = 0
    for status, path in sorted(files, key=lambda file: -max(file[0].st_atime, file[0].st_mtime)):
        total += status.st_size
        if total > MOST_BYTES:
            with contextlib.suppress(OSError):
                os.unlink(path)
