"""The softmax family against mpmath, element by element, on the rows that usually go wrong."""

import tracemalloc

import mpmath
import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.nn.functional.losses.table import DTYPES, each, seeds

RELATIVE = {"float32": 2e-6, "float64": 1e-14}
pytestmark = [pytest.mark.usefixtures("kernels"), pytest.mark.parametrize("dtype", DTYPES)]
classes = st.sampled_from([2, 3, 17, 60])


def confident(random, shape, info):
    logits = random.normal(size=shape)
    logits[:, 0] += random.uniform(10, -0.9 * np.log(info.tiny), shape[0])
    return logits


def spread_out(random, shape, info):
    return random.uniform(-0.45, 0.45, shape) * np.log(info.tiny)


def offset(random, shape, info):
    return random.normal(size=shape) * 3 + random.choice([-1, 1]) * 10 ** random.uniform(2, 9)


def huge(random, shape, info):
    return random.uniform(-1, 1, shape) * float(info.max) ** random.choice([0.5, 1])


def masked(random, shape, info):
    logits = np.where(random.random(shape) < 0.5, -np.inf, random.normal(size=shape) * 5)
    logits[:, 0] = random.normal(size=shape[0])
    return logits


KINDS = {kind.__name__: kind for kind in (confident, spread_out, offset, huge, masked)}


def draw(kind, seed, classes, dtype):
    return kind(np.random.default_rng(seed), (3, classes), np.finfo(dtype)).astype(dtype)


def exact(logits):
    """Return the logsumexp, log p, p and 1 - p of one row."""
    x = [mpmath.mpf(float(value)) for value in logits]
    top = x.index(max(x))
    terms = [mpmath.exp(max(value - x[top], -5000)) for value in x]
    rest = mpmath.fsum(terms[:top] + terms[top + 1 :])
    p = [term / (1 + rest) for term in terms]
    complement = [rest / (1 + rest) if at == top else 1 - p[at] for at in range(len(x))]
    excess = mpmath.log1p(rest)
    return x[top] + excess, [value - x[top] - excess for value in x], p, complement


def assert_exact(tensor, wanted, dtype):
    with np.errstate(over="ignore"):
        wanted = np.array(wanted, object).astype(float)
        wanted = np.where(np.isinf(wanted.astype(dtype)), wanted.astype(dtype), wanted)
    got = tensor.detach().numpy()
    assert got.dtype == dtype
    np.testing.assert_allclose(got.astype(float), wanted, RELATIVE[dtype], np.finfo(dtype).tiny)


@pytest.fixture(autouse=True)
def _many_digits():
    with mpmath.workdps(50):
        yield


def through_nll(logits, labels, **options):
    return F.nll_loss(F.log_softmax(logits, 1), labels, **options)


def through_dense_gradient(logits, labels, **options):
    return F.nll_loss(F.log_softmax(logits, 1).clone(), labels, **options)


def through_one_hot(logits, labels, **options):
    return F.cross_entropy(logits, tl.eye(logits.shape[1], dtype=logits.dtype)[labels], **options)


@each(KINDS, "kind")
@pytest.mark.parametrize(
    "loss", [F.cross_entropy, through_nll, through_dense_gradient, through_one_hot]
)
@given(seed=seeds, classes=classes)
def test_cross_entropy(kind, loss, dtype, seed, classes):
    array = draw(kind, seed, classes, dtype)
    labels = [0, int(array[1].argmax()), int(np.flatnonzero(array[2] > -np.inf)[-1])]
    logits = tl.tensor(array, requires_grad=True)
    losses = loss(logits, tl.tensor(labels), reduction="none")
    losses.sum().backward()
    for row, label in enumerate(labels):
        _, log_p, p, complement = exact(array[row])
        assert_exact(losses[row], -log_p[label], dtype)
        assert_exact(logits.grad[row], [*p[:label], -complement[label], *p[label + 1 :]], dtype)


@each(KINDS, "kind")
@given(seed=seeds, classes=classes)
def test_softmax_log_softmax_and_logsumexp(kind, dtype, seed, classes):
    array = draw(kind, seed, classes, dtype)
    logits = tl.tensor(array, requires_grad=True)
    logits.logsumexp(1).sum().backward()
    totals, log_p, p, _ = zip(*map(exact, array), strict=True)
    assert_exact(logits.softmax(1), p, dtype)
    assert_exact(logits.log_softmax(1), log_p, dtype)
    assert_exact(logits.grad, p, dtype)
    # Near 0, logsumexp is a difference of larger numbers, and has only absolute accuracy.
    far = [row for row, total in enumerate(totals) if abs(total) > 1]
    assert_exact(logits.logsumexp(1)[far], [totals[row] for row in far], dtype)


