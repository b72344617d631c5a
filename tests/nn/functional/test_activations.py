import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from scipy import special

import tinygrad_lite as tl
from tests.strategies import arrays, sample
from tests.support import check_parity, raises
from tinygrad_lite.nn import functional as F

IN_PLACE = [
    ("relu6",), ("leaky_relu", 0.2), ("elu",), ("elu", 0.5), ("selu",), ("celu", 2.0),
    ("silu",), ("mish",), ("hardtanh",), ("hardtanh", -2, 0.5), ("hardsigmoid",),
    ("hardswish",), ("threshold", 1.0, -7.0),
]  # fmt: skip
POINTWISE = [
    *IN_PLACE, ("gelu",), ("tanh_gelu",), ("softsign",), ("tanhshrink",), ("hardshrink",),
    ("hardshrink", 1.0), ("softshrink",), ("softshrink", 1.0), ("celu", -1.5),
]  # fmt: skip
KINKS = np.array([-3, -2, -1, -0.5, 0, 0.5, 1, 3, 6], "float32")


def activate(library, x, name, *options, **keywords):
    if name == "tanh_gelu":
        return library.nn.functional.gelu(x, approximate="tanh")
    return getattr(library.nn.functional, name)(x, *options, **keywords)


def value_and_slope(row, points):
    x = tl.tensor(points, requires_grad=True)
    y = activate(tl, x, *row)
    y.sum().backward()
    return y.detach().numpy(), x.grad.numpy()


def order_for(row):
    return 1 if row[0] == "hardsigmoid" else 2  # PyTorch has no second derivative for it


