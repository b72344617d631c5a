import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.support import check_parity
from tinygrad_lite.ops.norms import vector_norm

ORDERS = [2, 1, 0, 3, 0.5, -1, -2.5, math.inf, -math.inf]


@pytest.mark.parametrize("p", ORDERS)
@pytest.mark.parametrize("shape", [(), (3, 4), (0, 2), (2, 3, 2)])
@pytest.mark.parametrize(("dim", "keepdim"), [(None, False), (-1, True), ((0, -1), False)])
@pytest.mark.some_raise
def test_matches_pytorch(torch, p, shape, dim, keepdim):
    def call(library, x):
        return (vector_norm if library is tl else torch.linalg.vector_norm)(x, p, dim, keepdim)

    check_parity(torch, call, np.random.default_rng(0).normal(size=shape), order=2)


@given(st.integers(0, 999), st.integers(-300, 300), st.sampled_from([2, 1, 3, 0.5, -2.5]))
def test_exact_at_any_scale(seed, exponent, p):
    array = np.random.default_rng(seed).normal(size=6) * 10.0**exponent
    x = tl.tensor(array, requires_grad=True)
    norm = vector_norm(x, p)
    norm.backward()
    with mpmath.workdps(40):
        want = mpmath.fsum(abs(mpmath.mpf(a)) ** p for a in array) ** (1 / mpmath.mpf(p))
        slopes = [math.copysign((abs(mpmath.mpf(a)) / want) ** (p - 1), a) for a in array]
    np.testing.assert_allclose([norm.item(), *x.grad.tolist()], [float(want), *slopes], 1e-14)


@pytest.mark.parametrize("p", ORDERS)
def test_zero_and_nan(p):
    x = tl.zeros(3, requires_grad=True)
    norm = vector_norm(x, p)
    norm.backward()
    assert (norm.item(), x.grad.tolist()) == (0, [0, 0, 0])
    assert vector_norm(tl.tensor([0.0, math.nan]), p).isnan()


def test_dtype_may_only_widen():
    assert vector_norm(tl.ones(2), dtype=tl.float64).item() == math.sqrt(2)
    with pytest.raises(RuntimeError, match="wider"):
        vector_norm(tl.ones(2).double(), dtype=tl.float32)


@pytest.mark.parametrize("p", [None, "fro", "nuc", 1, -1, 2, -2, 3, math.inf, -math.inf])
@pytest.mark.parametrize("shape", [(4,), (3, 4), (2, 3, 4)], ids=str)
@pytest.mark.parametrize("dim", [None, -1, (-1, 0)], ids=str)
@pytest.mark.some_raise
def test_vector_or_matrix_by_dims(torch, p, shape, dim):
    x = np.random.default_rng(0).normal(size=shape)
    check_parity(torch, lambda library, x: library.linalg.norm(x, p, dim, True), x)
    check_parity(torch, lambda library, x: x.norm(p, dim), x)