@given(
    seed=seeds,
    junk=st.sampled_from([np.nan, np.inf, -np.inf]),
    smoothing=st.sampled_from([0, 0.25]),
)
def test_ignored_rows_may_hold_anything(dtype, seed, junk, smoothing):
    array = draw(offset, seed, 5, dtype)
    array[1] = junk
    logits, clean = (tl.tensor(rows, requires_grad=True) for rows in (array, array[[0, 2]]))
    loss = F.cross_entropy(logits, tl.tensor([3, -100, 1]), label_smoothing=smoothing)
    wanted = F.cross_entropy(clean, tl.tensor([3, 1]), label_smoothing=smoothing)
    (loss + wanted).backward()
    assert_exact(loss, wanted.item(), dtype)
    assert_exact(logits.grad[[0, 2]], clean.grad.tolist(), dtype)
    assert logits.grad[1].tolist() == [0] * 5


@given(share=st.floats(0.3, 0.9))
def test_a_mean_is_finite_where_its_sum_and_one_term_overflow(dtype, share):
    largest = float(np.array(share * float(np.finfo(dtype).max), dtype))
    logits = tl.tensor(np.array([[largest, -largest], [largest, 0], [0, 0], [0, 0]], dtype))
    assert_exact(F.cross_entropy(logits, tl.ones(4).long()), 0.75 * largest, dtype)


@pytest.mark.parametrize(("rows", "classes"), [(2, 200_003), (300_001, 3)])
def test_long_sums_lose_nothing(dtype, rows, classes):
    row = np.full(classes, 0.1, dtype)
    row[0] = 1.7
    logits = tl.tensor(np.tile(row, (rows, 1)), requires_grad=True)
    loss = F.cross_entropy(logits, tl.zeros(rows, dtype=tl.int64))
    loss.backward()
    rest = (classes - 1) * mpmath.exp(mpmath.mpf(float(row[1])) - float(row[0]))
    assert_exact(loss, mpmath.log1p(rest), dtype)
    assert_exact(
        logits.grad[-1, :2] * rows, [-rest / (1 + rest), rest / (classes - 1) / (1 + rest)], dtype
    )


@pytest.mark.parametrize(
    "loss", [F.cross_entropy, through_nll, through_dense_gradient, through_one_hot]
)
def test_nan_spoils_its_own_row_only(dtype, loss):
    logits = tl.tensor(np.array([[0, np.nan, 1], [0, 2, 0]], dtype), requires_grad=True)
    losses = loss(logits, tl.tensor([0, 1]), reduction="none")
    losses.sum().backward()
    assert losses.isnan().tolist() == [True, False]
    assert logits.grad.isnan().tolist() == [[True] * 3, [False] * 3]


@pytest.mark.parametrize("shape", [(1, 4, 1), (3, 1, 1), (1, 4, 5), (3, 1, 5), (1, 1, 1)])
@pytest.mark.parametrize("dim", [0, 1, 2, (0, 1), (0, 2), (0, 1, 2)])
def test_logsumexp_of_an_expanded_input(torch, kernels, dtype, shape, dim):
    found = []
    for library in (tl, torch):
        x = library.tensor(np.random.default_rng(0).random(shape, dtype), requires_grad=True)
        expanded = x.expand(3, 4, 5)
        result = expanded.logsumexp(dim)
        (grad,) = library.autograd.grad(result.square().sum(), expanded)
        found.append([result.detach().numpy(), grad.numpy()])
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=8 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize("dim", [0, 1, (0, 1)])
def test_logsumexp_does_not_write_out_an_expanded_input(kernels, dtype, dim):
    row = tl.from_numpy(np.linspace(0, 1, 3000, dtype=dtype))
    row.expand(2, -1).logsumexp(dim)  # compiling and importing allocate too
    tracemalloc.start()
    try:
        row.expand(3000, -1).logsumexp(dim)
        assert tracemalloc.get_traced_memory()[1] < 3000 * 3000 * 4 / 20
    finally:
        tracemalloc.stop()
