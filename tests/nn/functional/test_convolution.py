import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.strategies import FLOATS, arrays, sample
from tests.support import check_parity

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


@st.composite
def convolutions(draw, transposed):
    """A function's name, its arrays and its options, which need not fit together."""
    dims, groups = draw(st.sampled_from([2, 1])), draw(st.sampled_from([1, 2, 3]))
    dtype = [draw(st.sampled_from(FLOATS))]

    def per_axis(*choices):
        return tuple(draw(st.sampled_from(choices)) for _ in range(dims))

    taken, made = draw(st.sampled_from([2, 1, 3])), draw(st.sampled_from([3, 1, 2, 7]))
    batch = draw(st.sampled_from([(2,), (1,), (), (5,), (0,)]))
    x = draw(arrays((*batch, groups * taken, *per_axis(7, 5, 18, 4, 1)), dtype))
    channels = (groups * taken, made) if transposed else (groups * made, taken)
    weight = draw(arrays((*channels, *per_axis(3, 2, 1, 4)), dtype))
    bias = [draw(arrays((groups * made,), dtype))] if draw(st.booleans()) else []
    options = {"stride": per_axis(1, 1, 2, 3), "dilation": per_axis(1, 1, 2), "groups": groups}
    options["padding"] = per_axis(1, 0, 2, 4)
    if transposed:
        options["output_padding"] = tuple(draw(st.integers(0, s - 1)) for s in options["stride"])
    elif draw(st.integers(0, 3)) == 3:
        options |= {"padding": draw(st.sampled_from(["same", "valid"])), "stride": 1}
    name = f"conv_transpose{dims}d" if transposed else f"conv{dims}d"
    # Small values keep the rounding of long float32 sums within the absolute tolerance.
    return name, [x / 16, weight / 16, *bias], options


def check(torch, name, tensors, options, order):
    def call(lib, *tensors):
        return getattr(lib.nn.functional, name)(*tensors, **options)

    check_parity(torch, call, *tensors, order=order)


@pytest.mark.parametrize("transposed", [False, True])
@settings(max_examples=2 * settings().max_examples)
@given(data=st.data())
def test_matches_pytorch(torch, kernels, transposed, data):
    check(torch, *data.draw(convolutions(transposed)), order=2)
