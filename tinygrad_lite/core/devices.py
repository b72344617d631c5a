"""The one device there is."""

from __future__ import annotations

from typing import Any


class device:
    """Where a tensor lives. Any device can be named, but only the CPU can be used."""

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


CPU = device("cpu")
Device = device | str | None


def require_cpu(wanted: Any) -> None:
    """Refuse a `device=` argument that names anything else."""
    if wanted is not None and device(wanted).type != "cpu":
        raise RuntimeError(f"tinygrad_lite runs on the CPU only, and got device {str(wanted)!r}")


def set_default_device(device: Device) -> None:
    """Accept the CPU, and refuse anything else."""
    require_cpu(device)


def get_default_device() -> device:
    """Return the CPU."""
    return CPU
