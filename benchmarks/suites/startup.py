"""From the start of a process to the end of three training steps and an evaluation."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from tinygrad_lite.benchmark.case import OURS, Case, Work

_SCRIPT = """
import os
import {library} as torch
from {library} import nn
from benchmarks.networks import CLASSES, NETWORKS, Network

def mlp(nn):
    return nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Dropout(0.2), nn.Linear(256, CLASSES))

torch.manual_seed(0)
build, batch, example = NETWORKS.get({network!r}, Network(mlp, 64, (784,)))
model, criterion = build(nn), nn.CrossEntropyLoss()
optimizer = torch.optim.Adam(model.parameters())
x, labels = torch.randn(batch, *example), torch.randint(CLASSES, (batch,))
for _ in range(3):
    optimizer.zero_grad()
    criterion(model(x), labels).backward()
    optimizer.step()
with torch.no_grad():
    print(criterion(model.eval()(x), labels).item(), flush=True)
os._exit(0)  # shutting down is not part of it
"""
_NETWORKS = [
    "MLP with dropout, batch 64",
    "3×3 convolutions with batch norm, batch 32",
    "Transformer, width 64, 32×32 tokens",
    "LSTM, width 64, 32×50 steps",
]


def _first_steps(library: str, network: str, cold: bool) -> Work:
    def work() -> Sequence[float]:
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
            command = [sys.executable, "-c", _SCRIPT.format(library=library, network=network)]
            root = Path(__file__).parents[2]
            return [float(subprocess.check_output(command, cwd=root, env=environment))]

    return work


def cases() -> Iterator[Case]:
    """Yield the time with all the kernels to compile, and with them already on disk."""
    for cache, cold in (("cold", True), ("warm", False)):
        for network in _NETWORKS:
            contenders = {
                OURS: partial(_first_steps, OURS, network, cold),
                "PyTorch": partial(_first_steps, "torch", network, cold),
            }
            yield Case(f"Process start to evaluation, kernel cache {cache}", network, contenders)