@pytest.mark.parametrize("row", POINTWISE, ids=str)
@settings(max_examples=settings().max_examples // 3)
@given(x=arrays(ties=False))
def test_matches_pytorch(torch, row, x):
    if row[0] == "hardsigmoid":
        x = x.astype("float32")  # PyTorch's slope is a float32 1/6 even in float64
    check_parity(torch, lambda lib, x: activate(lib, 4 * x, *row), x, order=order_for(row))


@pytest.mark.parametrize("row", POINTWISE, ids=str)
def test_matches_pytorch_at_kinks_on_a_long_input(torch, kernels, row):
    x = np.concatenate([KINKS, np.linspace(-12, 12, 4000, dtype="float32")])
    check_parity(torch, lambda lib, x: activate(lib, x, *row), x)


@pytest.mark.parametrize("row", IN_PLACE, ids=str)
@pytest.mark.parametrize("order", [0, 1])
def test_in_place_writes_to_its_input(torch, row, order):
    def call(library, x):
        y = x * 1
        assert activate(library, y, *row, inplace=True) is y
        return y

    check_parity(torch, call, KINKS + np.float32(0.25), order=order)
    with pytest.raises(RuntimeError, match="leaf"):
        activate(tl, tl.ones(2, requires_grad=True), *row, inplace=True)


INF = math.inf
LIMITS = {  # values and then slopes, on the far left and right
    ("gelu",): (0, INF, 0, 1),
    ("tanh_gelu",): (0, INF, 0, 1),
    ("silu",): (0, INF, 0, 1),
    ("mish",): (0, INF, 0, 1),
    ("hardswish",): (0, INF, 0, 1),
    ("hardsigmoid",): (0, 1, 0, 0),
    ("relu6",): (0, 6, 0, 0),
    ("elu",): (-1, INF, 0, 1),
    ("softsign",): (-1, 1, 0, 0),
    ("tanhshrink",): (-INF, INF, 1, 1),
    ("softshrink",): (-INF, INF, 1, 1),
    ("hardshrink",): (-INF, INF, 1, 1),
}


@pytest.mark.parametrize("row", LIMITS, ids=str)
@pytest.mark.parametrize(("dtype", "copies"), [("float64", 1), ("float32", 1), ("float32", 800)])
def test_infinities_give_limits_and_nan_stays(row, dtype, copies):
    huge = np.finfo(dtype).max
    points = np.tile(np.array([-INF, INF, -huge, huge, math.nan], dtype), copies)
    values, slopes = value_and_slope(row, points)
    assert (*values[:2], *slopes[:2]) == LIMITS[row]
    assert list(values[2:4]) == list(np.clip(LIMITS[row][:2], -huge, huge))
    assert tuple(slopes[2:4]) == LIMITS[row][2:]
    assert np.isnan(values[4])


@pytest.mark.parametrize("row", LIMITS, ids=str)
def test_second_derivatives_vanish_far_out(row):
    x = tl.tensor([-INF, -1e30, -1e4, 1e4, 1e30, INF], requires_grad=True)
    (slope,) = tl.autograd.grad(activate(tl, x, *row).sum(), x, create_graph=True)
    (slope.sum() + x[2] * 0).backward()
    assert x.grad.abs().max() < 1e-11


def tanh_gelu(x):
    return x * (1 + mpmath.tanh(mpmath.sqrt(2 / mpmath.pi) * (x + 0.044715 * x**3))) / 2


EXACT = {
    "gelu": lambda x: x * mpmath.ncdf(x),
    "tanh_gelu": tanh_gelu,
    "silu": lambda x: x / (1 + mpmath.exp(-x)),
    "mish": lambda x: x * mpmath.tanh(mpmath.log1p(mpmath.exp(x))),
    "elu": lambda x: mpmath.expm1(x) if x < 0 else x,
}


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize(
    ("dtype", "copies", "tolerance"), [("float64", 1, 1e-13), ("float32", 500, 2e-5)]
)
def test_tails_keep_their_digits(name, dtype, copies, tolerance):
    points = np.array([-9, -6, -3, -1e-10, 1e-10, 4, 15, 25], dtype)
    values, slopes = value_and_slope((name,), np.tile(points, copies))
    with mpmath.workdps(80):
        for point, value, slope in zip(points.tolist(), values, slopes, strict=False):
            exact = mpmath.taylor(EXACT[name], mpmath.mpf(point), 1, chop=False)
            assert [value, slope] == pytest.approx(list(map(float, exact)), tolerance, 0)


@pytest.mark.parametrize(
    "name", ["relu6", "hardtanh", "softsign", raises("gelu"), raises("silu"), raises("elu")]
)
def test_integers_are_taken_or_refused_as_in_pytorch(torch, name):
    check_parity(torch, lambda lib, x: activate(lib, x, name), np.arange(-8, 8))


@pytest.mark.parametrize("count", [1, 3])
@given(x=arrays(dtypes=["float32"]))
def test_prelu_matches_pytorch(torch, count, x):
    weight = sample((count,), "float32")
    order = 2 if x.all() else 1  # there is no second derivative at the kink
    check_parity(torch, lambda lib, *both: lib.nn.functional.prelu(*both), x, weight, order=order)


@pytest.mark.parametrize("name", ["glu", "softmin"])
@pytest.mark.parametrize("dim", [0, -1])
@given(x=arrays())
def test_along_a_dimension_matches_pytorch(torch, name, dim, x):
    check_parity(torch, lambda lib, x: activate(lib, x, name, dim), x, order=2)


@pytest.mark.parametrize("options", [{}, {"p": 1, "dim": 0}, {"p": 3, "dim": -1, "eps": 1.7}])
@given(x=arrays(ties=False))
def test_normalize_matches_pytorch(torch, options, x):
    check_parity(torch, lambda lib, x: activate(lib, x, "normalize", **options), x, order=2)


def test_normalize_takes_zero_and_huge_vectors():
    unit = F.normalize(tl.tensor([[0.0, 0.0], [3e30, 4e30]]))
    np.testing.assert_allclose(unit.numpy(), [[0, 0], [0.6, 0.8]], 1e-6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: F.gelu(x, "erf"), RuntimeError, "'none' or 'tanh'"),
        (lambda x: F.celu(x, 0), RuntimeError, "must not be 0"),
        (lambda x: F.softshrink(x, -1), RuntimeError, "at least 0"),
        (lambda x: F.hardtanh(x, 1, -1), ValueError, "greater than"),
        (lambda x: F.glu(x), RuntimeError, "must be even"),
        (lambda x: F.prelu(x, tl.ones(2)), RuntimeError, "3 channels"),
        (lambda x: F.prelu(x, tl.ones(3).double()), RuntimeError, "same dtype"),
    ],
)
def test_bad_options_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call(tl.ones(2, 3))


def test_the_compiled_float32_gelu_is_accurate_over_its_whole_range():
    points = np.linspace(-13, 13, 20001, dtype="float32")
    x = points.astype("float64")
    error = abs(F.gelu(tl.from_numpy(points)).numpy() - x * special.ndtr(x))
    # The exponential magnifies the rounding of x² / 2.
    assert (error <= abs(x * special.ndtr(x)) * (6e-7 + 4e-8 * x * x)).all()


def test_glu_matches_pytorch_on_a_large_input(torch):
    check_parity(torch, lambda lib, x: activate(lib, x, "glu"), sample((70, 128), "float32"))
