import json
import os
import subprocess
import sys

import pytest

from tests.support import ROOT

POINTWISE = """
import torch
from tinygrad_lite.nn.functional import pointwise_loss

@pointwise_loss
def loss(input, target, scale=2.0):
    return torch.log1p(((input - target) / scale) ** 2).clamp(max=1.0)
"""
ROWWISE = """
import tinygrad_lite.nn.functional as F

@F.rowwise_loss
def loss(input, target):
    return input.logsumexp(0) ** 2 - input[target]
"""
PLAIN = """
import tinygrad_lite as tl
import torch.nn.functional as F

class loss(tl.nn.Module):
    def forward(self, input, target):
        return -F.log_softmax(input, dim=1).gather(1, target[:, None]).{}
"""
# The command's own process must get by without the peers.
COMMAND = """
import runpy, sys
sys.modules["torch"] = sys.modules["jax"] = None
runpy.run_module("tinygrad_lite.benchmark", run_name="__main__")
"""


def run(folder, source, *options):
    (folder / "mine.py").write_text(source)
    command = [sys.executable, "-c", COMMAND, "mine.py:loss", "--quick", "--size=6x5", *options]
    path = os.pathsep.join([str(folder), str(ROOT)])
    environment = os.environ | {"PYTHONPATH": path}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def only_case(folder, done):
    assert done.returncode == 0, done.stderr
    (case,) = json.loads((folder / "benchmark-results/results.json").read_text())["cases"]
    return case


@pytest.mark.slow
@pytest.mark.parametrize(
    "source", [POINTWISE, ROWWISE, PLAIN.format("neg().exp()")], ids=["point", "row", "plain"]
)
def test_every_library_runs_the_users_loss(tmp_path, source, real_torch):
    pytest.importorskip("jax")
    case = only_case(tmp_path, run(tmp_path, source))
    assert case["peers"] == ["torch", "torch.compile", "jax.jit"]
    assert len(case["errors"]) == 6
    assert all(0 < max(errors) < 1e-6 for errors in case["errors"].values())
    assert (tmp_path / "benchmark-results/results.png").exists()


@pytest.mark.slow
def test_a_peer_that_cannot_run_is_skipped_with_the_reason(tmp_path):
    pytest.importorskip("jax")
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    done = run(tmp_path, PLAIN.format("cumsum(0)"))
    assert only_case(tmp_path, done)["speedup"] is None
    assert "Skipped torch: torch is not installed" in done.stdout
    assert "the JAX adaptor has no Tensor.cumsum" in done.stdout


def test_a_loss_that_cannot_run_is_refused_before_anything_is_written(tmp_path):
    done = run(tmp_path, "def loss(x, y): return 1.0")
    assert done.returncode == 2
    assert "must return a tensor" in done.stderr
    assert not (tmp_path / "benchmark-results").exists()
