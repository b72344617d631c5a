"""Building networks: modules, parameters and losses."""

from tinygrad_lite.nn import functional, init
from tinygrad_lite.nn.modules.activations import (
    LogSigmoid,
    LogSoftmax,
    ReLU,
    Sigmoid,
    Softmax,
    Softplus,
    Tanh,
)
from tinygrad_lite.nn.modules.containers import Sequential
from tinygrad_lite.nn.modules.linear import Linear
from tinygrad_lite.nn.modules.losses.binary import BCELoss
from tinygrad_lite.nn.modules.losses.classification import CrossEntropyLoss, NLLLoss
from tinygrad_lite.nn.modules.losses.regression import L1Loss, MSELoss
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter

__all__ = [
    "BCELoss", "CrossEntropyLoss", "L1Loss", "Linear", "LogSigmoid", "LogSoftmax", "MSELoss",
    "Module", "NLLLoss", "Parameter", "ReLU", "Sequential", "Sigmoid", "Softmax", "Softplus",
    "Tanh", "functional", "init",
]  # fmt: skip
