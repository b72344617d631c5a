"""Comparing with PyTorch, and running code in a fresh process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import currently_in_test_context

import tinygrad_lite as tl
from tinygrad_lite.testing import assert_close

ROOT = Path(__file__).parents[1]
TOLERANCE = {"float32": 2e-5, "float64": 1e-11}


class Parity:
    """What the running test expects of PyTorch, by its mark. `conftest.py` resets it.

    Without a mark, a fixed input must work, and so must at least one generated input. With
    `raises`, every input must raise. `some_raise` is for grids that hold invalid combinations.
    """

    mark = None
    worked = False
    error = None


def raises(row):
    """Mark a row of a table as one that both libraries refuse."""
    return pytest.param(row, marks=pytest.mark.raises)


def assert_same(ours, theirs):
    """Check tensors, or nests of them, for equal shapes and dtypes and nearly equal values."""
    if isinstance(theirs, tuple | list):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif hasattr(theirs, "detach"):
        got, want = ours.detach().numpy(), theirs.numpy(force=True)
        tolerance = TOLERANCE.get(want.dtype.name, 0)
        assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
    else:
        assert ours == theirs


def _as_tensor(library, array, requires_grad):
    """Copy an array into a tensor with the same order of axes in memory."""
    tensor = library.from_numpy(array.copy(order="K"))
    return tensor.requires_grad_(requires_grad and array.dtype.kind == "f")


def _derivatives(library, outputs, leaves, order):
    """Return gradients of each order in turn, of a fixed random weighting of the last ones."""
    random, found = np.random.default_rng(0), []
    for remaining in reversed(range(order)):
        total = library.zeros(())
        for output in outputs:
            weight = library.tensor(random.uniform(0.5, 1.5, output.shape)).to(output.dtype)
            total = total + (output * weight).sum() if output.requires_grad else total
        grads = [None] * len(leaves)
        if total.requires_grad:
            grads = library.autograd.grad(
                total, leaves, create_graph=remaining > 0, allow_unused=True
            )
        outputs = [
            library.zeros_like(leaf) if grad is None else grad
            for grad, leaf in zip(grads, leaves, strict=True)
        ]
        found.append(outputs)
    return found


def check_parity(torch, call, *arrays, order=1, constant=()):
    """Check `call(library, *tensors)` against PyTorch: values, dtypes, derivatives and errors.

    Floating arrays get gradients up to `order`, except those whose places are in `constant`.
    """

    def run(library):
        tensors = [
            _as_tensor(library, np.asarray(array), order > 0 and place not in constant)
            for place, array in enumerate(arrays)
        ]
        result = call(library, *tensors)
        outputs = list(result) if isinstance(result, tuple | list) else [result]
        outputs = [output for output in outputs if isinstance(output, library.Tensor)]
        leaves = [tensor for tensor in tensors if tensor.requires_grad]
        derivatives = _derivatives(library, outputs, leaves, order)
        for tensor, array in zip(tensors, arrays, strict=True):
            np.testing.assert_array_equal(tensor.detach().numpy(), array, "an input was modified")
        return result, derivatives

    try:
        theirs = run(torch)
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        # A TypeError is what a mistyped call gives, so a grid does not excuse it.
        excused = Parity.mark == "some_raise" and not isinstance(error, TypeError)
        if not (Parity.mark == "raises" or excused or currently_in_test_context()):
            pytest.fail(f"PyTorch raised {error!r}; mend the row, or mark it with `raises`")
        Parity.error = error
        # PyTorch reports many wrong dtypes as "not implemented", which is a RuntimeError too.
        with pytest.raises(RuntimeError if isinstance(error, RuntimeError) else type(error)):
            run(tl)
    else:
        assert Parity.mark != "raises", "the row is marked with `raises`, and PyTorch accepts it"
        Parity.worked = True
        assert_same(run(tl), theirs)


def run_python(code, cwd=ROOT, timeout=240, **environment):
    """Run code in a new interpreter, and return what it printed."""
    finished = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.strip()


def check_expression(torch, expression, order=2, **arrays):
    """Check parity of one row of a table: Python source in `lib`, `np` and the named arrays."""

    def call(library, *tensors):
        names = dict(zip(arrays, tensors, strict=True))
        return eval(expression, {"lib": library, "np": np, **names})

    check_parity(torch, call, *arrays.values(), order=order)
