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
from tinygrad_lite.nn.modules.distances import CosineSimilarity, PairwiseDistance
from tinygrad_lite.nn.modules.linear import Linear
from tinygrad_lite.nn.modules.losses.binary import (
    BCELoss,
    BCEWithLogitsLoss,
    MultiLabelSoftMarginLoss,
)
from tinygrad_lite.nn.modules.losses.categorical import CategoricalCrossEntropyLoss
from tinygrad_lite.nn.modules.losses.classification import CrossEntropyLoss, NLLLoss
from tinygrad_lite.nn.modules.losses.ctc import CTCLoss
from tinygrad_lite.nn.modules.losses.embedding import (
    CosineEmbeddingLoss,
    TripletMarginLoss,
    TripletMarginWithDistanceLoss,
)
from tinygrad_lite.nn.modules.losses.focal import SigmoidFocalLoss, SoftmaxFocalLoss
from tinygrad_lite.nn.modules.losses.likelihood import GaussianNLLLoss, KLDivLoss, PoissonNLLLoss
from tinygrad_lite.nn.modules.losses.linear import LinearCrossEntropyLoss
from tinygrad_lite.nn.modules.losses.margin import (
    HingeEmbeddingLoss,
    MarginRankingLoss,
    SoftMarginLoss,
)
from tinygrad_lite.nn.modules.losses.multiclass_margin import MultiLabelMarginLoss, MultiMarginLoss
from tinygrad_lite.nn.modules.losses.regression import HuberLoss, L1Loss, MSELoss, SmoothL1Loss
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "CategoricalCrossEntropyLoss", "CosineEmbeddingLoss",
    "CosineSimilarity", "CrossEntropyLoss", "GaussianNLLLoss", "HingeEmbeddingLoss", "HuberLoss",
    "KLDivLoss", "L1Loss", "Linear", "LinearCrossEntropyLoss", "LogSigmoid", "LogSoftmax",
    "MSELoss", "MarginRankingLoss", "Module", "MultiLabelMarginLoss", "MultiLabelSoftMarginLoss",
    "MultiMarginLoss", "NLLLoss", "PairwiseDistance", "Parameter", "PoissonNLLLoss", "ReLU",
    "Sequential", "Sigmoid", "SigmoidFocalLoss", "SmoothL1Loss", "SoftMarginLoss", "Softmax",
    "SoftmaxFocalLoss", "Softplus", "Tanh", "TripletMarginLoss", "TripletMarginWithDistanceLoss",
    "functional", "init",
]  # fmt: skip
