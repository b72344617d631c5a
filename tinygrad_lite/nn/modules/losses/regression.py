"""Loss modules for predicting real numbers, and for scoring them under a distribution."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn import functional as F
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.losses.base import Loss

__all__ = [
    "GaussianNLLLoss", "HuberLoss", "KLDivLoss", "L1Loss", "MSELoss", "PoissonNLLLoss",
    "SmoothL1Loss",
]  # fmt: skip


@explained_by(F.mse_loss)
class MSELoss(Loss):
    """The mean squared error, which teaches a model to predict the mean of its targets.

    >>> nn.MSELoss()(torch.tensor([1.0, 5.0]), torch.tensor([1.0, 2.0]))
    tensor(4.5000)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.mse_loss(input, target, reduction=self.reduction)


@explained_by(F.l1_loss)
class L1Loss(Loss):
    """The mean absolute error, which teaches a model to predict the median of its targets.

    >>> nn.L1Loss()(torch.tensor([1.0, 5.0]), torch.tensor([1.0, 2.0]))
    tensor(1.5000)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.l1_loss(input, target, reduction=self.reduction)


@explained_by(F.huber_loss)
class HuberLoss(Loss):
    """A squared error that grows only linearly past `delta`, so that outliers pull less.

    >>> nn.HuberLoss(reduction="none")(torch.tensor([0.5, 10.0]), torch.zeros(2))
    tensor([0.1250, 9.5000])
    """

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        self.delta = delta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.huber_loss(input, target, delta=self.delta, reduction=self.reduction)


@explained_by(F.smooth_l1_loss)
class SmoothL1Loss(Loss):
    """An absolute error whose corner is rounded off within `beta` of 0.

    >>> nn.SmoothL1Loss(reduction="none")(torch.tensor([0.5, 10.0]), torch.zeros(2))
    tensor([0.1250, 9.5000])
    """

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        beta: float = 1.0,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.beta = beta

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.smooth_l1_loss(input, target, beta=self.beta, reduction=self.reduction)


@explained_by(F.kl_div)
class KLDivLoss(Loss):
    """The Kullback-Leibler divergence, for matching a target distribution as in distillation.

    >>> student, teacher = torch.tensor([[0.5, 0.5]]), torch.tensor([[1.0, 0.0]])
    >>> nn.KLDivLoss(reduction="batchmean")(student.log(), teacher)  # ln 2
    tensor(0.6931)
    """

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        log_target: bool = False,
    ) -> None:
        # No other loss knows "batchmean". The older flags override it like any reduction.
        by_batch = reduction == "batchmean" and size_average is None and reduce is None
        super().__init__(size_average, reduce, "mean" if by_batch else reduction)
        if by_batch:
            self.reduction = reduction
        self.log_target = log_target

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.kl_div(input, target, reduction=self.reduction, log_target=self.log_target)


@explained_by(F.poisson_nll_loss)
class PoissonNLLLoss(Loss):
    """The loss for predicting counts: minus their log-likelihood under a Poisson distribution.

    >>> nn.PoissonNLLLoss()(torch.tensor([2.0]).log(), torch.tensor([3.0]))  # 2 - 3 ln 2
    tensor(-0.0794)
    """

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        size_average: bool | None = None,
        eps: float = 1e-8,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_input = log_input
        self.full = full
        self.eps = eps

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.poisson_nll_loss(
            input, target, self.log_input, self.full, eps=self.eps, reduction=self.reduction
        )


@explained_by(F.gaussian_nll_loss)
class GaussianNLLLoss(Loss):
    """The loss for a model that predicts both a mean and a variance.

    >>> nn.GaussianNLLLoss()(torch.tensor([0.0]), torch.tensor([3.0]), var=torch.ones(1))  # 3² / 2
    tensor(4.5000)
    """

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.full = full
        self.eps = eps

    def forward(self, input: Tensor, target: Tensor, var: Tensor | float) -> Tensor:
        return F.gaussian_nll_loss(input, target, var, self.full, self.eps, self.reduction)
