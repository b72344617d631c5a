"""Run a file of cases under our runner and under PyTorch, and compare what they return.

A case is a function named `case_*`, which returns tensors, arrays, numbers or text, in any nesting
of lists and dicts. It starts from seed 0 in an empty folder. Importing a large library takes
seconds, so each side runs all the cases of a file in one process, whose program is this file.
"""

import contextlib
import functools
import os
import pickle
import re
import runpy
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Mapping
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def case_names(file):
    """List the cases of a file without importing it."""
    return re.findall(r"^def case_(\w+)", Path(file).read_text(), re.MULTILINE)


def check_case(file, name, rtol=1e-4, atol=1e-5):
    """Assert that a case gives the same result on both sides."""
    expected = _results(file)[name]
    actual = _results(file, "-m", "tinygrad_lite")[name]
    assert not isinstance(expected, str), f"under PyTorch:\n{expected}"
    assert not isinstance(actual, str), actual
    assert expected, "the case returned nothing"
    assert actual.keys() == expected.keys()
    for path, value in expected.items():
        if value.dtype.kind == "f":
            np.testing.assert_allclose(actual[path], value, rtol, atol, False, path, strict=True)
        else:
            np.testing.assert_array_equal(actual[path], value, path, strict=True)


@functools.cache
def _results(file, *runner):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "results")
        finished = subprocess.run(
            [sys.executable, *runner, __file__, file, output],
            env=os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        if finished.returncode:
            return dict.fromkeys(case_names(file), finished.stderr)
        return pickle.loads(output.read_bytes())


def _leaves(value, path="result"):
    if isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(item, f"{path}[{key!r}]")
    elif hasattr(value, "detach"):
        yield f"{path}.dtype", np.array(str(value.dtype).split(".")[-1])
        yield path, np.array(value.tolist()).reshape(tuple(value.shape))
    else:
        yield path, np.array(value)


def _run(file, output):
    """Write each case's leaves, or the text of its error."""
    import torch

    if "tinygrad_lite" not in sys.modules:
        # torchvision describes two native operators on import, which a build for CUDA cannot
        # load beside a PyTorch for the CPU.
        try:
            import torchvision  # noqa: F401
        except RuntimeError:
            schema = "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"
            for operator in ("nms", "qnms"):
                torch.library.define(f"torchvision::{operator}", schema)
    cases, results = runpy.run_path(file), {}
    for name in case_names(file):
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            try:
                results[name] = dict(_leaves(cases[f"case_{name}"]()))
            except Exception:
                results[name] = traceback.format_exc()
    Path(output).write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    _run(*sys.argv[1:])
