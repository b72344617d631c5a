"""Probability distributions: drawing from them, and differentiating their densities."""

from tinygrad_lite.distributions import constraints as constraints
from tinygrad_lite.distributions.bernoulli import Bernoulli as Bernoulli
from tinygrad_lite.distributions.categorical import Categorical as Categorical
from tinygrad_lite.distributions.distribution import Distribution as Distribution
from tinygrad_lite.distributions.independent import Independent as Independent
from tinygrad_lite.distributions.kl import (
    kl_divergence as kl_divergence,
    register_kl as register_kl,
)
from tinygrad_lite.distributions.multivariate_normal import MultivariateNormal as MultivariateNormal
from tinygrad_lite.distributions.normal import Normal as Normal
from tinygrad_lite.distributions.uniform import Uniform as Uniform
