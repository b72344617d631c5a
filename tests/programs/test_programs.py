"""Programs written for PyTorch print the same numbers when `python -m tinygrad_lite` runs them."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest


def numbers(printed):
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", printed)]


@pytest.mark.parametrize("name", ["vae", "policy_gradient", "gpt"])
@pytest.mark.slow
def test_both_libraries_print_the_same(real_torch, capsys, name):
    path = str(Path(__file__).with_name(f"{name}.py"))
    command = [sys.executable, "-m", "tinygrad_lite", path]
    ours = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False)
    assert ours.returncode == 0, ours.stderr
    runpy.run_path(path)  # in this process, which has paid for importing PyTorch already
    theirs = numbers(capsys.readouterr().out)
    assert len(theirs) > 10
    assert numbers(ours.stdout) == pytest.approx(theirs, rel=1e-4)
