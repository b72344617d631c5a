"""The fully connected layer."""

from __future__ import annotations

import math
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.nn import init
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.ops.creation import empty
from tinygrad_lite.ops.products import linear

__all__ = ["Linear"]


class Linear(Module):
    """The fully connected layer: `input @ weight.T + bias`.

    The weight and the bias start uniform within ±1 / sqrt(in_features).

    Shapes: (*, in_features) -> (*, out_features). `weight` is (out_features, in_features), and
    `bias` is (out_features,).

    >>> layer = nn.Linear(4, 3)
    >>> layer(torch.ones(32, 4)).shape, layer.weight.shape
    (torch.Size([32, 3]), torch.Size([3, 4]))
    """

    weight: Parameter
    bias: Parameter | Any  # or None, which type checkers should not hold against each use

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self.weight = Parameter(empty(out_features, in_features, device=device, dtype=dtype))
        self.register_parameter(
            "bias", Parameter(empty(out_features, device=device, dtype=dtype)) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the weight and the bias afresh."""
        init.kaiming_uniform_(self.weight, a=math.sqrt(5))
        if self.bias is not None:
            bound = 1 / math.sqrt(self.in_features) if self.in_features else 0
            init.uniform_(self.bias, -bound, bound)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"
