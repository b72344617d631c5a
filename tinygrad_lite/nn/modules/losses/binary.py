"""Loss modules for yes-or-no targets."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn import functional
from tinygrad_lite.nn.modules.losses.base import WeightedLoss


class BCELoss(WeightedLoss):
    """See `functional.binary_cross_entropy`."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return functional.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)
