"""Layers, activations and losses as functions."""

from tinygrad_lite.nn.functional.activations import log_softmax, logsigmoid, relu, softmax, softplus
from tinygrad_lite.nn.functional.distances import cosine_similarity, pairwise_distance
from tinygrad_lite.nn.functional.encodings import one_hot
from tinygrad_lite.nn.functional.losses.binary import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    multilabel_soft_margin_loss,
)
from tinygrad_lite.nn.functional.losses.categorical import categorical_cross_entropy
from tinygrad_lite.nn.functional.losses.classification import cross_entropy, nll_loss
from tinygrad_lite.nn.functional.losses.ctc import ctc_loss
from tinygrad_lite.nn.functional.losses.custom import pointwise_loss
from tinygrad_lite.nn.functional.losses.embedding import (
    cosine_embedding_loss,
    triplet_margin_loss,
    triplet_margin_with_distance_loss,
)
from tinygrad_lite.nn.functional.losses.focal import sigmoid_focal_loss, softmax_focal_loss
from tinygrad_lite.nn.functional.losses.likelihood import (
    gaussian_nll_loss,
    kl_div,
    poisson_nll_loss,
)
from tinygrad_lite.nn.functional.losses.linear import linear_cross_entropy
from tinygrad_lite.nn.functional.losses.margin import (
    hinge_embedding_loss,
    margin_ranking_loss,
    soft_margin_loss,
)
from tinygrad_lite.nn.functional.losses.multiclass_margin import (
    multi_margin_loss,
    multilabel_margin_loss,
)
from tinygrad_lite.nn.functional.losses.regression import (
    huber_loss,
    l1_loss,
    mse_loss,
    smooth_l1_loss,
)
from tinygrad_lite.ops.activations import sigmoid
from tinygrad_lite.ops.products import linear
from tinygrad_lite.ops.transcendental import tanh

__all__ = [
    "binary_cross_entropy", "binary_cross_entropy_with_logits", "categorical_cross_entropy",
    "cosine_embedding_loss", "cosine_similarity", "cross_entropy", "ctc_loss", "gaussian_nll_loss",
    "hinge_embedding_loss", "huber_loss", "kl_div", "l1_loss", "linear", "linear_cross_entropy",
    "log_softmax", "logsigmoid", "margin_ranking_loss", "mse_loss", "multi_margin_loss",
    "multilabel_margin_loss", "multilabel_soft_margin_loss", "nll_loss", "one_hot",
    "pairwise_distance", "pointwise_loss", "poisson_nll_loss", "relu", "sigmoid",
    "sigmoid_focal_loss", "smooth_l1_loss", "soft_margin_loss", "softmax", "softmax_focal_loss",
    "softplus", "tanh", "triplet_margin_loss", "triplet_margin_with_distance_loss",
]  # fmt: skip
