"""A classifier's last layer and its loss, as one module."""

from __future__ import annotations

import math

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.nn import functional
from tinygrad_lite.nn.functional.losses.class_targets import check_class_weight
from tinygrad_lite.nn.functional.losses.classification import check_smoothing
from tinygrad_lite.nn.modules.linear import Linear
from tinygrad_lite.nn.modules.losses.base import WeightedLoss

__all__ = ["LinearCrossEntropyLoss"]


class LinearCrossEntropyLoss(WeightedLoss):
    """See `functional.linear_cross_entropy`.

    The parameters are those of `linear`, whose outputs are `(num_classes, *out_features)`
    flattened. Call it to get the logits themselves.
    """

    linear: Linear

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
    ) -> None:
        if weight is not None:
            check_class_weight(weight, num_classes)
        check_smoothing(label_smoothing)
        super().__init__(weight, reduction=reduction)
        self.num_classes, self.out_features = num_classes, out_features
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing
        self.linear = Linear(
            in_features, num_classes * math.prod(out_features), bias, device, dtype
        )

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        layer, row_shape = self.linear, (self.num_classes, *self.out_features)
        return functional.linear_cross_entropy(
            input,
            layer.weight.reshape(*row_shape, layer.in_features),
            target,
            linear_bias=None if layer.bias is None else layer.bias.reshape(row_shape),
            weight=self.weight,
            reduction=self.reduction,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
        )

    def extra_repr(self) -> str:
        return (
            f"in_features={self.linear.in_features}, num_classes={self.num_classes}, "
            f"out_features={self.out_features}, bias={self.linear.bias is not None}, "
            f"reduction={self.reduction}, ignore_index={self.ignore_index}, "
            f"label_smoothing={self.label_smoothing}"
        )
