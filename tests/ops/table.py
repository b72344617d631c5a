"""Checking rows of source code against PyTorch, on generated tensors and dimensions."""

import numpy as np
from hypothesis import strategies as st

from tests.strategies import FLOATS, arrays, dims
from tests.support import check_parity

MIXED = (*FLOATS, *FLOATS, "int64", "uint8", "bool")


@st.composite
def with_dims(draw, **options):
    """An array and two of its dimensions."""
    x = draw(arrays(**{"dtypes": MIXED} | options))
    return x, draw(dims(x.ndim)), draw(dims(x.ndim))


def _squared(result):
    """Give a linear operation a second derivative."""
    if isinstance(result, tuple | list):
        return [_squared(item) for item in result]
    return result * result + result if getattr(result, "requires_grad", False) else result


def check_row(torch, row, order=2, **names):
    """Check an expression in `lib`, `np` and the names, of which arrays become tensors."""
    operands = {name: value for name, value in names.items() if isinstance(value, np.ndarray)}

    def call(library, *tensors):
        scope = {"lib": library, "np": np, **names, **dict(zip(operands, tensors, strict=True))}
        return _squared(eval(row, scope))

    check_parity(torch, call, *operands.values(), order=order)
