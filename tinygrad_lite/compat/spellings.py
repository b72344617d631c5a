"""Top-level names for what is also a method, or is in `nn.functional`."""

from __future__ import annotations

from typing import Any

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
from tinygrad_lite.ops.creation import full

__all__ = [
    "abs_",
    "acos_",
    "acosh_",
    "adaptive_avg_pool1d",
    "addmv_",
    "arccos_",
    "arccosh_",
    "arcsin_",
    "arcsinh_",
    "arctan_",
    "arctanh_",
    "asin_",
    "asinh_",
    "atan_",
    "atanh_",
    "avg_pool1d",
    "batch_norm",
    "ceil_",
    "celu",
    "clamp_",
    "clamp_max_",
    "clamp_min_",
    "clip_",
    "constant_pad_nd",
    "conv_transpose1d",
    "cos_",
    "cosh_",
    "deg2rad_",
    "detach_",
    "embedding",
    "erf_",
    "erfc_",
    "exp2_",
    "exp_",
    "expm1_",
    "fill",
    "fill_",
    "fix_",
    "floor_",
    "frac_",
    "gcd_",
    "group_norm",
    "hardshrink",
    "i0_",
    "index_put_",
    "instance_norm",
    "lcm_",
    "ldexp_",
    "log1p_",
    "log2_",
    "log10_",
    "log_",
    "logit_",
    "max_pool1d",
    "max_pool3d",
    "nan_to_num_",
    "neg_",
    "negative_",
    "pairwise_distance",
    "prelu",
    "rad2deg_",
    "reciprocal_",
    "relu_",
    "rms_norm",
    "round_",
    "rrelu",
    "rsqrt_",
    "scalar_tensor",
    "selu",
    "set_default_tensor_type",
    "sigmoid_",
    "sin_",
    "sinc_",
    "sinh_",
    "sqrt_",
    "square_",
    "tan_",
    "tanh_",
    "threshold",
    "trunc_",
    "xlogy_",
    "zero_",
]  # fmt: skip

abs_, acos_, acosh_ = Tensor.abs_, Tensor.acos_, Tensor.acosh_
arccos_, arccosh_, arcsin_ = Tensor.arccos_, Tensor.arccosh_, Tensor.arcsin_
arcsinh_, arctan_, arctanh_ = Tensor.arcsinh_, Tensor.arctan_, Tensor.arctanh_
asin_, asinh_, atan_ = Tensor.asin_, Tensor.asinh_, Tensor.atan_
atanh_, ceil_, clamp_ = Tensor.atanh_, Tensor.ceil_, Tensor.clamp_
clamp_max_, clamp_min_, clip_ = Tensor.clamp_max_, Tensor.clamp_min_, Tensor.clip_
cos_, cosh_, deg2rad_ = Tensor.cos_, Tensor.cosh_, Tensor.deg2rad_
erf_, erfc_, exp_ = Tensor.erf_, Tensor.erfc_, Tensor.exp_
exp2_, expm1_, fill_ = Tensor.exp2_, Tensor.expm1_, Tensor.fill_
fix_, floor_, frac_ = Tensor.fix_, Tensor.floor_, Tensor.frac_
gcd_, i0_, index_put_ = Tensor.gcd_, Tensor.i0_, Tensor.index_put_
lcm_, ldexp_, log_ = Tensor.lcm_, Tensor.ldexp_, Tensor.log_
log10_, log1p_, log2_ = Tensor.log10_, Tensor.log1p_, Tensor.log2_
logit_, nan_to_num_, neg_ = Tensor.logit_, Tensor.nan_to_num_, Tensor.neg_
negative_, rad2deg_, reciprocal_ = Tensor.negative_, Tensor.rad2deg_, Tensor.reciprocal_
relu_, round_, rsqrt_ = Tensor.relu_, Tensor.round_, Tensor.rsqrt_
sigmoid_, sin_, sinc_ = Tensor.sigmoid_, Tensor.sin_, Tensor.sinc_
sinh_, sqrt_, square_ = Tensor.sinh_, Tensor.sqrt_, Tensor.square_
tan_, tanh_, trunc_ = Tensor.tan_, Tensor.tanh_, Tensor.trunc_
xlogy_, zero_, addmv_ = Tensor.xlogy_, Tensor.zero_, Tensor.addmv_
detach_ = Tensor.detach_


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


def scalar_tensor(s: float, *, dtype: Any = None, **options: Any) -> Tensor:
    """Make a 0-d tensor. It has the default floating dtype even if `s` is whole."""
    return full((), s, dtype=dtype or get_default_dtype(), **options)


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
