"""Layers, activations and losses as functions."""

from tinygrad_lite.nn.functional.activations import log_softmax, relu, softmax
from tinygrad_lite.nn.functional.losses.binary import binary_cross_entropy
from tinygrad_lite.nn.functional.losses.classification import cross_entropy, nll_loss
from tinygrad_lite.nn.functional.losses.regression import l1_loss, mse_loss
from tinygrad_lite.ops.activations import sigmoid
from tinygrad_lite.ops.products import linear
from tinygrad_lite.ops.transcendental import tanh

__all__ = [
    "binary_cross_entropy", "cross_entropy", "l1_loss", "linear", "log_softmax", "mse_loss",
    "nll_loss", "relu", "sigmoid", "softmax", "tanh",
]  # fmt: skip
