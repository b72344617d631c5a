"""Optimizers."""

from tinygrad_lite.optim.adam import Adam
from tinygrad_lite.optim.optimizer import Optimizer
from tinygrad_lite.optim.sgd import SGD

__all__ = [
    "SGD", "Adam", "Optimizer",
]  # fmt: skip
