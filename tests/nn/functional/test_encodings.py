import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tests.support import check_expression


@given(
    arrays(np.int64, array_shapes(min_dims=0, min_side=0), elements=st.integers(-1, 5)),
    st.sampled_from([-2, -1, 0, 3, 7]),
)
def test_one_hot_matches_pytorch(torch, indices, classes):
    for argument in ("x", "x.abs()", "x.float()"):
        check_expression(torch, f"lib.nn.functional.one_hot({argument}, {classes})", x=indices)


@pytest.mark.parametrize("arguments", ["x", "x.T, 0.5, dim=0", "x, 2, True"])
def test_gumbel_softmax_draws_as_pytorch_does(torch, arguments):
    call = f"lib.manual_seed(0) and lib.nn.functional.gumbel_softmax({arguments})"
    check_expression(torch, call, x=np.linspace(-1, 1, 12).reshape(3, 4))
