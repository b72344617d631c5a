"""Small cases of other libraries, which must print the same here as on PyTorch."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.usefixtures("real_torch")
@pytest.mark.parametrize(
    "library",
    [
        "safetensors",
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in ("torchdiffeq", "skorch", "torchmetrics", "lightning")
        ),
    ],
)
def test_a_library_agrees_with_pytorch(library, tmp_path):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")

    def numbers(*runner):
        cases = Path(__file__).with_name("library_cases.py")
        command = [sys.executable, *runner, cases, library, tmp_path / str(len(runner))]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return [float(word) for word in done.stdout.splitlines()[-1].split()]

    np.testing.assert_allclose(numbers("-m", "tinygrad_lite"), numbers(), rtol=1e-4, atol=1e-5)
