import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import check_expression, raises
from tinygrad_lite.nn import functional as F


def cosine(x, y, eps):
    lengths = max(mpmath.norm(x), eps) * max(mpmath.norm(y), eps)
    value = mpmath.fdot(x, y) / lengths
    slopes = [
        b / lengths - (a * value / mpmath.fdot(a, a) if mpmath.norm(a) >= eps else 0 * a)
        for a, b in ((x, y), (y, x))
    ]
    return [value], *slopes


def distance(x, y, eps):
    difference = x - y + eps
    value = mpmath.norm(difference)
    return [value], difference / value, -difference / value


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 2e-6), ("float64", 1e-14)])
@pytest.mark.parametrize(
    ("function", "oracle"), [(F.cosine_similarity, cosine), (F.pairwise_distance, distance)]
)
@given(
    seed=st.integers(0, 999),
    length=st.integers(2, 40),
    sizes=st.tuples(*[st.just(0) | st.floats(-0.95, 0.95)] * 2),
    spread=st.sampled_from([1, 1e-4]),
    eps=st.sampled_from([0, 1e-8]),
)
def test_exact_at_any_scale(
    kernels, function, oracle, dtype, rtol, seed, length, sizes, spread, eps
):
    x, noise = np.random.default_rng(seed).normal(size=(2, 1, length))
    limits = np.finfo(dtype)
    arrays = [
        (rows * float(limits.max) ** size).astype(dtype)
        for rows, size in zip((x, (1 - spread) * x + spread * noise), sizes, strict=True)
    ]
    tensors = [tl.tensor(array, requires_grad=True) for array in arrays]
    value = function(*tensors, eps=eps)
    value.backward()
    with mpmath.workdps(60):
        wanted = oracle(*(mpmath.matrix(array[0].tolist()) for array in arrays), eps)
    for got, want in zip([value, *(tensor.grad for tensor in tensors)], wanted, strict=True):
        want = [float(number) for number in want]
        np.testing.assert_allclose(got.detach().numpy().ravel(), want, rtol, limits.tiny)


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize(
    "call",
    [
        "CosineSimilarity()(x, y)",
        "CosineSimilarity(-1, 1e-3)(x, y[0, 0])",
        "CosineSimilarity(0)(x[:1].abs() + 1, y)",
        "CosineSimilarity(0)(x[0, 0, 0], y[0, 0, 0])",
        "CosineSimilarity()(x[:, :0], y[:, :0])",
        "CosineSimilarity()(x.long(), y)",
        raises("CosineSimilarity()(x.long(), y.long())"),
        raises("CosineSimilarity(3)(x, y)"),
        raises("CosineSimilarity(eps=-1)(x, y)"),
        raises("CosineSimilarity()(x, y[:, :2])"),
        "PairwiseDistance()(x, y)",
        "PairwiseDistance(3, 0.1, True)(x, y[0])",
        "PairwiseDistance(keepdim=True)(x[0, 0, 0], y[0, 0, 0])",
        "PairwiseDistance()(x.long(), y.long())",
        "PairwiseDistance()(x[:0], y[:0])",
    ],
)
def test_matches_pytorch(torch, kernels, call, order):
    x, y = np.random.default_rng(0).normal(size=(2, 6, 5, 19))
    check_expression(torch, f"lib.nn.{call}", order, x=x, y=y)


@pytest.mark.parametrize("function", [F.cosine_similarity, F.pairwise_distance])
def test_nan_spoils_only_its_own_row(kernels, function):
    x = tl.tensor([[math.nan, 1.0], [1.0, 2.0]])
    assert function(x, tl.zeros(2, 2)).isnan().tolist() == [True, False]


def test_zero_vectors_have_finite_gradients(kernels):
    x = tl.zeros(1, 2, requires_grad=True)
    total = F.cosine_similarity(x, tl.tensor([[0.0, 3.0]]), eps=0.5)
    total = total + F.pairwise_distance(x, tl.zeros(2), eps=0)
    total.backward()
    assert (total.item(), x.grad.tolist()) == (0, [[0, 2]])


def test_an_overflowing_difference_keeps_its_direction(kernels):
    x = tl.tensor([[1e308, 0], [3, 4]], dtype=tl.float64, requires_grad=True)
    distances = F.pairwise_distance(x, -x.detach(), eps=0)
    distances.sum().backward()
    assert distances.tolist() == [math.inf, 10]
    np.testing.assert_allclose(x.grad.numpy(), [[1, 0], [0.6, 0.8]], 1e-15)


@pytest.mark.parametrize("name", ["cosine_similarity", "pairwise_distance"])
@pytest.mark.no_slopes
def test_many_blocks_of_transposed_float32_rows(torch, name):
    x, y = np.random.default_rng(0).normal(size=(2, 70, 400)).astype(np.float32)
    check_expression(torch, f"lib.nn.functional.{name}(x.T.detach(), y.T)", 1, x=x, y=y)


@pytest.mark.parametrize("p", [1, 2, 3])
@pytest.mark.parametrize("dtype", [tl.float32, tl.float64], ids=str)
def test_normalize_survives_a_norm_that_overflows(kernels, dtype, p):
    x = tl.tensor([[1.0, -1.0, 1.0], [0.0, 0.0, 0.0]], dtype=dtype)
    huge = (x * tl.finfo(dtype).max).requires_grad_()
    units = F.normalize(huge, p)
    np.testing.assert_allclose(units.detach().numpy(), x.numpy() / 3 ** (1 / p), rtol=1e-6)
    units.sum().backward()
    assert huge.grad.isfinite().all()


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, 3, -1, np.inf])
@pytest.mark.parametrize("eps", [1e-12, 2.0])
def test_normalize_has_the_gradients_of_pytorch(torch, kernels, p, eps):
    call = f"lib.nn.functional.normalize(x, float('{p}'), 1, {eps})"
    check_expression(torch, call, 1, x=sample((6, 4, 3)))
