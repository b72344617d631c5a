import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import array_shapes

import tinygrad_lite as tl

KINDS = {
    "ordinary": lambda random, shape: random.uniform(0.1, 9, shape) * random.choice([-1, 1], shape),
    "wide": lambda random, shape: 10 ** random.uniform(-7, 10, shape),
    "whole": lambda random, shape: random.integers(-300, 300, shape),
    "special": lambda random, shape: random.choice([0, np.nan, np.inf, -np.inf, 2, -0.0], shape),
    "zeros": lambda random, shape: np.zeros(shape),
}
OPTIONS = [
    {},
    {"precision": 2, "linewidth": 40},
    {"sci_mode": False},
    {"sci_mode": True},
    {"threshold": 5, "edgeitems": 2},
    {"profile": "short"},
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@given(
    shape=array_shapes(min_dims=0, min_side=0, max_side=13),
    dtype=st.sampled_from(["float32", "float64", "int64", "int32", "bool"]),
    requires_grad=st.booleans(),
)
def test_tensors_print_as_in_pytorch(torch, kind, options, shape, dtype, requires_grad):
    with np.errstate(invalid="ignore"):
        array = np.asarray(KINDS[kind](np.random.default_rng(0), shape)).astype(dtype)
    printed = []
    for library in (tl, torch):
        tensor = library.tensor(array, requires_grad=requires_grad and array.dtype.kind == "f")
        library.set_printoptions(**options)
        try:
            printed.append([repr(tensor), str(tensor * tensor), str(tensor.shape)])
        finally:
            library.set_printoptions(profile="default")
    assert printed[0] == printed[1]


def test_a_huge_expanded_tensor_prints_without_being_copied():
    assert len(repr(tl.ones(1).expand(10**6, 10**6))) < 400
