"""The Kullback-Leibler divergence between distributions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions.bernoulli import Bernoulli, Trials
from tinygrad_lite.distributions.beta import Beta
from tinygrad_lite.distributions.binomial import Binomial
from tinygrad_lite.distributions.categorical import Categorical
from tinygrad_lite.distributions.cauchy import Cauchy
from tinygrad_lite.distributions.dirichlet import Dirichlet
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.distributions.exponential import Exponential
from tinygrad_lite.distributions.gamma import Gamma
from tinygrad_lite.distributions.geometric import Geometric
from tinygrad_lite.distributions.gumbel import EULER, Gumbel
from tinygrad_lite.distributions.half_normal import Folded
from tinygrad_lite.distributions.independent import Independent
from tinygrad_lite.distributions.laplace import Laplace
from tinygrad_lite.distributions.multivariate_normal import MultivariateNormal
from tinygrad_lite.distributions.normal import Normal
from tinygrad_lite.distributions.one_hot_categorical import OneHotCategorical
from tinygrad_lite.distributions.pareto import Pareto
from tinygrad_lite.distributions.poisson import Poisson
from tinygrad_lite.distributions.transformed_distribution import TransformedDistribution
from tinygrad_lite.distributions.uniform import Uniform
from tinygrad_lite.distributions.utils import broadcast_all
from tinygrad_lite.nn.functional import logsigmoid
from tinygrad_lite.ops.creation import full_like
from tinygrad_lite.ops.solving import inv

Formula = Callable[[Any, Any], Tensor]

_FORMULAS: dict[tuple[type, type], Formula] = {}


def _register_each(types_p: tuple[type, ...], *types_q: type) -> Callable[[Formula], Formula]:
    def register(formula: Formula) -> Formula:
        _FORMULAS.update(dict.fromkeys(itertools.product(types_p, types_q), formula))
        return formula

    return register


def register_kl(type_p: type, type_q: type) -> Callable[[Formula], Formula]:
    """Make a decorator for the function that `kl_divergence` is to use for these two classes."""
    return _register_each((type_p,), type_q)


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """Return the expectation under `p` of log p - log q, for each member of the batch."""
    for types in itertools.product(type(p).__mro__, type(q).__mro__):
        if types in _FORMULAS:
            return _FORMULAS[types](p, q)
    raise NotImplementedError(
        f"no KL(p || q) is known for {type(p).__name__} and {type(q).__name__}; see register_kl"
    )


def _term(p: Tensor, log_ratio: Tensor, impossible: Tensor) -> Tensor:
    """Return p log(p / q), which is 0 where p is, and otherwise infinite where q is impossible."""
    term = p * log_ratio.masked_fill((p == 0) | impossible, 0)
    return term.masked_fill((p != 0) & impossible, math.inf)


# Only the parameter that was given tells what is impossible: `probs` of large logits round to 0,
# and `logits` of a probability of 0 are clamped.


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Trials, q: Trials) -> Tensor:
    given, never, always = (q.logits, -math.inf, math.inf) if q._given_logits else (q.probs, 0, 1)
    ones = _term(p.probs, logsigmoid(p.logits) - logsigmoid(q.logits), given == never)
    return ones + _term(1 - p.probs, logsigmoid(-p.logits) - logsigmoid(-q.logits), given == always)


@register_kl(Categorical, Categorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    impossible = q.logits == -math.inf if q._given_logits else q.probs == 0
    return _term(p.probs, p.logits - q.logits, impossible).sum(-1)


@register_kl(OneHotCategorical, OneHotCategorical)
def _one_hot_categorical(p: OneHotCategorical, q: OneHotCategorical) -> Tensor:
    return _categorical(p._categorical, q._categorical)


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio, distance = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return 0.5 * (ratio.square() + distance.square() - 1) - ratio.log()


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Tensor:
    return (q.entropy() - p.entropy()).masked_fill((q.low > p.low) | (q.high < p.high), math.inf)


@register_kl(Pareto, Pareto)
def _pareto(p: Pareto, q: Pareto) -> Tensor:
    ratio = q.alpha / p.alpha
    divergence = q.alpha * (p.scale / q.scale).log() + ratio - ratio.log() - 1
    return divergence.masked_fill(p.scale < q.scale, math.inf)


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError(f"no KL(p || q) is known for events of unlike rank: {p} and {q}")
    return p._joint(kl_divergence(p.base_dist, q.base_dist))


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError("no KL(p || q) is known for Binomials where q has more trials")
    return (p.total_count * _bernoulli(p, q)).masked_fill(p.total_count > q.total_count, math.inf)


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return _bernoulli(p, q) / p.probs


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return p.rate.xlogy(p.rate) - p.rate.xlogy(q.rate) - p.rate + q.rate


@register_kl(Bernoulli, Poisson)
def _bernoulli_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - p.probs.xlogy(q.rate) - p.entropy()


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    excess = ((p.concentration - q.concentration) * p._mean_log()).sum(-1)
    return excess + q._log_normaliser() - p._log_normaliser()


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _dirichlet(p._dirichlet, q._dirichlet)


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale - q.scale) ** 2 + (p.loc - q.loc) ** 2) / (4 * p.scale * q.scale)).log1p()


@register_kl(Folded, Folded)
def _folded(p: Folded, q: Folded) -> Tensor:
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normal(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    if p.event_shape != q.event_shape:
        raise ValueError(f"expected one event shape, got {p.event_shape} and {q.event_shape}")
    trace = (inv(q._factor.tril()) @ p._factor).square().sum((-2, -1))
    return trace / 2 - q.log_prob(p.loc) - p.entropy()


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise NotImplementedError(f"no KL(p || q) is known for unlike transforms: {p} and {q}")
    return kl_divergence(p.base_dist, q.base_dist)


# The rest are a cross-entropy, for which q needs only a few expectations under p, less p's entropy.


@_register_each((Beta, Exponential, Gamma, Gumbel, Laplace, Uniform), Normal)
def _from_normal(p: Distribution, q: Normal) -> Tensor:
    return p.variance / (2 * q.variance) - q.log_prob(p.mean) - p.entropy()


def _mean_log(p: Beta | Exponential | Gamma | Uniform) -> Tensor:
    if isinstance(p, Beta):
        return p._dirichlet._mean_log()[..., 0]
    if isinstance(p, Uniform):
        return (p.high.xlogy(p.high) - p.low.xlogy(p.low)) / (p.high - p.low) - 1
    return (p.concentration.digamma() if isinstance(p, Gamma) else -EULER) - p.rate.log()


@_register_each((Beta, Exponential, Gamma, Uniform), Exponential, Gamma)
def _from_gamma(p: Beta | Exponential | Gamma | Uniform, q: Exponential | Gamma) -> Tensor:
    cross = q.rate * p.mean - q.rate.log()
    if isinstance(q, Gamma):
        power = q.concentration - 1
        cross = cross + q.concentration.lgamma() - power * (_mean_log(p) + q.rate.log())
    divergence = cross - p.entropy()
    return divergence.masked_fill(p.low < 0, math.inf) if isinstance(p, Uniform) else divergence


@register_kl(Uniform, Beta)
def _uniform_beta(p: Uniform, q: Beta) -> Tensor:
    mirrored = Uniform(1 - p.high, 1 - p.low, validate_args=False)
    logs = (q.concentration1 - 1) * _mean_log(p) + (q.concentration0 - 1) * _mean_log(mirrored)
    divergence = q._dirichlet._log_normaliser() - logs - p.entropy()
    return divergence.masked_fill((p.low < 0) | (p.high > 1), math.inf)


@register_kl(Beta, Uniform)
def _beta_uniform(p: Beta, q: Uniform) -> Tensor:
    return (q.entropy() - p.entropy()).masked_fill((q.low > 0) | (q.high < 1), math.inf)


@_register_each((Laplace, Normal), Laplace)
def _from_laplace(p: Laplace | Normal, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs() / p.scale
    if isinstance(p, Laplace):
        distance = gap + (-gap).exp()
    else:
        distance = gap * (gap / 2**0.5).erf() + (-gap * gap / 2).exp() * (2 / math.pi) ** 0.5
    return distance * p.scale / q.scale + (2 * q.scale).log() - p.entropy()


@_register_each((Exponential, Gamma, Gumbel, Normal, Uniform), Gumbel)
def _from_gumbel(p: Exponential | Gamma | Gumbel | Normal | Uniform, q: Gumbel) -> Tensor:
    t = 1 / q.scale  # `log_moment` is the logarithm of the mean of exp(-t x)
    if isinstance(p, Normal):
        log_moment = (t * p.scale) ** 2 / 2 - t * p.loc
    elif isinstance(p, Gumbel):
        log_moment = (1 + t * p.scale).lgamma() - t * p.loc
    elif isinstance(p, Uniform):
        width = t * (p.high - p.low)
        log_moment = (-(-width).expm1() / width).log() - t * p.low
    else:
        log_moment = -(t / p.rate).log1p() * (p.concentration if isinstance(p, Gamma) else 1)
    return t * (p.mean - q.loc) + (log_moment + t * q.loc).exp() - t.log() - p.entropy()


@_register_each((Gumbel, Laplace, Normal), Beta, Exponential, Gamma, Uniform)
@_register_each((Exponential, Gamma), Beta, Uniform)
@_register_each((Poisson,), Bernoulli, Binomial)
def _infinite(p: Distribution, q: Distribution) -> Tensor:
    """Serve where p has values that q cannot draw."""
    return full_like(broadcast_all(p.mean, q.mean)[0], math.inf)
