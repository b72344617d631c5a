import numpy as np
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
