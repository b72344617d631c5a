"""Optimizers, and schedules for their learning rates."""

from tinygrad_lite.optim import lr_scheduler, swa_utils
from tinygrad_lite.optim.adadelta import Adadelta
from tinygrad_lite.optim.adagrad import Adagrad
from tinygrad_lite.optim.adam import Adam, AdamW
from tinygrad_lite.optim.adam_variants import Adamax, NAdam, RAdam
from tinygrad_lite.optim.lbfgs import LBFGS
from tinygrad_lite.optim.optimizer import Optimizer
from tinygrad_lite.optim.rmsprop import RMSprop
from tinygrad_lite.optim.rprop import Rprop
from tinygrad_lite.optim.sgd import SGD

__all__ = [
    "LBFGS", "SGD", "Adadelta", "Adagrad", "Adam", "AdamW", "Adamax", "NAdam", "Optimizer", "RAdam",
    "RMSprop", "Rprop", "lr_scheduler", "swa_utils",
]  # fmt: skip
