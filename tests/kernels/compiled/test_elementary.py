import mpmath
import numpy as np
import pytest

from tinygrad_lite.kernels.pointwise import Loop

MOST_ULPS = {"exp": 1.5, "expm1": 3, "log": 1.5, "log1p": 3, "tanh": 4}
ALL_FUNCTIONS = Loop(lambda x: [getattr(np, name)(x) for name in MOST_ULPS])


def vector_function(name, x):
    return ALL_FUNCTIONS([x])[1][list(MOST_ULPS).index(name)]


def sample(dtype, count):
    """Every magnitude, the ranges where results vary most, and both sides of each threshold."""
    random, info = np.random.default_rng(0), np.finfo(dtype)
    limits = np.array([info.smallest_subnormal, info.tiny, info.eps, info.max], np.float64)
    others = [0.25, 0.125, 1, 20, 40, np.log(2) / 2, 0.5**0.5, 2**0.5, 2**0.5 - 1, 1 - 0.5**0.5]
    edges = np.concatenate([limits, np.log(limits), others]).astype(dtype)
    edges = np.concatenate([edges, np.nextafter(edges, info.max), np.nextafter(edges, -info.max)])
    parts = [
        np.frombuffer(random.bytes(count * info.bits // 8), dtype),
        random.uniform(-2, 2, count),
        random.uniform(-45, 45, count),
        random.uniform(np.log(limits[0]) - 2, np.log(limits[-1]) + 2, count),
        random.uniform(0, limits[1], count // 10),
        1 + random.normal(size=count) * 2.0 ** -random.integers(0, info.nmant, count),
        edges,
        -edges,
    ]
    x = np.concatenate([part.astype(dtype) for part in parts])
    return x[np.isfinite(x)]


@pytest.mark.parametrize("name", MOST_ULPS)
def test_float32_error_in_ulps(name):
    x = sample(np.float32, 200_000)
    got = vector_function(name, x)
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(x.astype(np.float64))
        rounded = exact.astype(np.float32)
        ulps = abs(got - exact) / np.spacing(abs(rounded))
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    assert ulps[finite].max() <= MOST_ULPS[name], x[finite][ulps[finite].argmax()]


@pytest.mark.parametrize("name", MOST_ULPS)
def test_float64_error_in_ulps(name):
    x = sample(np.float64, 600)
    got = vector_function(name, x)
    with np.errstate(all="ignore"):
        rounded = getattr(np, name)(x)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    with mpmath.workprec(100):
        for argument, ours, near in zip(x[finite], got[finite], rounded[finite], strict=True):
            error = abs(getattr(mpmath, name)(argument) - ours)
            assert error / np.spacing(abs(near)) <= MOST_ULPS[name], argument


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", MOST_ULPS)
def test_zeros_infinities_and_nan_are_exact(name, dtype):
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], dtype)
    with np.errstate(all="ignore"):
        want = getattr(np, name)(x)
    got = vector_function(name, x)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[:2]), np.signbit(want[:2]))
