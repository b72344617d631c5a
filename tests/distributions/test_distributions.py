import pickle

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import check_parity
from tinygrad_lite.distributions import Categorical, Normal, kl_divergence, register_kl

FAMILIES = [
    "Normal(a, b)", "Normal(0, b)", "Normal(a.sum(), b)", "Uniform(a, a + b)", "Bernoulli(a)",
    "Bernoulli(logits=a - b)", "Categorical(a)", "Categorical(logits=a - b)",
    "Independent(Normal(a, b), 1)", "Independent(Bernoulli(a), 0)",
]  # fmt: skip
REFUSED = [
    "Normal(a, -a)", "Normal(a * lib.nan, 1)", "Normal([0], 1)", "Normal(a, 1).log_prob(0.5)",
    "Normal(a, 1).log_prob(a.t())", "Uniform(a, a)", "Uniform(0, a).log_prob(a + 1)", "Bernoulli()",
    "Bernoulli(a, a)", "Bernoulli(a + 1)", "Bernoulli(a).log_prob(a)", "Categorical(a, a)",
    "Categorical(a * 0)", "Categorical(a.sum())", "Categorical(a).log_prob(lib.tensor(3))",
    "Categorical(a).log_prob(lib.tensor(-1))", "Categorical(a).log_prob(a[:, 0])",
    "Independent(Normal(a, 1), 3)", "MultivariateNormal(a)", "MultivariateNormal(a, a[0])",
    "MultivariateNormal(a, lib.ones(3, 3).tril())",
    "MultivariateNormal(a, scale_tril=lib.ones(3, 3))",
]  # fmt: skip


def build(lib, row, **tensors):
    return eval(row, {**vars(lib.distributions), "lib": lib, **tensors})


@pytest.mark.parametrize("row", FAMILIES)
@pytest.mark.parametrize("shape", [(3,), (2, 4, 3)])
@pytest.mark.no_slopes  # a `sample` moves with the parameters, and has no gradient
def test_draws_densities_and_their_derivatives(torch, row, shape):
    def call(lib, a, b):
        lib.manual_seed(1)
        p, q = build(lib, row, a=a, b=b), build(lib, row, a=a / 2, b=b + 1)
        one, many = p.sample(), p.sample((5, 2))
        assert not many.requires_grad
        wide = p.expand((2, *p.batch_shape))
        results = [one, many, p.log_prob(one), p.log_prob(many), p.entropy(), p.perplexity()]
        results += [p.mean, p.variance, p.stddev, p.support.check(many), wide.sample()]
        results += [lib.distributions.kl_divergence(p, q), wide.entropy(), p.mode.detach()]
        results += [p.batch_shape, p.event_shape, repr(p)]
        if p.has_rsample:
            results.append(p.rsample((2,)))
        if isinstance(p, lib.distributions.Normal | lib.distributions.Uniform):
            results.append(p.cdf(many))
        if "Independent" not in row and p.has_enumerate_support:
            results += [p.enumerate_support(), p.enumerate_support(expand=False)]
        return results

    check_parity(torch, call, *np.random.default_rng(0).uniform(0.1, 0.9, (2, *shape)), order=2)


@pytest.mark.parametrize("row", ["Categorical(a)", "Categorical(logits=a.log())", "Bernoulli(a)"])
def test_impossible_outcomes(torch, row):
    def call(lib, a, b):
        p, q = build(lib, row, a=a), build(lib, row, a=b)
        divergences = [lib.distributions.kl_divergence(*pair) for pair in ((p, q), (q, p), (p, p))]
        return p.entropy(), p.log_prob(lib.zeros(())), *divergences

    check_parity(torch, call, np.float32([0, 1, 0.5]), np.float32([0.2, 0.3, 0.5]), order=0)


@pytest.mark.parametrize("row", REFUSED)
def test_validation(torch, row):
    for lib in (torch, tl):
        with pytest.raises(ValueError, match=r"\w"):
            build(lib, row, a=lib.full((2, 3), 0.5))


def test_validation_can_be_turned_off(monkeypatch):
    assert Normal(0, -1, validate_args=False).entropy().isnan()
    monkeypatch.setattr(tl.distributions.Distribution, "_validate_args", True)
    Normal.set_default_validate_args(False)
    assert Normal(0, -1).entropy().isnan()


def test_probs_first_used_under_no_grad_still_have_a_gradient():
    policy = Categorical(logits=tl.zeros(3, requires_grad=True))
    with tl.no_grad():
        policy.sample()
    assert policy.probs.requires_grad


def test_kl_for_a_subclass():
    class Narrow(Normal):
        pass

    assert kl_divergence(Narrow(0, 1), Normal(1, 1)).item() == 0.5
    register_kl(Narrow, Normal)(lambda p, q: q.loc)
    assert kl_divergence(Narrow(0, 1), Normal(1, 1)).item() == 1
    with pytest.raises(NotImplementedError, match="Narrow and Categorical"):
        kl_divergence(Narrow(0, 1), Categorical(tl.ones(2)))


def test_pickling():
    assert pickle.loads(pickle.dumps(Categorical(tl.ones(2)))).probs.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("matrix", ["b @ b.mT", "precision_matrix=b @ b.mT", "scale_tril=b.tril()"])
@pytest.mark.parametrize(("means", "matrices"), [((), ()), ((4,), ()), ((4, 1), (2,))])
@pytest.mark.no_slopes  # a `sample` moves with the parameters, and has no gradient
def test_multivariate_normal(torch, matrix, means, matrices):
    def call(lib, a, b):
        lib.manual_seed(1)
        p = build(lib, f"MultivariateNormal(a, {matrix})", a=a, b=b)
        many, wide = p.sample((5,)), p.expand((2, *p.batch_shape))
        results = [p.rsample(), p.log_prob(many), p.entropy(), p.mean, p.variance, repr(p)]
        results += [p.scale_tril, p.covariance_matrix, p.precision_matrix]
        return [*results, wide.sample(), wide.entropy(), wide.scale_tril]

    random = np.random.default_rng(0)
    a, b = random.normal(size=(*means, 3)), random.random((*matrices, 3, 3)) + 2 * np.eye(3)
    check_parity(torch, call, a, b, order=2)


@pytest.mark.filterwarnings("error:compile")
@pytest.mark.parametrize("given", ["probs", "logits"])
def test_a_compiled_policy_follows_new_data(given):
    def step(a):
        policy = Categorical(**{given: a})
        return policy.log_prob(policy.sample()) + policy.entropy()

    compiled = tl.compile(step)
    for seed in range(4):
        a, results = tl.rand(3, requires_grad=True), []
        for function in (step, compiled):
            tl.manual_seed(seed)
            results.append((value := function(a), *tl.autograd.grad(value, a)))
        tl.testing.assert_close(*results)
