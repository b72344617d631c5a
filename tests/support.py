"""Comparing with PyTorch or with the definitions, and running code in a fresh process."""

import importlib.machinery
import os
import subprocess
import sys
import textwrap
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import currently_in_test_context

import tinygrad_lite as tl
from tinygrad_lite.core.trees import tensors_in
from tinygrad_lite.kernels import settings
from tinygrad_lite.testing import assert_close

ROOT = Path(__file__).parents[1]
TOLERANCE = {"float32": 2e-5, "float64": 1e-11}
_STEP = 1e-6
_REFUSALS = (RuntimeError, IndexError, ValueError, TypeError)


class NoTorch:
    """Stands for PyTorch where it is absent. `check_parity` does without; any other use skips."""

    def __getattr__(self, name):
        if name.startswith("_"):  # pytest and Hypothesis look for such names on any argument
            raise AttributeError(name)
        pytest.skip("PyTorch is not installed")


class Parity:
    """What the running test expects of PyTorch, by its mark. `conftest.py` resets it.

    Without a mark, a fixed input must work, and so must at least one generated input. With
    `raises`, every input must raise. `some_raise` is for grids that hold invalid combinations.
    """

    mark = None
    worked = False
    error = None
    slopes = True
    maps = 0  # how many more of its inputs are checked under `vmap`


def raises(row):
    """Mark a row of a table as one that both libraries refuse."""
    return pytest.param(row, marks=pytest.mark.raises)


def no_slopes(row):
    """Mark a row whose gradient is by design not the slope of its value, as with `detach`."""
    return pytest.param(row, marks=pytest.mark.no_slopes)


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
    """Return, for each order, a fixed random weighting of the last results, and its gradients."""
    random, totals, found = np.random.default_rng(0), [], []
    for remaining in reversed(range(order)):
        total = library.zeros(())
        for output in outputs:
            weight = library.tensor(random.uniform(0.5, 1.5, output.shape)).to(output.dtype)
            total = total + (output * weight).sum() if output.is_floating_point() else total
        grads = [None] * len(leaves)
        if total.requires_grad:
            grads = library.autograd.grad(
                total, leaves, create_graph=remaining > 0, allow_unused=True
            )
        outputs = [
            library.zeros_like(leaf) if grad is None else grad
            for grad, leaf in zip(grads, leaves, strict=True)
        ]
        totals.append(total)
        found.append(outputs)
    return totals, found


def _run(call, order, constant, library, arrays):
    """Return the result of a call, its derivatives, and the sums that they are derivatives of."""
    tensors = [
        _as_tensor(library, array, order > 0 and place not in constant)
        for place, array in enumerate(arrays)
    ]
    result = call(library, *tensors)
    outputs = list(result) if isinstance(result, tuple | list) else [result]
    outputs = [output for output in outputs if isinstance(output, library.Tensor)]
    leaves = [tensor for tensor in tensors if tensor.requires_grad]
    totals, derivatives = _derivatives(library, outputs, leaves, order)
    for tensor, array in zip(tensors, arrays, strict=True):
        np.testing.assert_array_equal(tensor.detach().numpy(), array, "an input was modified")
    return result, derivatives, totals


def _check_slopes(run, arrays, constant):
    """Check derivatives against finite differences in float64, along one random direction.

    Where the slopes to the left and right differ there is a kink or a jump, and the gradient is a
    convention that differences cannot judge. The check then moves to a point nearby.
    """
    arrays = [x.astype(float) if x.dtype.kind == "f" else x for x in arrays]
    places = [i for i, x in enumerate(arrays) if x.dtype.kind == "f" and i not in constant]
    random = np.random.default_rng(1)
    direction = {i: random.uniform(-1, 1, arrays[i].shape) for i in places}

    def at(distance):
        moved = list(arrays)
        for place, step in direction.items():
            moved[place] = np.asarray(arrays[place] + distance * step)
        return run(tl, moved)[1:]

    # Beside a large value, the step would be lost in rounding.
    if not places or not all((abs(arrays[place]) < 1e3).all() for place in places):
        return
    for start in (0, 1e-2):
        try:
            (derivatives, here), (_, left), (_, right) = (at(start + h) for h in (0, -_STEP, _STEP))
        except _REFUSALS:  # the step left the domain, or the row needs float32
            return
        for grads, *totals in zip(derivatives, left, here, right, strict=True):
            before, value, after = (total.item() for total in totals)
            low, high = sorted([(value - before) / _STEP, (after - value) / _STEP])
            if not high - low < 1e-4 * (1 + abs(low + high)):
                break
            pairs = zip(grads, direction.values(), strict=True)
            slope = sum(np.vdot(grad.detach().numpy(), step) for grad, step in pairs)
            rounding = 1e-7 * (1 + abs(value) + abs(slope))
            assert low - rounding <= slope <= high + rounding, "finite differences disagree"
        else:
            return


