"""The CPU, and the meta device, whose tensors have shapes and dtypes but no values."""

from __future__ import annotations

import threading
from typing import Any, Self


class device:
    """Where a tensor lives. Any device can be named, but only "cpu" and "meta" can be used.

    In a `with` block, it is the default for new tensors.
    """

    def __init__(self, type: str | device, index: int | None = None) -> None:
        name, _, number = str(type).partition(":")
        self.type = name
        self.index = int(number) if number else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __enter__(self) -> Self:
        previous, default.device = default.device, usable(self)
        default.outer.append(previous)
        return self

    def __exit__(self, *exception: object) -> None:
        default.device = default.outer.pop()


CPU, META = device("cpu"), device("meta")
Device = device | str | None


class _Default(threading.local):
    def __init__(self) -> None:
        self.device = CPU
        self.outer: list[device] = []


default = _Default()


def usable(wanted: Any) -> device:
    """Return `CPU` or `META` for a `device=` argument, and refuse any other."""
    if wanted is CPU or wanted == "cpu":
        return CPU
    if device(wanted).type == "meta":
        return META
    require_cpu(wanted)
    return CPU


def require_cpu(wanted: Any) -> None:
    """Refuse a `device=` argument that names anything else."""
    if wanted is not None and device(wanted).type != "cpu":
        raise RuntimeError(f"tinygrad_lite runs on the CPU only, and got device {str(wanted)!r}")


def set_default_device(device: Device) -> None:
    """Choose where this thread makes new tensors: on the CPU, or on the meta device."""
    default.device = CPU if device is None else usable(device)


def get_default_device() -> device:
    """Return where this thread makes new tensors."""
    return default.device
