"""Filling parameters with their first values. Each function works in place, unrecorded."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.kernels.matmul.blas import serially
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import eye as _identity
from tinygrad_lite.ops.random import Generator, rand_like, randn, randn_like, randperm
from tinygrad_lite.ops.selection import where

Mode = Literal["fan_in", "fan_out"]

_CONVOLUTIONS = [f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3)]
_GAINS = dict.fromkeys(["linear", "sigmoid", *_CONVOLUTIONS], 1.0)
_GAINS |= {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor that keeps variance steady through a nonlinearity.

    `param` is the negative slope of "leaky_relu".
    """
    if nonlinearity == "leaky_relu":
        if isinstance(param, bool) or not isinstance(param, int | float | None):
            raise ValueError(f"negative_slope must be a number, got {param!r}")
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        known = ", ".join([*_GAINS, "leaky_relu"])
        raise ValueError(f"Unsupported nonlinearity {nonlinearity!r}; choose from {known}")
    return _GAINS[nonlinearity]


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    if tensor.ndim < 2:
        raise ValueError(f"fan in and fan out need at least 2 dimensions, got {tensor.shape}")
    field = tensor.shape[2:].numel()
    return tensor.shape[1] * field, tensor.shape[0] * field


@no_grad()
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with `val`."""
    return tensor.fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with 0."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return constant_(tensor, 1)


@no_grad()
def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill with uniform draws from [a, b)."""
    return tensor.uniform_(a, b, generator=generator)


@no_grad()
def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill with normal draws."""
    return tensor.normal_(mean, std, generator=generator)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / (sum(_calculate_fan_in_and_fan_out(tensor)) or 1))


def _calculate_correct_fan(tensor: Tensor, mode: Mode) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', got {mode!r}")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _kaiming_std(tensor: Tensor, a: float, mode: Mode, nonlinearity: str) -> float:
    fan = _calculate_correct_fan(tensor, mode)
    return calculate_gain(nonlinearity, a) / math.sqrt(fan or 1)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill uniformly, with variance 2 gain² / (fan_in + fan_out) (Glorot and Bengio, 2010)."""
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Fill with normal draws of the same variance as `xavier_uniform_`."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: Mode = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill uniformly, with variance gain² / fan (He et al., 2015). `a` is the negative slope."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: Mode = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill with normal draws of the same variance as `kaiming_uniform_`."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def _require_ndim(name: str, tensor: Tensor, *allowed: int) -> None:
    if tensor.ndim not in allowed:
        wanted = " or ".join(map(str, allowed))
        raise ValueError(f"{name} needs {wanted} dimensions, got shape {tuple(tensor.shape)}")


@no_grad()
def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with the identity."""
    _require_ndim("eye_", tensor, 2)
    return tensor.copy_(_identity(*tensor.shape, dtype=tensor.dtype, device=tensor.device))


@no_grad()
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fill a convolution's weight so that each group passes on as many channels as it can."""
    _require_ndim("dirac_", tensor, 3, 4, 5)
    outputs, inputs, *window = tensor.shape
    if groups <= 0 or outputs % groups:
        raise ValueError(f"dim 0 must be divisible by groups, got {outputs} and {groups}")
    tensor.zero_()
    for output in range(outputs):
        if (channel := output % (outputs // groups)) < inputs:
            tensor[output, channel, *(length // 2 for length in window)] = 1
    return tensor


def _orthonormal_columns(matrix: Array) -> Array:
    q, r = serially(np.linalg.qr, matrix)
    # Fixing the signs makes every orthogonal matrix equally likely (Mezzadri, 2007).
    signed: Array = np.where(r.diagonal() < 0, -q, q)
    return signed


_ORTHONORMALISE = Op("orthonormalise", _orthonormal_columns)


@no_grad()
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Fill with `gain` times a random matrix of orthonormal rows or columns (Saxe et al., 2014).

    All dimensions but the first count as the columns.
    """
    if tensor.ndim < 2:
        raise ValueError(f"orthogonal_ needs at least 2 dimensions, got {tuple(tensor.shape)}")
    if tensor.is_meta:
        return tensor
    rows, columns = tensor.shape[0], tensor.shape[1:].numel()
    matrix = randn(rows, columns, dtype=tensor.dtype, generator=generator)
    q = apply(_ORTHONORMALISE, matrix.t()).t() if rows < columns else apply(_ORTHONORMALISE, matrix)
    return tensor.copy_((q * gain).reshape(tensor.shape))


@no_grad()
def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Fill a matrix with normal draws, and zero the fraction `sparsity` of each column."""
    _require_ndim("sparse_", tensor, 2)
    if not 0 <= sparsity <= 1:
        raise ValueError(f"sparsity must be between 0 and 1, got {sparsity}")
    if tensor.is_meta:
        return tensor
    rows, columns = tensor.shape
    tensor.normal_(0, std, generator=generator)
    for column in range(columns):
        tensor[randperm(rows, generator=generator)[: math.ceil(sparsity * rows)], column] = 0
    return tensor


def _until_accepted(propose: Callable[[], tuple[Tensor, Tensor]]) -> Tensor:
    """Keep each element's first candidate that `propose` does not mark as rejected."""
    values, pending = propose()
    while pending.any():
        candidates, rejected = propose()
        values, pending = where(pending, candidates, values), pending & rejected
    return values


@no_grad()
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Fill with normal draws that are confined to [a, b], by rejection sampling."""
    if not (0 < std < math.inf and a <= b and math.isfinite(mean)):
        raise ValueError(
            f"trunc_normal_ needs a finite mean, std > 0 and a <= b, got {mean=} {std=} {a=} {b=}"
        )
    if tensor.is_meta:
        return tensor
    low, high = (a - mean) / std, (b - mean) / std
    peak = max(low, min(0, high))

    def normal_within_bounds() -> tuple[Tensor, Tensor]:
        values = randn_like(tensor, generator=generator) * std + mean
        return values, (values < a) | (values > b)

    def uniform_under_curve() -> tuple[Tensor, Tensor]:
        values = tensor.uniform_(a, b, generator=generator).clone()
        log_height = (((values - mean) / std) ** 2 - peak**2) * -0.5
        return values, rand_like(tensor, generator=generator).log() > log_height

    mass = (math.erf(high / math.sqrt(2)) - math.erf(low / math.sqrt(2))) / 2
    return tensor.copy_(
        _until_accepted(normal_within_bounds if mass > 0.3 else uniform_under_curve)
    )


# Older and private spellings, which programs still use.
constant, uniform, normal, eye, dirac = constant_, uniform_, normal_, eye_, dirac_
xavier_uniform, xavier_normal, orthogonal = xavier_uniform_, xavier_normal_, orthogonal_
kaiming_uniform, kaiming_normal, sparse = kaiming_uniform_, kaiming_normal_, sparse_
_no_grad_fill_, _no_grad_uniform_, _no_grad_normal_ = constant_, uniform_, normal_
_no_grad_zero_, _no_grad_trunc_normal_ = zeros_, trunc_normal_
