"""The Kullback-Leibler divergence between distributions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.op import Function
from tinygrad_lite.distributions.bernoulli import Bernoulli
from tinygrad_lite.distributions.categorical import Categorical
from tinygrad_lite.distributions.distribution import Distribution
from tinygrad_lite.distributions.independent import Independent
from tinygrad_lite.distributions.normal import Normal
from tinygrad_lite.distributions.uniform import Uniform
from tinygrad_lite.nn.functional import logsigmoid

Formula = Callable[[Any, Any], Tensor]

_FORMULAS: dict[tuple[type, type], Formula] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Function], Formula]:
    """Make a decorator for the function that `kl_divergence` is to use for these two classes."""

    def register(formula: Function) -> Function:
        _FORMULAS[type_p, type_q] = formula
        return formula

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """Return the expectation under `p` of log p - log q, for each member of the batch."""
    for types in itertools.product(type(p).__mro__, type(q).__mro__):
        if types in _FORMULAS:
            return _FORMULAS[types](p, q)
    raise NotImplementedError(
        f"no KL(p || q) is known for {type(p).__name__} and {type(q).__name__}; see register_kl"
    )


def _term(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """Return p log(p / q), which is 0 where p is, and otherwise infinite where q is 0."""
    term = p * log_ratio.masked_fill((p == 0) | (q == 0), 0)
    return term.masked_fill((p != 0) & (q == 0), math.inf)


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    ones = _term(p.probs, q.probs, logsigmoid(p.logits) - logsigmoid(q.logits))
    return ones + _term(1 - p.probs, 1 - q.probs, logsigmoid(-p.logits) - logsigmoid(-q.logits))


@register_kl(Categorical, Categorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    return _term(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio, distance = p.scale / q.scale, (p.loc - q.loc) / q.scale
    return 0.5 * (ratio.square() + distance.square() - 1) - ratio.log()


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Tensor:
    return (q.entropy() - p.entropy()).masked_fill((q.low > p.low) | (q.high < p.high), math.inf)


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError(f"no KL(p || q) is known for events of unlike rank: {p} and {q}")
    return p._joint(kl_divergence(p.base_dist, q.base_dist))
