"""Loss modules for choosing among classes, and for yes-or-no targets."""

from __future__ import annotations

import math

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.nn import functional as F
from tinygrad_lite.nn.functional.losses.class_targets import check_class_weight, check_smoothing
from tinygrad_lite.nn.functional.losses.ctc import Lengths
from tinygrad_lite.nn.functional.losses.linear_options import LinearCrossEntropyOptions
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.linear import Linear
from tinygrad_lite.nn.modules.losses.base import Loss, WeightedLoss

__all__ = [
    "BCELoss", "BCEWithLogitsLoss", "CTCLoss", "CategoricalCrossEntropyLoss", "CrossEntropyLoss",
    "LinearCrossEntropyLoss", "LinearCrossEntropyOptions", "MultiLabelSoftMarginLoss",
    "NLLLoss", "SigmoidFocalLoss", "SoftmaxFocalLoss",
]  # fmt: skip


@explained_by(F.nll_loss)
class NLLLoss(WeightedLoss):
    """The loss for choosing one class out of several, when the model ends in `LogSoftmax`.

    >>> nn.NLLLoss()(torch.tensor([[0.5, 0.25, 0.25]]).log(), torch.tensor([0]))
    tensor(0.6931)
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.nll_loss(
            input, target, self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


@explained_by(F.cross_entropy)
class CrossEntropyLoss(WeightedLoss):
    """The loss for choosing one class out of several. Give it logits: it includes the softmax.

    >>> logits = torch.tensor([[0.0, 2.0, 0.0]], requires_grad=True)
    >>> loss = nn.CrossEntropyLoss()(logits, torch.tensor([1]))
    >>> loss.backward()
    >>> loss.detach(), logits.grad
    (tensor(0.2395), tensor([[ 0.1065, -0.2130,  0.1065]]))
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


@explained_by(F.binary_cross_entropy)
class BCELoss(WeightedLoss):
    """The loss for yes-or-no targets, when the model ends in probabilities.

    >>> nn.BCELoss()(torch.tensor([0.9]), torch.tensor([1.0]))
    tensor(0.1054)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


@explained_by(F.binary_cross_entropy_with_logits)
class BCEWithLogitsLoss(WeightedLoss):
    """The loss for yes-or-no targets. Give it logits: it includes the sigmoid.

    >>> nn.BCEWithLogitsLoss(reduction="none")(torch.tensor([3.0, 3.0]), torch.tensor([1.0, 0.0]))
    tensor([0.0486, 3.0486])
    """

    pos_weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.register_buffer("pos_weight", pos_weight)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            input, target, self.weight, pos_weight=self.pos_weight, reduction=self.reduction
        )


@explained_by(F.multilabel_soft_margin_loss)
class MultiLabelSoftMarginLoss(WeightedLoss):
    """The loss on logits for examples that may each be in several classes.

    >>> nn.MultiLabelSoftMarginLoss()(torch.zeros(1, 3), torch.tensor([[1.0, 0.0, 1.0]]))  # ln 2
    tensor(0.6931)
    """

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.multilabel_soft_margin_loss(input, target, self.weight, reduction=self.reduction)


@explained_by(F.categorical_cross_entropy)
class CategoricalCrossEntropyLoss(Loss):
    """The loss for choosing one class out of several, when the model ends in probabilities.

    >>> nn.CategoricalCrossEntropyLoss()(torch.tensor([[0.1, 0.9]]), torch.tensor([[0.0, 1.0]]))
    tensor(0.1054)
    """

    def __init__(self, dim: int = 1, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.dim = dim

    def forward(self, probabilities: Tensor, target: Tensor) -> Tensor:
        return F.categorical_cross_entropy(probabilities, target, self.dim, self.reduction)


@explained_by(F.sigmoid_focal_loss)
class SigmoidFocalLoss(Loss):
    """A `BCEWithLogitsLoss` that plays down easy elements, for when positives are rare.

    >>> nn.SigmoidFocalLoss(reduction="none")(torch.tensor([2.0, 0.0, -2.0]), torch.ones(3))
    tensor([0.0005, 0.0433, 0.4125])
    """

    def __init__(self, alpha: float = 0.25, gamma: float = 2.0, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.alpha = alpha
        self.gamma = gamma

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return F.sigmoid_focal_loss(input, target, self.alpha, self.gamma, self.reduction)


@explained_by(F.softmax_focal_loss)
class SoftmaxFocalLoss(WeightedLoss):
    """A `CrossEntropyLoss` that plays down easy examples, so that the hard ones count.

    >>> logits = torch.tensor([[2.0, 0.0], [2.0, 0.0]])
    >>> nn.SoftmaxFocalLoss(reduction="none")(logits, torch.tensor([0, 1]))
    tensor([0.0018, 1.6501])
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        gamma: float = 2.0,
        ignore_index: int = -100,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, reduction=reduction)
        self.gamma = gamma
        self.ignore_index = ignore_index

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        options = (self.weight, self.gamma, self.ignore_index, self.reduction)
        return F.softmax_focal_loss(input, target, *options)


@explained_by(F.linear_cross_entropy)
class LinearCrossEntropyLoss(WeightedLoss):
    """A last `Linear` and `CrossEntropyLoss` in one, for when the logits would not fit in memory.

    The parameters are those of its member `linear`, whose outputs are
    `(num_classes, *out_features)` flattened. Call that to get the logits themselves.

    >>> head = nn.LinearCrossEntropyLoss(in_features=8, num_classes=1000)
    >>> head(torch.zeros(2, 8), torch.tensor([3, 999])).detach()  # equal logits give ln 1000
    tensor(6.9078)
    """

    linear: Linear
    options: LinearCrossEntropyOptions | None = None

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        out_features: tuple[int, ...] = (),
        bias: bool = False,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
        reduction: str = "mean",
        weight: Tensor | None = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        options: LinearCrossEntropyOptions | None = None,
    ) -> None:
        if weight is not None:
            check_class_weight(weight, num_classes)
        check_smoothing(label_smoothing)
        super().__init__(weight, reduction=reduction)
        self.num_classes, self.out_features = num_classes, out_features
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing
        self.options = options
        outputs = num_classes * math.prod(out_features)
        self.linear = Linear(in_features, outputs, bias, device, dtype)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        layer, row_shape = self.linear, (self.num_classes, *self.out_features)
        return F.linear_cross_entropy(
            input,
            layer.weight.reshape(*row_shape, layer.in_features),
            target,
            linear_bias=None if layer.bias is None else layer.bias.reshape(row_shape),
            weight=self.weight,
            reduction=self.reduction,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
            options=self.options,
        )

    def extra_repr(self) -> str:
        return (
            f"in_features={self.linear.in_features}, num_classes={self.num_classes}, "
            f"out_features={self.out_features}, bias={self.linear.bias is not None}, "
            f"reduction={self.reduction}, ignore_index={self.ignore_index}, "
            f"label_smoothing={self.label_smoothing}"
        )


@explained_by(F.ctc_loss)
class CTCLoss(Loss):
    """The loss for sequences whose alignment with their targets is unknown, such as speech.

    >>> log_probs = torch.full((2, 1, 2), 0.5).log()  # three of the four paths spell the target
    >>> nn.CTCLoss()(log_probs, torch.tensor([[1]]), input_lengths=[2], target_lengths=[1])
    tensor(0.2877)
    """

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
        return F.ctc_loss(log_probs, targets, input_lengths, target_lengths, *options)
