"""Hypothesis strategies for NumPy arrays that are small and awkward."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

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
    sides = st.sampled_from([2, 3, 1, 4, 2, 3, 0] if empty else [2, 3, 1, 4])
    return st.lists(sides, min_size=min_dims, max_size=max_dims).map(tuple)


@st.composite
def arrays(draw, shape=None, dtypes=FLOATS, ties=None, positive=False):
    """Arrays whose axes lie in any order in memory. `shape` is a tuple or a strategy."""
    shape = shape if isinstance(shape, tuple) else draw(shapes() if shape is None else shape)
    order = draw(st.permutations(range(len(shape))))
    dtype, seed = draw(st.sampled_from(dtypes)), draw(st.integers(0, 999))
    ties = draw(st.booleans()) if ties is None else ties
    stored = sample([shape[axis] for axis in order], dtype, seed, ties, positive)
    return stored.transpose(np.argsort(order).tolist())


@st.composite
def broadcastable(draw, count=2, **options):
    """Lists of arrays that broadcast together. The options are those of `arrays`."""
    found = draw(hnp.mutually_broadcastable_shapes(num_shapes=count, max_dims=3, max_side=3))
    return [draw(arrays(shape, **options)) for shape in found.input_shapes]


def dims(ndim):
    """One dimension, counted from either end."""
    return st.integers(-max(ndim, 1), max(ndim, 1) - 1)


def dim_tuples(ndim):
    """One or more different dimensions."""
    return st.lists(dims(ndim), min_size=1, unique_by=lambda dim: dim % max(ndim, 1)).map(tuple)
