"""Top-level names for what is also a method, or is in `nn.functional`."""

from __future__ import annotations

from typing import Any, Unpack

from tinygrad_lite import _typed_tensors
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import get_default_dtype, set_default_dtype
from tinygrad_lite.nn import functional as F
from tinygrad_lite.nn.functional import (
    adaptive_avg_pool1d,
    avg_pool1d,
    celu,
    conv_transpose1d,
    group_norm,
    hardshrink,
    max_pool1d,
    max_pool3d,
    pairwise_distance,
    prelu,
    rms_norm,
    rrelu,
    selu,
    threshold,
)
from tinygrad_lite.ops.creation import Options, full

_IN_PLACE = [
    "abs_", "acos_", "acosh_", "addmv_", "arccos_", "arccosh_", "arcsin_", "arcsinh_", "arctan_",
    "arctanh_", "asin_", "asinh_", "atan_", "atanh_", "ceil_", "clamp_", "clamp_max_", "clamp_min_",
    "clip_", "cos_", "cosh_", "deg2rad_", "detach_", "erf_", "erfc_", "exp2_", "exp_", "expm1_",
    "fill_", "fix_", "floor_", "frac_", "gcd_", "i0_", "index_put_", "lcm_", "ldexp_", "log1p_",
    "log2_", "log10_", "log_", "logit_", "nan_to_num_", "neg_", "negative_", "rad2deg_",
    "reciprocal_", "relu_", "round_", "rsqrt_", "sigmoid_", "sin_", "sinc_", "sinh_", "sqrt_",
    "square_", "tan_", "tanh_", "trunc_", "xlogy_", "zero_",
]  # fmt: skip
globals().update({name: getattr(Tensor, name) for name in _IN_PLACE})

__all__ = [
    "adaptive_avg_pool1d", "avg_pool1d", "batch_norm", "celu", "constant_pad_nd",
    "conv_transpose1d", "embedding", "fill", "group_norm", "hardshrink", "instance_norm",
    "max_pool1d", "max_pool3d", "pairwise_distance", "prelu", "rms_norm", "rrelu", "scalar_tensor",
    "selu", "set_default_tensor_type", "threshold",
]  # fmt: skip
__all__ += _IN_PLACE


def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """Do `F.batch_norm`, with the weights first. `cudnn_enabled` is a speed hint for a GPU."""
    return F.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


def instance_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """Do `F.instance_norm`, with the weights first. `cudnn_enabled` is a speed hint for a GPU."""
    return F.instance_norm(
        input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps
    )


def embedding(
    weight: Tensor,
    indices: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """Do `F.embedding`, with the table first. A negative `padding_idx` means none."""
    padding = None if padding_idx < 0 else padding_idx
    return F.embedding(indices, weight, padding, None, 2.0, scale_grad_by_freq, sparse)


def constant_pad_nd(input: Tensor, pad: list[int], value: float = 0) -> Tensor:
    """Do `F.pad` with a constant."""
    return F.pad(input, pad, value=value)


def scalar_tensor(s: float, **options: Unpack[Options]) -> Tensor:
    """Make a 0-d tensor. It has the default floating dtype even if `s` is whole."""
    options["dtype"] = options.get("dtype") or get_default_dtype()
    return full((), s, **options)


def fill(input: Tensor, value: Tensor | float) -> Tensor:
    """Do `fill_` on a copy."""
    return input.clone().fill_(value)


def set_default_tensor_type(t: Any) -> None:
    """Do `set_default_dtype`, given a class such as `DoubleTensor` or its name."""
    for name in _typed_tensors.__all__:
        kind = getattr(_typed_tensors, name)
        if t in (kind, f"torch.{name}"):
            return set_default_dtype(kind.dtype)
    raise TypeError(f"expected a CPU tensor type such as 'torch.FloatTensor', got {t!r}")
