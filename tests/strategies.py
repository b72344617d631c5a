"""The strategies of `tinygrad_lite.testing`, filled with values that suit parity tests.

One seed fills a whole array, which is quick, and keeps clear of 0 unless ties are wanted.
"""

import numpy as np
from hypothesis import strategies as st

from tinygrad_lite import testing
from tinygrad_lite.testing import dim_tuples as dim_tuples, dims as dims

FLOATS = ("float32", "float64")
INTEGERS = ("int64", "int32", "int8", "uint8")
DTYPES = (*FLOATS, *INTEGERS, "bool")


def sample(shape, dtype="float64", seed=0, ties=False, positive=False):
    """Return well-scaled random values. With `ties` they are whole numbers, and often equal."""
    random, kind = np.random.default_rng(seed), np.dtype(dtype).kind
    if kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if ties or kind != "f":
        return np.asarray(random.integers(1 if positive else -2, 4, shape)).astype(dtype)
    signs = 1 if positive else random.choice([-1, 1], shape)
    return np.asarray(signs * random.uniform(0.3, 2, shape), dtype)


def shapes(min_dims=0, max_dims=3, empty=True):
    """Shapes with short sides, from 0-d upwards."""
    return testing.shapes(min_dims, max_dims, [2, 3, 1, 4, 2, 3, 0] if empty else [2, 3, 1, 4])


@st.composite
def arrays(draw, shape=None, dtypes=FLOATS, ties=None, positive=False):
    """Arrays whose axes lie in any order in memory. `shape` is a tuple or a strategy."""
    shape = shape if isinstance(shape, tuple) else draw(shapes() if shape is None else shape)
    dtype, seed = draw(st.sampled_from(dtypes)), draw(st.integers(0, 999))
    ties = draw(st.booleans()) if ties is None else ties

    def filling(stored):
        return st.just(sample(stored, dtype, seed, ties, positive))

    return draw(testing.in_any_order(shape, filling))


@st.composite
def broadcastable(draw, count=2, **options):
    """Lists of arrays that broadcast together. The options are those of `arrays`."""
    return [draw(arrays(shape, **options)) for shape in draw(testing.broadcastable_shapes(count))]
