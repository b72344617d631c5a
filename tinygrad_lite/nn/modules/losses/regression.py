"""Loss modules for predicting real numbers."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn import functional
from tinygrad_lite.nn.modules.losses.base import Loss


class MSELoss(Loss):
    """See `functional.mse_loss`."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return functional.mse_loss(input, target, reduction=self.reduction)


class L1Loss(Loss):
    """See `functional.l1_loss`."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return functional.l1_loss(input, target, reduction=self.reduction)
