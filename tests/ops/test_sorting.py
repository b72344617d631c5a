import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import DTYPES, arrays, dims, sample
from tests.support import check_expression


@given(x=arrays(dtypes=DTYPES), data=st.data(), descending=st.booleans())
def test_sort(torch, x, data, descending):
    options = f"dim={data.draw(dims(x.ndim))}, descending={descending}, stable=True"
    check_expression(torch, f"(*x.sort({options}), x.argsort({options}))", x=x)


@pytest.mark.parametrize(
    "call", ["topk(1, {})", "topk(2, {}, False)", "kthvalue(2, {})", "median({})"]
)
@given(x=arrays(ties=False), data=st.data())
def test_picking_by_rank(torch, call, x, data):
    check_expression(torch, "x." + call.format(data.draw(dims(x.ndim))), x=x)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("dim", [0, 1])
def test_long_rows_with_ties_and_special_values(torch, dtype, dim):
    x = sample((40, 50), dtype, ties=True)
    if dtype != "int32":
        x[3, :6] = np.nan, -np.nan, -0.0, np.inf, -np.inf, 1e-40
    for flag in (False, True):
        check_expression(torch, f"x.sort(dim={dim}, descending={flag}, stable=True)", 1, x=x)
        check_expression(torch, f"x.topk(5, {dim}, {flag}).values", 0, x=x)
    check_expression(torch, f"x.median({dim}).values, x.median()", 0, x=x)


@pytest.mark.parametrize("shape", [(), (3, 4), (0,)], ids=str)
def test_ties_share_the_gradient_of_the_whole_median(torch, shape):
    check_expression(torch, "x.median()", x=sample(shape, ties=True))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "uint8"])
@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("k", [1, 16, 23, 1400, 2995])
def test_selection_agrees_with_the_stable_sort(dtype, ties, k):
    array = sample((2, 3000, 3), dtype, ties=ties)
    if array.dtype.kind == "f":
        array[0, ::9, 0] = array[0, 5:, 1] = np.nan
    x = tl.from_numpy(array)
    for largest in (False, True):
        assert x.topk(k, 1, largest).indices.equal(x.argsort(1, largest)[:, :k])
    assert x.kthvalue(k, 1).indices.equal(x.argsort(1)[:, k - 1])
