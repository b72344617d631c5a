"""How many processors this process can keep busy."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path


def _quotas(root: Path) -> Iterator[float]:
    """Yield the CPU time allowed to this process's control group and each above it, in cores."""
    groups = ""
    with contextlib.suppress(OSError):  # only Linux has them
        groups = os.fsdecode((root / "proc/self/cgroup").read_bytes())
    for line in groups.splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 names its controllers, and has a file for each number.
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        own = Path(group.lstrip("/"))
        for each in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / each
            with contextlib.suppress(OSError, ValueError):  # "max" stands for no limit, as does -1
                text = b" ".join((folder / name).read_bytes() for name in files)
                quota, period = map(int, text.split())
                if quota > 0 and period > 0:
                    yield quota / period


def usable_processors(root: Path = Path("/")) -> int:
    """Count the cores that the process may run on, but no more than a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *map(math.ceil, _quotas(root))])
