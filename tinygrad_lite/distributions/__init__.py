"""Probability distributions: drawing from them, and differentiating their densities."""

from tinygrad_lite.distributions import constraints as constraints
from tinygrad_lite.distributions.bernoulli import Bernoulli as Bernoulli
from tinygrad_lite.distributions.beta import Beta as Beta
from tinygrad_lite.distributions.binomial import Binomial as Binomial
from tinygrad_lite.distributions.categorical import Categorical as Categorical
from tinygrad_lite.distributions.cauchy import Cauchy as Cauchy
from tinygrad_lite.distributions.chi2 import Chi2 as Chi2
from tinygrad_lite.distributions.dirichlet import Dirichlet as Dirichlet
from tinygrad_lite.distributions.distribution import Distribution as Distribution
from tinygrad_lite.distributions.exponential import Exponential as Exponential
from tinygrad_lite.distributions.gamma import Gamma as Gamma
from tinygrad_lite.distributions.geometric import Geometric as Geometric
from tinygrad_lite.distributions.gumbel import Gumbel as Gumbel
from tinygrad_lite.distributions.half_cauchy import HalfCauchy as HalfCauchy
from tinygrad_lite.distributions.half_normal import HalfNormal as HalfNormal
from tinygrad_lite.distributions.independent import Independent as Independent
from tinygrad_lite.distributions.kl import (
    kl_divergence as kl_divergence,
    register_kl as register_kl,
)
from tinygrad_lite.distributions.laplace import Laplace as Laplace
from tinygrad_lite.distributions.log_normal import LogNormal as LogNormal
from tinygrad_lite.distributions.mixture_same_family import MixtureSameFamily as MixtureSameFamily
from tinygrad_lite.distributions.multinomial import Multinomial as Multinomial
from tinygrad_lite.distributions.multivariate_normal import MultivariateNormal as MultivariateNormal
from tinygrad_lite.distributions.normal import Normal as Normal
from tinygrad_lite.distributions.one_hot_categorical import (
    OneHotCategorical as OneHotCategorical,
    OneHotCategoricalStraightThrough as OneHotCategoricalStraightThrough,
)
from tinygrad_lite.distributions.pareto import Pareto as Pareto
from tinygrad_lite.distributions.poisson import Poisson as Poisson
from tinygrad_lite.distributions.relaxed_bernoulli import RelaxedBernoulli as RelaxedBernoulli
from tinygrad_lite.distributions.relaxed_categorical import (
    RelaxedOneHotCategorical as RelaxedOneHotCategorical,
)
from tinygrad_lite.distributions.studentT import StudentT as StudentT
from tinygrad_lite.distributions.transformed_distribution import (
    TransformedDistribution as TransformedDistribution,
)
from tinygrad_lite.distributions.transforms import *
from tinygrad_lite.distributions.uniform import Uniform as Uniform
