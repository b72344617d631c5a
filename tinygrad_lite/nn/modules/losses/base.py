"""The options that loss modules share."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.functional.losses.reduction import read_reduction
from tinygrad_lite.nn.modules.module import Module


class Loss(Module):
    """A loss with a reduction."""

    reduction: str

    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
    ) -> None:
        super().__init__()
        self.reduction = read_reduction(reduction, size_average, reduce)


class WeightedLoss(Loss):
    """A loss whose weights are a buffer, so that they are saved and converted with it."""

    weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.register_buffer("weight", weight)


_Loss, _WeightedLoss = Loss, WeightedLoss  # the names under which libraries subclass them
