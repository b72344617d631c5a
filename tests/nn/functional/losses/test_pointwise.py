"""The pointwise losses against mpmath, over the whole range of each dtype."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import example, given, strategies as st

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.nn.functional.losses.table import DTYPES, each

RELATIVE = {"float32": 2e-6, "float64": 1e-14}
dtypes = pytest.mark.parametrize("dtype", DTYPES)
pytestmark = [pytest.mark.usefixtures("kernels"), pytest.mark.filterwarnings("ignore:reduction")]


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(60):
        yield


def floats(dtype, *bounds):
    return st.floats(*bounds, allow_nan=False, allow_infinity=False, width=np.finfo(dtype).bits)


def logits(dtype):
    return floats(dtype) | floats(dtype, -800, 800) | floats(dtype, -40, 40)


def leaf(values, dtype):
    return tl.from_numpy(np.array(values, dtype)).requires_grad_()


def assert_exact(tensor, wanted, scale=None):
    """Compare relatively, or relative to `scale` where terms of that size cancel."""
    got = tensor.detach().numpy().ravel()
    limits = np.finfo(got.dtype)
    for ours, exact in zip(got.tolist(), wanted, strict=True):
        allowed = RELATIVE[got.dtype.name] * abs(exact if scale is None else scale)
        if abs(exact) > float(limits.max):
            assert ours * mpmath.sign(exact) >= float(limits.max)
        else:
            assert abs(mpmath.mpf(ours) - exact) <= allowed + float(limits.tiny), (ours, exact)


def softplus(x):
    return mpmath.log1p(mpmath.exp(-abs(x))) + max(x, 0)


def sigmoid(x):
    return 1 / (1 + mpmath.exp(-x))


@dtypes
@given(data=st.data())
def test_softplus_and_logsigmoid_tails(dtype, data):
    values = data.draw(st.lists(logits(dtype), min_size=1, max_size=4))
    x = leaf(values * 5000, dtype)  # long enough for the compiled loops
    for function, sign in [(lambda x: F.softplus(x, threshold=math.inf), 1), (F.logsigmoid, -1)]:
        out = function(x)
        (slope,) = tl.autograd.grad(out.sum(), x)
        assert_exact(out[: len(values)], [sign * softplus(sign * value) for value in values])
        assert_exact(slope[: len(values)], [sigmoid(sign * value) for value in values])


@dtypes
@given(data=st.data(), y=st.sampled_from([0, 0.25, 1]), boost=st.sampled_from([None, 0.125, 3]))
def test_confident_logits(dtype, data, y, boost):
    x = data.draw(logits(dtype))
    input, target = leaf([x], dtype), leaf([y], dtype)
    pos_weight = boost and leaf([boost], dtype).detach()
    loss = F.binary_cross_entropy_with_logits(input, target, pos_weight=pos_weight)
    loss.backward()
    positive = (boost or 1) * y
    assert_exact(loss, [positive * softplus(-x) + (1 - y) * softplus(x)])
    up, down = (1 - y) * sigmoid(x), positive * sigmoid(-x)
    assert_exact(input.grad, [up - down], up + down)
    if boost is None:
        assert_exact(target.grad, [-x])


@pytest.mark.parametrize("boost", [None, 3.0])
def test_infinite_logits(boost):
    x, y = leaf([math.inf, -math.inf] * 2, "float32"), tl.tensor([1.0, 0.0, 0.0, 1.0])
    pos_weight = boost and tl.full((4,), boost)
    losses = F.binary_cross_entropy_with_logits(x, y, reduction="none", pos_weight=pos_weight)
    losses.sum().backward()
    assert losses.tolist() == [0, 0, math.inf, math.inf]
    assert x.grad.tolist() == [0, 0, 1, -(boost or 1)]


@dtypes
@given(data=st.data(), y=st.sampled_from([0, 0.25, 1]), count=st.sampled_from([1, 64]))
def test_extreme_probabilities(dtype, data, y, count):
    limits = np.finfo(dtype)
    edges = [0, 1, 1 - limits.epsneg, limits.smallest_subnormal, limits.tiny / 32]
    p = mpmath.mpf(data.draw(floats(dtype, 0, 1) | st.sampled_from(edges).map(float)))
    input = leaf([p] * count, dtype)
    loss = F.binary_cross_entropy(input, leaf([y] * count, dtype))
    loss.backward()
    assert_exact(loss, [-y * max(mpmath.log(p), -100) - (1 - y) * max(mpmath.log1p(-p), -100)])
    assert input.grad.isfinite().all()
    if 0 < p < 1 and y / p / count < float(limits.max):
        up, down = (1 - y) / (1 - p) / count, y / p / count
        assert_exact(input.grad[0], [up - down], up + down)


@dtypes
@given(data=st.data())
def test_kl_div_with_zero_targets(dtype, data):
    p, log_q = data.draw(floats(dtype, 0, 1)), -abs(data.draw(logits(dtype)))
    input = leaf([log_q, log_q, -math.inf], dtype)
    loss = F.kl_div(input, leaf([p, 0, 0], dtype), reduction="sum")
    loss.backward()
    own, cross = p * mpmath.log(p or 1), p * mpmath.mpf(log_q)
    assert_exact(loss, [own - cross], own + cross)
    assert_exact(input.grad, [-p, 0, 0])


def test_kl_div_with_infinite_log_targets():
    x, y = tl.tensor([-math.inf, -1, -math.inf]), tl.tensor([-math.inf, -math.inf, -1e4])
    assert F.kl_div(x, y, reduction="none", log_target=True).tolist() == [0, 0, math.inf]


def huber(d):
    return (d * d / 2, d) if abs(d) <= 2 else (2 * abs(d) - 2, 2 * mpmath.sign(d))


# Each loss, and its value and slope for a difference d.
REGRESSION = {
    "mse": (F.mse_loss, lambda d: (d * d, 2 * d)),
    "l1": (F.l1_loss, lambda d: (abs(d), mpmath.sign(d))),
    "huber": (tl.nn.HuberLoss(delta=2.0), huber),
    "smooth_l1": (tl.nn.SmoothL1Loss(beta=2.0), lambda d: [part / 2 for part in huber(d)]),
}


@each(REGRESSION, "case")
@dtypes
@given(data=st.data())
def test_means_of_overflowing_terms(case, dtype, data):
    largest = float(np.finfo(dtype).max)
    huge = [largest, -largest, largest / 2, 2 * math.sqrt(largest), math.sqrt(largest) / 2, 0]
    numbers = st.sampled_from(huge) | floats(dtype)
    pairs = data.draw(st.lists(st.tuples(numbers, numbers), min_size=1, max_size=6))
    x, y = (leaf(column, dtype) for column in zip(*pairs, *[(1, 0.5)] * 5, strict=True))
    loss = case[0](x, y)
    loss.backward()
    terms = [case[1](mpmath.mpf(a) - b) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    assert_exact(loss, [sum(value for value, _ in terms) / len(terms)])
    if loss.isfinite():
        assert_exact(x.grad, [slope / len(terms) for _, slope in terms])


@dtypes
@given(fraction=st.floats(0.01, 1), boost=st.sampled_from([None, 3]))
@example(fraction=1, boost=3)
def test_mean_of_overflowing_logits(dtype, fraction, boost):
    x = leaf([-fraction * float(np.finfo(dtype).max)] * 2 + [1000] * 6, dtype)
    y = leaf([1] * 8, dtype)
    pos_weight = boost and tl.full_like(x, boost)
    loss = F.binary_cross_entropy_with_logits(x, y, pos_weight=pos_weight)
    loss.backward()
    slope = -(boost or 1) / 8
    assert_exact(loss, [2 * slope * x[0].item()])
    assert_exact(x.grad, [slope] * 2 + [0] * 6)
    assert_exact(y.grad[0], [slope * x[0].item()])


@each(REGRESSION, "case")
@dtypes
def test_long_batches(case, dtype):
    x = leaf(np.full(1_000_003, 0.1), dtype)
    assert_exact(case[0](x, leaf(np.zeros(len(x)), dtype)), [case[1](mpmath.mpf(x[0].item()))[0]])


OPERANDS = {
    "mse": (lambda x, y, w: F.mse_loss(x, y, weight=w), 3),
    "l1": (F.l1_loss, 2),
    "huber": (F.huber_loss, 2),
    "bce": (F.binary_cross_entropy, 3),
    "logits": (lambda x, y, w, b: F.binary_cross_entropy_with_logits(x, y, w, pos_weight=b), 4),
    "kl": (F.kl_div, 2),
    "kl-log": (lambda x, y: F.kl_div(x, y, log_target=True), 2),
    "poisson": (F.poisson_nll_loss, 2),
    "gaussian": (F.gaussian_nll_loss, 3),
    "soft margin": (F.soft_margin_loss, 2),
    "hinge": (F.hinge_embedding_loss, 2),
    "ranking": (F.margin_ranking_loss, 3),
    "focal": (F.sigmoid_focal_loss, 2),
    "categorical": (F.categorical_cross_entropy, 2),
}


@each(OPERANDS, "case")
@pytest.mark.parametrize("others", [0.0, 1.0])
def test_nan_in_any_operand_gives_nan(case, others):
    loss, count = case
    for spoiled in range(count):
        operands = [[math.nan if place == spoiled else others, 1] for place in range(count)]
        assert loss(*map(tl.tensor, operands)).isnan()
