"""Everything that PyTorch offers for a family must be here too, and agree."""

import contextlib
import pickle

import numpy as np
import pytest
from scipy import stats

import tinygrad_lite as tl
from tests.distributions.test_distributions import build
from tests.support import TOLERANCE, check_parity

SAME_DRAWS = [
    "Multinomial(7, a)", "Multinomial(3, logits=a - b)", "OneHotCategorical(a)",
    "OneHotCategoricalStraightThrough(logits=a)", "Exponential(a)", "Laplace(a, b)", "Cauchy(a, b)",
    "Gumbel(a, b)", "LogNormal(a, b)", "HalfNormal(a)", "HalfCauchy(a)", "Geometric(a)",
    "Geometric(logits=a)", "Normal(a, b)", "RelaxedBernoulli(b[0, 0] + 1, a)",
    "RelaxedOneHotCategorical(b[0, 0] + 1, logits=a)", "Pareto(a, b + 2)",
    "MixtureSameFamily(Categorical(a), Normal(a, b))",
    "MixtureSameFamily(Categorical(a[:, 0]), Independent(Normal(a, b), 1))",
    "MultivariateNormal(a, b.T @ b + lib.eye(3))",
    "TransformedDistribution(Normal(a, b), TanhTransform(cache_size=1))",
    "TransformedDistribution(Normal(0, b), [SigmoidTransform(), AffineTransform(a, -2.0)])",
    "TransformedDistribution(Normal(a[0], b[0]), AffineTransform(a, b, event_dim=1))",
    "TransformedDistribution(Uniform(0 * a, 1), [SigmoidTransform().inv, AffineTransform(a, b)])",
    "TransformedDistribution(Independent(Normal(a, b), 1), ComposeTransform([ExpTransform()]))",
    "TransformedDistribution(Normal(a, b), [SoftplusTransform(), PowerTransform(b)])",
]  # fmt: skip
OTHER_DRAWS = [
    "Poisson(20 * a)", "Binomial(5, a)", "Binomial(30, logits=a - b)", "Gamma(3 * a, b)",
    "Chi2(5 * a)", "Beta(3 * a, 4 * b)", "Dirichlet(a + 1)", "StudentT(6 * a, a, b)",
]  # fmt: skip
UNLIKE = [
    "Beta(a, b)", "Exponential(a)", "Gamma(a, b)", "Gumbel(a, b)", "Laplace(a, b)", "Normal(a, b)",
    "Uniform(a - 0.3, a + b)", "Poisson(a)", "Bernoulli(a)",
]  # fmt: skip
USES = [
    "p.log_prob(x)", "p.mean", "p.variance", "p.mode.detach()", "p.entropy()", "p.cdf(x)",
    "p.icdf(a)", "p.support.check(x)", "p.enumerate_support()", "kl_divergence(p, q)",
    "p.expand((4, *p.batch_shape)).log_prob(x[0])", "p.batch_shape", "p.event_shape",
    "p.has_rsample",
]  # fmt: skip
DRAWS = [
    "p.sample()",
    "p.sample((5, 2))",
    "p.rsample((2,))",
    "p.expand((4, *p.batch_shape)).sample()",
]
A, B = np.random.default_rng(0).uniform(0.1, 0.9, (2, 2, 3))


@pytest.mark.parametrize("row", SAME_DRAWS + OTHER_DRAWS)
def test_parity(real_torch, row, monkeypatch):
    if row in OTHER_DRAWS:  # PyTorch's trigamma, in the slope of an entropy, has about 9 digits
        monkeypatch.setitem(TOLERANCE, "float64", 1e-8)

    def names(lib, a, b):
        return {"p": build(lib, row, a=a, b=b), "q": build(lib, row, a=a / 2, b=b + 1), "a": a}

    real_torch.manual_seed(0)
    theirs, offered = names(real_torch, real_torch.tensor(A), real_torch.tensor(B)), []
    x = theirs["p"].sample((5,))
    for use in USES + DRAWS * (row in SAME_DRAWS):
        with contextlib.suppress(NotImplementedError, RuntimeError):
            build(real_torch, use, x=x, **theirs)
            offered.append(use)
    assert USES[0] in offered
    if row.startswith("Multinomial"):  # PyTorch works out a part of this in float32
        offered.remove("p.entropy()")
    if row.startswith(("Gamma", "Chi2")):  # neither library has its slope along the shape
        offered[offered.index("p.cdf(x)")] += ".detach()"

    def call(lib, a, b):
        lib.manual_seed(1)
        return build(lib, ", ".join(offered), x=lib.tensor(x.numpy()), **names(lib, a, b))

    check_parity(real_torch, call, A, B)


