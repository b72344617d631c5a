"""Loss modules that want a score, a class or a distance on the right side of a margin."""

from __future__ import annotations

from collections.abc import Callable

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn import functional as F
from tinygrad_lite.nn.functional.losses.margin import check_margin, check_margin_options
from tinygrad_lite.nn.modules.distances import PairwiseDistance
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.losses.base import Loss, WeightedLoss

__all__ = [
    "CosineEmbeddingLoss", "HingeEmbeddingLoss", "MarginRankingLoss", "MultiLabelMarginLoss",
    "MultiMarginLoss", "SoftMarginLoss", "TripletMarginLoss", "TripletMarginWithDistanceLoss",
]  # fmt: skip


@explained_by(F.soft_margin_loss)
class SoftMarginLoss(Loss):
    """The logistic loss, for scores whose sign should be that of a label of 1 or -1.

    >>> nn.SoftMarginLoss()(torch.tensor([2.0, -2.0]), torch.tensor([1.0, -1.0]))
    tensor(0.1269)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.soft_margin_loss(input, target, reduction=self.reduction)


@explained_by(F.hinge_embedding_loss)
class HingeEmbeddingLoss(Loss):
    """A loss on distances, which draws like pairs together and unlike ones `margin` apart.

    >>> nn.HingeEmbeddingLoss()(torch.tensor([0.25]), torch.tensor([-1]))
    tensor(0.7500)
    """

    def __init__(
        self,
        margin: float = 1.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin = margin

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.hinge_embedding_loss(input, target, self.margin, reduction=self.reduction)


class _PairLoss(Loss):
    def __init__(
        self,
        margin: float = 0.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin = margin


@explained_by(F.margin_ranking_loss)
class MarginRankingLoss(_PairLoss):
    """A loss that wants two scores in a given order, and at least `margin` apart.

    >>> nn.MarginRankingLoss(margin=1.0)(torch.tensor([2.25]), torch.tensor([2.0]), torch.ones(1))
    tensor(0.7500)
    """

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return F.margin_ranking_loss(input1, input2, target, self.margin, reduction=self.reduction)


@explained_by(F.multi_margin_loss)
class MultiMarginLoss(WeightedLoss):
    """The loss of a multi-class support vector machine: the true class should lead by `margin`.

    >>> nn.MultiMarginLoss()(torch.tensor([[3.0, 2.5, 0.0, 0.0]]), torch.tensor([0]))  # 0.5 / 4
    tensor(0.1250)
    """

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        check_margin_options(p, weight)
        self.p = p
        self.margin = margin

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.multi_margin_loss(
            input, target, self.p, self.margin, self.weight, reduction=self.reduction
        )


@explained_by(F.multilabel_margin_loss)
class MultiLabelMarginLoss(Loss):
    """A loss that wants each of an example's labels to score 1 more than every other class.

    >>> nn.MultiLabelMarginLoss()(torch.tensor([[2.0, 0.5, 0.0]]), torch.tensor([[0, 1, -1]]))
    tensor(0.1667)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.multilabel_margin_loss(input, target, reduction=self.reduction)


@explained_by(F.cosine_embedding_loss)
class CosineEmbeddingLoss(_PairLoss):
    """A loss that turns like pairs of vectors the same way, and unlike ones apart.

    >>> first, second = torch.tensor([[1.0, 0.0]]), torch.tensor([[3.0, 4.0]])
    >>> nn.CosineEmbeddingLoss()(first, second, torch.tensor([-1]))
    tensor(0.6000)
    """

    def forward(self, input1: Tensor, input2: Tensor, target: Tensor) -> Tensor:
        return F.cosine_embedding_loss(
            input1, input2, target, self.margin, reduction=self.reduction
        )


@explained_by(F.triplet_margin_loss)
class TripletMarginLoss(Loss):
    """A loss that wants an anchor nearer to a positive than to a negative, by `margin`.

    >>> anchor, positive, negative = torch.tensor([[0.0, 0.0], [1.0, 0.0], [0.0, 1.5]])
    >>> nn.TripletMarginLoss()(anchor, positive, negative)
    tensor(0.5000)
    """

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        check_margin(margin)
        self.margin = margin
        self.p = p
        self.eps = eps
        self.swap = swap

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        options = (self.margin, self.p, self.eps, self.swap)
        return F.triplet_margin_loss(anchor, positive, negative, *options, reduction=self.reduction)


@explained_by(F.triplet_margin_with_distance_loss)
class TripletMarginWithDistanceLoss(Loss):
    """A `TripletMarginLoss` with a distance of your choice.

    >>> manhattan = lambda x, y: (x - y).abs().sum(-1)
    >>> loss = nn.TripletMarginWithDistanceLoss(distance_function=manhattan)
    >>> loss(*torch.tensor([[0.0, 0.0], [3.0, 4.0], [0.0, 2.0]]))  # 7 - 2 + 1
    tensor(6.)
    """

    def __init__(
        self,
        *,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        check_margin(margin)
        self.distance_function = (
            PairwiseDistance() if distance_function is None else distance_function
        )
        self.margin = margin
        self.swap = swap

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_with_distance_loss(
            anchor,
            positive,
            negative,
            distance_function=self.distance_function,
            margin=self.margin,
            swap=self.swap,
            reduction=self.reduction,
        )
