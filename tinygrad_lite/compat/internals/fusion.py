"""`torch.nn.utils.fusion`: folding a trained batch norm into the convolution before it."""

from __future__ import annotations

import copy
from typing import Any

from tinygrad_lite.nn import Parameter


def fuse_conv_bn_eval(conv: Any, bn: Any, transpose: bool = False) -> Any:
    """Return a copy of `conv` that computes `bn(conv(x))`."""
    if conv.training or bn.training:
        raise AssertionError("both layers must be in eval mode to be fused")
    scale = (bn.running_var + bn.eps).rsqrt() * (1 if bn.weight is None else bn.weight)
    bias = ((0 if conv.bias is None else conv.bias) - bn.running_mean) * scale
    shape = [-1 if dim == transpose else 1 for dim in range(conv.weight.ndim)]
    fused = copy.deepcopy(conv)
    fused.weight = Parameter(conv.weight * scale.view(shape), conv.weight.requires_grad)
    fused.bias = Parameter(bias if bn.bias is None else bias + bn.bias)
    return fused