def test_the_entropy_of_counts():
    p = tl.distributions.Multinomial(7, tl.tensor(A[0]))
    assert p.entropy().item() == pytest.approx(stats.multinomial(7, p.probs.numpy()).entropy())


@pytest.mark.parametrize("first", UNLIKE)
def test_divergences_between_families(real_torch, first):
    for second in UNLIKE:
        row = f"(lambda p, a, b: kl_divergence(p, {second}))({first}, b, a)"
        try:
            want = build(real_torch, row, a=real_torch.tensor(A), b=real_torch.tensor(B))
        except NotImplementedError:
            continue
        np.testing.assert_allclose(
            build(tl, row, a=tl.tensor(A), b=tl.tensor(B)), want, 1e-9, 0, True, row
        )


@pytest.mark.parametrize(
    "row", [*OTHER_DRAWS[:-1], "StudentT(9 + a, a, b)", "Beta(a / 500, b / 500)"]
)
def test_draws_have_the_moments_and_their_gradients(row):
    tl.manual_seed(0)
    a, b = tl.tensor(A[0], requires_grad=True), tl.tensor(B[0], requires_grad=True)
    p = build(tl, row, a=a, b=b)
    x = (p.rsample if p.has_rsample else p.sample)((40_000,))
    assert p.log_prob(x).isfinite().all()
    got, want = (x * x).mean(0), p.variance + p.mean**2
    tl.testing.assert_close(got, want, rtol=0.08, atol=0)
    if p.has_rsample and "500" not in row:
        slopes = [tl.autograd.grad(y[0], a, retain_graph=True) for y in (got, want)]
        tl.testing.assert_close(*slopes, rtol=0.08, atol=0.002)


@pytest.mark.parametrize("shape", [0.05, 1.0, 7.0, 1e5])
def test_a_gamma_draw_moves_as_its_quantile(shape):
    tl.manual_seed(0)
    a = tl.full((50,), shape, dtype=tl.float64, requires_grad=True)
    x = tl.distributions.Gamma(a, 1).rsample()
    x.sum().backward()
    level, step = stats.gamma.cdf(x.detach().numpy(), shape), shape * 1e-6
    above, below = (stats.gamma.ppf(level, shape + h) for h in (step, -step))
    np.testing.assert_allclose(a.grad, (above - below) / (2 * step), rtol=1e-5)


def test_transforms_can_be_pickled():
    row = "ComposeTransform([TanhTransform(), AffineTransform(1, 2, 1), ExpTransform().inv])"
    assert pickle.loads(pickle.dumps(build(tl, row))) == build(tl, row)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("kl_divergence(Bernoulli(0.5), Bernoulli(logits=x / 10))", 10 - np.log(2)),
        ("kl_divergence(Bernoulli(0.5), Bernoulli(logits=x * 1e99))", np.inf),
        ("kl_divergence(Bernoulli(0.5), Bernoulli(1.0))", np.inf),
        ("kl_divergence(Categorical(pair * 0 + 1), Categorical(logits=pair))", 100 - np.log(2)),
        ("kl_divergence(Categorical(pair * 0 + 1), Categorical(logits=pair.log()))", np.inf),
        ("kl_divergence(Categorical(pair * 0 + 1), Categorical(pair))", np.inf),
        ("Geometric(logits=x).log_prob(x / 100)", -400),
        ("Binomial(200, logits=x * 1e99).log_prob(x)", 0),
        ("Binomial(3, logits=x * 1e99).entropy()", 0),
    ],
)
def test_large_logits(row, expected):
    found = build(tl, row, x=tl.tensor(200.0), pair=tl.tensor([0.0, 200.0]))
    assert found.item() == pytest.approx(expected)
