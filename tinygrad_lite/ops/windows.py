"""Window functions, for signal processing."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tinygrad_lite.core.op import Function
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import Options, element_type, tensor
from tinygrad_lite.ops.random import floating

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window", "kaiser_window"]


def _window(shape: Function, length: int, periodic: bool, options: Options) -> Tensor:
    """Sample `shape` on [-1, 1]. A periodic window leaves out the last point."""
    if operator.index(length) < 0:
        raise RuntimeError(f"a window needs a length of 0 or more, got {length}")
    dtype = floating(element_type(options), "a window")
    values = np.ones(1) if length == 1 else shape(np.linspace(-1, 1, length, not periodic))
    return tensor(values.astype(dtype), **options)


def hann_window(window_length: int, periodic: bool = True, **options: Unpack[Options]) -> Tensor:
    """Return one period of a raised cosine."""
    return hamming_window(window_length, periodic, 0.5, 0.5, **options)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Unpack[Options],
) -> Tensor:
    """Return one period of `alpha - beta * cos`."""
    return _window(lambda t: alpha + beta * np.cos(np.pi * t), window_length, periodic, options)


def blackman_window(
    window_length: int, periodic: bool = True, **options: Unpack[Options]
) -> Tensor:
    """Return Blackman's sum of two cosines."""

    def shape(t: Array) -> Any:
        return 0.42 + 0.5 * np.cos(np.pi * t) + 0.08 * np.cos(2 * np.pi * t)

    return _window(shape, window_length, periodic, options)


def bartlett_window(
    window_length: int, periodic: bool = True, **options: Unpack[Options]
) -> Tensor:
    """Return a triangle."""
    return _window(lambda t: 1 - abs(t), window_length, periodic, options)


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **options: Unpack[Options]
) -> Tensor:
    """Return Kaiser's window, which narrows as `beta` grows."""
    return _window(
        lambda t: np.i0(beta * np.sqrt(1 - t * t)) / np.i0(beta), window_length, periodic, options
    )
