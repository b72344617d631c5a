import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import (
    arrays,
    dim_tuples,
    dims,
)
from tests.support import check_expression

NAMES = ["softmax", "log_softmax", "logsumexp"]


@pytest.mark.parametrize("name", NAMES)
@given(x=arrays(), data=st.data())
def test_parity(torch, kernels, name, x, data):
    check_expression(torch, f"x.{name}({data.draw(dims(x.ndim))})", x=x)


@given(x=arrays(), data=st.data(), keepdim=st.booleans())
def test_logsumexp_over_several_dims(torch, kernels, x, data, keepdim):
    check_expression(torch, f"x.logsumexp({data.draw(dim_tuples(x.ndim))}, {keepdim})", x=x)


@pytest.mark.parametrize("name", NAMES)
def test_huge_and_masked_logits(torch, kernels, name):
    x = np.array([[1e4, 0, -1e4], [0, -np.inf, 1]])
    check_expression(torch, f"x.{name}(1)", order=1, x=x)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.some_raise
def test_integers(torch, name):
    check_expression(torch, f"x.{name}(0)", x=np.arange(3))


def test_a_confident_row_keeps_its_digits(kernels):
    found = tl.tensor([0.0, -20.0]).log_softmax(0)[0].item()
    assert found == pytest.approx(-np.log1p(np.exp(-20)), rel=1e-6, abs=0)
