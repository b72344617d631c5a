import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import arrays, dim_tuples, sample
from tests.support import check_expression, raises


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
@pytest.mark.parametrize("name", ["var", "std", "var_mean", "std_mean"])
@given(x=arrays(dtypes=["float64"]), data=st.data(), keepdim=st.booleans(), less=st.integers(0, 1))
def test_spreads(torch, name, x, data, keepdim, less):
    options = f"{data.draw(dim_tuples(x.ndim))}, correction={less}, keepdim={keepdim}"
    check_expression(torch, f"lib.{name}(x, {options})", order=1, x=x)


@pytest.mark.parametrize(
    "row",
    [
        "x.var()", "x.std(False)", "x.std(1, False, True)", "x.var(axis=0, keepdims=True)",
        "x.std(correction=0.5)", raises("x.long().var()"), "lib.var_mean(x, False)",
        raises("x.var(unbiased=True, correction=1)"), "(x > 0).count_nonzero(1)",
        "x.long().nansum()",
        "x.where(x > 0, np.nan).nansum(1)", "x.where(x > 0, np.nan).nanmean()",
        "x.max(axis=1, keepdims=True)", "x.min(other=-x)", "x.amax(axis=0)",
        "x.argmax(axis=0, keepdims=True)",
    ],
)  # fmt: skip
def test_options(torch, row):
    check_expression(torch, row, x=sample((3, 4)))


def test_too_few_elements_warn():
    with pytest.warns(UserWarning, match="degrees of freedom"):
        assert tl.ones(1).std().isnan()


@pytest.mark.parametrize("size", [100, 20_000])
def test_a_large_mean_costs_no_digits(kernels, size):
    x = (1e6 + sample(size)).astype("float32")
    np.testing.assert_allclose(tl.tensor(x).var().item(), x.astype(float).var(ddof=1), 1e-6)
    assert tl.full((size,), 0.1).std().item() == 0
