import numpy as np
import pytest
from hypothesis import given

import tinygrad_lite as tl
from tests.ops.table import check_row, with_dims
from tests.strategies import sample
from tests.support import check_expression, raises

ROWS = [
    "x.nonzero()", "x.nonzero(as_tuple=True)", "lib.argwhere(x)", "x.unique()",
    "x.unique(return_inverse=True, return_counts=True)", "lib.unique(x, return_counts=True)",
    "lib.unique(x, True, True, True, d)", "x.unique(dim=d)", "x.unique_consecutive()",
    "x.unique_consecutive(True, True)", "x.unique_consecutive(True, True, d)",
    "lib.bucketize(x, lib.tensor([-1, 0.5, 1, 1]), right=True)",
    "lib.searchsorted(lib.tensor([0, 1, 1]), x, out_int32=True)",
]  # fmt: skip
FIXED_ROWS = [
    "i.bincount()", "i.bincount(minlength=9)", "i.bincount(w)", "i.bincount(w.float())",
    "i.bincount(i)", "i[:0].bincount(minlength=2)", "i.to(lib.uint8).bincount()",
    raises("w.bincount()"),
    raises("(-i).bincount()"), raises("i[None].bincount()"), raises("i.bincount(w[1:])"),
    raises("i.bincount(minlength=-1)"),
    "(w / 0 * i).unique(return_counts=True)", "(w / 0 * i).unique()",
    "lib.searchsorted(m, m + 1, side='right')", "lib.searchsorted(m[0], 1.5)",
    raises("lib.searchsorted(m, 1)"), raises("lib.searchsorted(m, m[:1])"),
    raises("lib.searchsorted(m, m, side='up')"),
    "lib.searchsorted(m[0].flip(0), w, sorter=lib.tensor([2, 1, 0]))",
    raises("lib.bucketize(w, m)"),
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@given(case=with_dims(ties=True))
def test_parity(torch, row, case):
    check_row(torch, row, order=0, x=case[0], d=case[1])


@pytest.mark.parametrize("row", FIXED_ROWS)
def test_counts_and_searches(torch, row):
    i, w, m = np.array([3, 0, 3, 0]), np.array([0.5, 1, 2, 4]), np.array([[1, 2, 2], [0, 3, 4]])
    check_row(torch, row, order=0, i=i, w=w, m=m)


def test_the_weights_of_bincount_get_a_gradient():
    weights = tl.ones(3, requires_grad=True)
    tl.tensor([1, 0, 1]).bincount(weights).backward(tl.tensor([2.0, 5.0]))
    assert weights.grad.tolist() == [5, 2, 5]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int8"])
@pytest.mark.parametrize("right", [False, True])
@pytest.mark.parametrize("length", [1, 8, 37])
def test_searches_with_ties(torch, dtype, right, length):
    table, x = np.sort(sample((90, length), dtype, 1, True)), sample((90, 101), dtype, 2, True)
    if x.dtype.kind == "f":
        x[3, :3] = np.nan, np.inf, -np.inf
    options = f"right={right}, out_int32={right}"
    row = f"lib.searchsorted(t, x, {options}), lib.bucketize(x, t[0], {options})"
    check_expression(torch, row, 0, t=table, x=x)


@pytest.mark.parametrize("right", [False, True])
def test_nan_is_searched_for_where_sort_puts_it(kernels, right):
    table = tl.tensor([0, np.inf, np.nan, np.nan])
    assert tl.searchsorted(table, table, right=right).tolist() == (
        [1, 2, 4, 4] if right else [0, 1, 2, 2]
    )
