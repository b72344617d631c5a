"""Describing a loss as a row of a table, and the checks that every row gets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import strategies as st

import tinygrad_lite as tl
from tests.support import check_parity

REDUCTIONS = ["mean", "sum", "none"]
DTYPES = ["float32", "float64"]
reductions = st.sampled_from(REDUCTIONS)
seeds = st.integers(0, 2**32 - 1)


class Row(NamedTuple):
    """`draw(random, shape)` returns the input, the target and any tensor options, by name."""

    function: str
    module: str | None
    draw: Callable
    options: dict | None = None
    constant: tuple[str, ...] = ()  # arguments that PyTorch does not differentiate

    def arrays(self, seed, shape, dtype):
        drawn = self.draw(np.random.default_rng(seed), shape)
        drawn = {name: np.asarray(array) for name, array in drawn.items()}
        return {k: x.astype(dtype) if x.dtype.kind == "f" else x for k, x in drawn.items()}

    def call(self, library, tensors, as_module=False, **options):
        options |= (self.options or {}) | tensors
        operands = options.pop("input"), options.pop("target")
        if as_module:
            return getattr(library.nn, self.module)(**options)(*operands)
        return getattr(library.nn.functional, self.function)(*operands, **options)

    def check(self, torch, arrays, order=1, **options):
        """Compare the value and the derivatives up to `order` with PyTorch's."""

        def call(library, *tensors):
            loss = self.call(library, dict(zip(arrays, tensors, strict=True)), **options)
            # The square has curvature even where the loss is piecewise linear.
            return (loss, loss * loss) if order > 1 else loss

        # Called once by itself, so that a row which both libraries refuse does not pass.
        call(tl, *map(tl.from_numpy, arrays.values()))
        constant = [place for place, name in enumerate(arrays) if name in self.constant]
        check_parity(torch, call, *arrays.values(), order=order, constant=constant)


def each(table, argument="row"):
    """Parametrize a test over the values of a dict, named by its keys."""
    return pytest.mark.parametrize(argument, table.values(), ids=table)


def check_refused(torch, call, error):
    """Check that `call(library)` raises `error` both here and in PyTorch."""
    for library in (torch, tl):
        with pytest.raises(error):
            call(library)
