"""From the start of a process to the end of its first training step."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks.case import OURS, Case, Work

_SCRIPT = """
import os
import {library} as torch
from {library} import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
optimizer = torch.optim.Adam(model.parameters())
loss = nn.CrossEntropyLoss()(model(torch.randn(32, 64)), torch.randint(10, (32,)))
loss.backward()
optimizer.step()
print(loss.item(), flush=True)
os._exit(0)  # shutting down is not part of it
"""


def _first_step(library: str, cold: bool) -> Work:
    def work() -> Sequence[float]:
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
            command = [sys.executable, "-c", _SCRIPT.format(library=library)]
            return [float(subprocess.check_output(command, env=environment))]

    return work


def cases() -> Iterator[Case]:
    """Yield the time with the kernels already on disk, and with all of them to compile."""
    for name, cold in (("kernel cache warm", False), ("kernel cache cold", True)):
        contenders = {
            OURS: partial(_first_step, OURS, cold),
            "PyTorch": partial(_first_step, "torch", cold),
        }
        yield Case("Process start to first step", name, contenders)
