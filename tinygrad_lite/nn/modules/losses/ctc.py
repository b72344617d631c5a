"""The loss module for sequences whose alignment is unknown."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.functional.losses.ctc import Lengths, ctc_loss
from tinygrad_lite.nn.modules.losses.base import Loss

__all__ = ["CTCLoss"]


class CTCLoss(Loss):
    """See `functional.ctc_loss`."""

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False
    ) -> None:
        super().__init__(reduction=reduction)
        self.blank = blank
        self.zero_infinity = zero_infinity

    def forward(
        self, log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths
    ) -> Tensor:
        options = (self.blank, self.reduction, self.zero_infinity)
        return ctc_loss(log_probs, targets, input_lengths, target_lengths, *options)
