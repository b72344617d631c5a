"""Cross-entropy as a module, for models that end in probabilities."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn import functional
from tinygrad_lite.nn.modules.losses.base import Loss

__all__ = ["CategoricalCrossEntropyLoss"]


class CategoricalCrossEntropyLoss(Loss):
    """See `functional.categorical_cross_entropy`."""

    def __init__(self, dim: int = 1, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.dim = dim

    def forward(self, probabilities: Tensor, target: Tensor) -> Tensor:
        return functional.categorical_cross_entropy(
            probabilities, target, dim=self.dim, reduction=self.reduction
        )
