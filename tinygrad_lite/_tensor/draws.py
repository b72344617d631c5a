"""Methods that draw random numbers."""

from __future__ import annotations

from tinygrad_lite.ops import random, sampling


class DrawMethods:
    """Part of `Tensor`."""

    __slots__ = ()

    bernoulli = sampling.bernoulli
    multinomial = sampling.multinomial

    # In place
    bernoulli_ = sampling.bernoulli_
    exponential_ = random.exponential_
    normal_ = random.normal_
    random_ = random.random_
    uniform_ = random.uniform_
