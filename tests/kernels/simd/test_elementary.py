"""The error of every vector function, those of the neighbouring modules included."""

import mpmath
import numpy as np
import pytest
from scipy import special

from tests.kernels.loops import run_loop
from tinygrad_lite.kernels.elementwise.formula import Loop

MOST_ULPS = {
    "exp": 1.5, "exp2": 1.5, "expm1": 3, "log": 1.5, "log2": 2.5, "log10": 2.5, "log1p": 3,
    "sinh": 3, "cosh": 2, "tanh": 4, "arcsinh": 4, "arccosh": 4, "arctanh": 4,
    "sin": 2, "cos": 2, "tan": 4, "arcsin": 4, "arccos": 4, "arctan": 2.5, "erf": 2, "erfc": 6,
}  # fmt: skip
UFUNCS = {name: getattr(np, name, None) or getattr(special, name) for name in MOST_ULPS}
EXACT = {"exp2": lambda x: mpmath.power(2, x), "log2": lambda x: mpmath.log(x, 2)}
ALL_FUNCTIONS = Loop(lambda x: [ufunc(x) for ufunc in UFUNCS.values()])

OF_TWO = [np.power, np.arctan2, np.hypot, np.fmod, np.remainder, np.floor_divide]
ALL_OF_TWO = Loop(lambda x, y: [ufunc(x, y) for ufunc in OF_TWO])

both_dtypes = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def vector_function(name, x):
    return run_loop(ALL_FUNCTIONS, [x])[1][list(MOST_ULPS).index(name)]


def sample(dtype, count):
    """Every magnitude, the ranges where results vary most, and both sides of each threshold."""
    random, info = np.random.default_rng(0), np.finfo(dtype)
    limits = np.array([info.smallest_subnormal, info.tiny, info.eps, info.max], np.float64)
    others = [0.25, 0.125, 1, 20, 40, np.log(2) / 2, 0.5**0.5, 2**0.5, 2**0.5 - 1, 1 - 0.5**0.5]
    others += [0.5, 4, 6, 10.1, 27.3, 2**17, 2**40, 2**56, np.log(limits[-1]) + 0.69]
    edges = np.concatenate([limits, np.log(limits), others]).astype(dtype)
    edges = np.concatenate([edges, np.nextafter(edges, info.max), np.nextafter(edges, -info.max)])
    parts = [
        np.frombuffer(random.bytes(count * info.bits // 8), dtype),
        random.uniform(-2, 2, count),
        random.uniform(-45, 45, count),
        random.uniform(np.log(limits[0]) - 2, np.log(limits[-1]) + 2, count),
        random.uniform(0, limits[1], count // 10),
        1 + random.normal(size=count) * 2.0 ** -random.integers(0, info.nmant, count),
        np.rint(2 ** random.uniform(0, info.nmant, count)) * (np.pi / 2),
        edges,
        -edges,
    ]
    x = np.concatenate([part.astype(dtype) for part in parts])
    return x[np.isfinite(x)]


@pytest.mark.parametrize("name", MOST_ULPS)
def test_float32_error_in_ulps(name):
    x = sample(np.float32, 30_000)
    got = vector_function(name, x)
    with np.errstate(all="ignore"):
        exact = UFUNCS[name](x.astype(np.float64))
        rounded = exact.astype(np.float32)
        ulps = abs(got - exact) / np.spacing(abs(rounded))
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    assert ulps[finite].max() <= MOST_ULPS[name], x[finite][ulps[finite].argmax()]


@pytest.mark.parametrize("name", MOST_ULPS)
def test_float64_error_in_ulps(name):
    x = sample(np.float64, 200)
    got = vector_function(name, x)
    with np.errstate(all="ignore"):
        rounded = UFUNCS[name](x)
    # Far out, mpmath's error function overflows on the way to its limit.
    plain = ~np.isfinite(rounded) | (name.startswith("erf") & (abs(x) > 30))
    np.testing.assert_array_equal(got[plain], rounded[plain])
    function = EXACT.get(name) or getattr(mpmath, name.replace("arc", "a"))
    with mpmath.workprec(100):
        for argument, ours, near in zip(x[~plain], got[~plain], rounded[~plain], strict=True):
            error = abs(function(argument) - ours)
            assert error / np.spacing(abs(near)) <= MOST_ULPS[name], argument


@both_dtypes
@pytest.mark.parametrize("name", MOST_ULPS)
def test_zeros_infinities_and_nan_are_exact(name, dtype):
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], dtype)
    with np.errstate(all="ignore"):
        want = UFUNCS[name](x.astype(np.float64)).astype(dtype)
    got = vector_function(name, x)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@both_dtypes
def test_whole_powers_are_exact(dtype):
    n = np.arange(-30, 31, dtype=dtype)
    powers_of_ten = np.array([f"1e{power:.0f}" for power in n], dtype)
    np.testing.assert_array_equal(vector_function("exp2", n), 2**n)
    np.testing.assert_array_equal(vector_function("log2", 2**n), n)
    np.testing.assert_array_equal(vector_function("log10", powers_of_ten), n)


@both_dtypes
def test_powers_keep_their_digits_up_to_overflow(dtype):
    random, reach = np.random.default_rng(0), np.log(np.finfo(dtype).max) - 2
    x = np.exp(random.normal(size=20_000) * 3.0 ** random.integers(-6, 3, 20_000)).astype(dtype)
    x = x[x != 1]
    y = (random.uniform(-reach, reach, x.size) / np.log(x)).astype(dtype)
    want = (x.astype(np.float64) ** y).astype(dtype)
    np.testing.assert_array_max_ulp(run_loop(ALL_OF_TWO, [x, y])[1][0], want, 3)


@both_dtypes
def test_functions_of_two_arguments(dtype):
    awkward = [0, 0.1, 0.3, 1, 3, 7, 1e-40, 2**24 - 1, 2**53 - 1, 1e38, np.inf, np.nan]
    values = np.concatenate([awkward, np.negative(awkward), sample(dtype, 30)]).astype(dtype)
    x, y = np.meshgrid(values, values)
    for ufunc, got in zip(OF_TWO, run_loop(ALL_OF_TWO, [x, y])[1], strict=True):
        with np.errstate(all="ignore"):
            if ufunc in (np.power, np.arctan2, np.hypot):
                want = ufunc(x.astype(np.float64), y).astype(dtype)
                np.testing.assert_array_max_ulp(got[want == want], want[want == want], 3)
                np.testing.assert_array_equal(np.isnan(got), np.isnan(want))
            else:
                want = ufunc(x, y)
                np.testing.assert_array_equal(got, want, ufunc.__name__)
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))