def _check_vmap(call, arrays, constant, order):
    """Check a call under `vmap` against a loop, with gradients taken inside and outside.

    The second example is the first one reversed. With
    several tensors, which of them are mapped varies with their sizes.
    """
    tensors = [_as_tensor(tl, x, False) for x in arrays]
    shared = sum(x.size for x in arrays) % (len(arrays) + 1) if len(arrays) > 1 else None
    dims = tuple(None if place == shared else 0 for place in range(len(arrays)))
    places = [
        i for i, x in enumerate(arrays) if order and x.dtype.kind == "f" and i not in constant
    ]

    def function(*given):
        leaves = [given[place] for place in places]
        result = call(tl, *given)
        outputs = [x for x in tensors_in(result) if x.device.type == "cpu"]
        return outputs + _derivatives(tl, outputs, leaves, 1)[1][0] if leaves else outputs

    def run(mapping, examples):
        given = [
            (pair[0].clone() if dim is None else tl.stack(pair)).requires_grad_(place in places)
            for place, (dim, pair) in enumerate(zip(dims, examples, strict=True))
        ]
        outputs = mapping(*given)
        leaves = [given[place] for place in places]
        return outputs, _derivatives(tl, outputs, leaves, 1)[1] if leaves else []

    def loop(*given):
        rows = [
            function(*(x if dim is None else x[at] for x, dim in zip(given, dims, strict=True)))
            for at in range(2)
        ]
        return [tl.stack(column) for column in zip(*rows, strict=True)]

    try:
        examples = [(x, x.flatten().flip(0).reshape(x.shape)) for x in tensors]
        expected = run(loop, examples)
    except _REFUSALS:
        return
    try:
        found = run(tl.vmap(function, dims), examples)
    except RuntimeError as error:
        if not str(error).startswith("vmap: "):  # its refusal to read, draw or write is by design
            raise
    else:
        assert_same(found, expected)


def check_parity(torch, call, *arrays, order=1, constant=()):
    """Check `call(library, *tensors)` against PyTorch: values, dtypes, derivatives and errors.

    Floating arrays get gradients up to `order`, except those whose places are in `constant`.
    Without PyTorch, the references are the definitions (kernels off) and finite differences.
    """
    arrays, run = [np.asarray(array) for array in arrays], partial(_run, call, order, constant)
    alone = isinstance(torch, NoTorch)
    try:
        with mock.patch.object(settings, "enabled", settings.enabled and not alone):
            expected = run(tl if alone else torch, arrays)
    except _REFUSALS as error:
        # A TypeError is what a mistyped call gives, so a grid does not excuse it.
        excused = Parity.mark == "some_raise" and not isinstance(error, TypeError)
        if not (Parity.mark == "raises" or excused or currently_in_test_context()):
            pytest.fail(f"the reference raised {error!r}; mend the row, or mark it with `raises`")
        Parity.error = error
        # PyTorch reports many wrong dtypes as "not implemented", which is a RuntimeError too.
        with pytest.raises(RuntimeError if isinstance(error, RuntimeError) else type(error)):
            run(tl, arrays)
    else:
        assert Parity.mark != "raises", "the row is marked with `raises`, and it is accepted"
        Parity.worked = True
        assert_same(run(tl, arrays)[:2], expected[:2])
        if Parity.maps and any(array.size > 1 for array in arrays):
            Parity.maps -= 1
            _check_vmap(call, arrays, constant, order)
        if alone and order and Parity.slopes:
            _check_slopes(run, arrays, constant)


def pytorch_is_installed():
    """Say whether `torch` is the real one. That of as_torch/ is one file, and is this library."""
    spec = importlib.machinery.PathFinder.find_spec("torch")
    return bool(spec and spec.origin and spec.submodule_search_locations)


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
