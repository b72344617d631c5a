"""Maxima and averages over sliding windows, or over windows fitted to a size of output."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.pooling import pooling as kernel
from tinygrad_lite.kernels.pooling.axes import Pooling
from tinygrad_lite.kernels.pooling.pooling import Grid
from tinygrad_lite.nn.functional.options import Ints, cached, per_axis
from tinygrad_lite.ops.gathering import gather

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "adaptive_max_pool1d",
    "adaptive_max_pool2d", "adaptive_max_pool3d", "avg_pool1d", "avg_pool2d", "avg_pool3d",
    "max_pool1d", "max_pool2d", "max_pool3d",
]  # fmt: skip

OutputSize = int | Sequence[int | None]


def _maxima_and_indices(input: Tensor, grid: Grid) -> tuple[Tensor, Tensor]:
    indices = apply(MAX_POOL_INDICES, input, grid)
    values = gather(input.flatten(-grid.rank), -1, indices.flatten(-grid.rank))
    return values.reshape(indices.shape), indices


def summing(name: str) -> Op:
    """Make an op of (x, grid) that returns the weighted sum of each window."""
    op: Op = Op(name, kernel.weighted_sums, [lambda grad, grid: op(grad, grid.transposed)])
    return op


def _maxima_pullback(wanted: Any, inputs: Any, residuals: Any, grad: Any) -> tuple[Any, None]:
    (_, grid), (positions,) = inputs, residuals
    return kernel.route(grad, positions, grid), None


MAX_POOL_INDICES = Op(
    "max_pool_indices",
    lambda x, grid: copies.copy(kernel.positions_of_maxima(x, grid), np.dtype(np.int64)),
)
MAX_POOL = Op(
    "max_pool",
    kernel.maxima,
    definition=lambda x, grid: _maxima_and_indices(x, grid)[0],
    pullback=_maxima_pullback,
)
AVG_POOL = summing("avg_pool")


def _sliding_axis(
    size: int, kernel_size: int, stride: int, padding: int, dilation: int, ceil_mode: bool
) -> Pooling:
    if min(kernel_size, stride, dilation) < 1:
        raise RuntimeError(
            "kernel_size, stride and dilation must be greater than zero, got "
            f"{kernel_size}, {stride} and {dilation}"
        )
    if not 0 <= padding <= kernel_size // 2:
        raise RuntimeError(
            f"padding must be from 0 to half of kernel_size {kernel_size}, got {padding}"
        )
    extent = (kernel_size - 1) * dilation + 1
    count = (size + 2 * padding - extent + (stride - 1) * ceil_mode) // stride + 1
    if ceil_mode and (count - 1) * stride >= size + padding:
        count -= 1
    if count < 1:
        raise RuntimeError(
            f"Output size is too small: a pooling window that spans {extent} is larger than "
            f"an input of size {size} with padding {padding}"
        )
    axis = Pooling(size, count, stride, extent, padding, 0, 0, dilation)
    # Only taps that are further apart than the input is long can step over it.
    if dilation > size and axis.window(np.arange(count), np.dtype(float)).taps.min() < 1:
        raise RuntimeError(
            f"with dilation {dilation} and padding {padding}, a pooling window "
            f"misses an input of size {size} altogether"
        )
    return axis


def _check_input(name: str, rank: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if not 1 <= len(shape) - rank <= 2 or 0 in shape[-rank - 1 :]:
        raise RuntimeError(
            f"{name}{rank}d expects {rank + 1} or {rank + 2} dimensions, of which only the batch "
            f"may be empty, got shape {shape}"
        )
    if dtype.kind not in ("fViu" if name == "max_pool" else "fV"):
        raise RuntimeError(f"{name}{rank}d needs a floating point input, got {dtype}")


@cached
def _sliding(name: str, rank: int, shape: Any, dtype: np.dtype[Any], *options: Any) -> Grid:
    kernel_size, stride, padding, dilation, ceil_mode, count_include_pad, divisor = options
    _check_input(name, rank, shape, dtype)
    if divisor == 0:
        raise RuntimeError("divisor_override must not be zero")
    kernel_size = per_axis("kernel_size", kernel_size, rank)
    stride = kernel_size if stride in (None, ()) else per_axis("stride", stride, rank)
    padding, dilation = per_axis("padding", padding, rank), per_axis("dilation", dilation, rank)
    axes: list[Pooling] = []
    for window in zip(shape[-rank:], kernel_size, stride, padding, dilation, strict=True):
        axis = _sliding_axis(*window, ceil_mode)
        if divisor is not None:
            axis = axis._replace(divisor=1 if axes else operator.index(divisor))
        axes.append(axis._replace(counted_padding=axis.padding) if count_include_pad else axis)
    return Grid(axes)


@cached
def _adaptive(name: str, rank: int, shape: Any, dtype: np.dtype[Any], counts: Any) -> Grid:
    _check_input(name, rank, shape, dtype)
    sizes = shape[-rank:]
    if isinstance(counts, tuple) and len(counts) == rank:
        counts = [old if new is None else new for old, new in zip(sizes, counts, strict=True)]
    counts = per_axis("output_size", counts, rank)
    if min(counts) < 0:
        raise RuntimeError(f"output_size must not be negative, got {counts}")
    pairs = zip(sizes, counts, strict=True)
    return Grid([Pooling(size, n, size, size, 0, 0, 0, denominator=n) for size, n in pairs])


@functools.lru_cache(maxsize=1024)
def _stages(grid: Grid) -> tuple[Grid, Grid]:
    """Split the windows of a volume into those within a slice, and those across flat slices."""
    within = Grid(grid.axes[1:])
    return within, Grid([grid.axes[0], Pooling(within.size, within.size, 1, 1, 0, 0, 0)])


def over_windows(op: Op, input: Tensor, grid: Grid) -> Tensor:
    """Apply an op whose kernel takes one or two axes to a grid that may have three."""
    if grid.rank < 3:
        return apply(op, input, grid)
    within, across = _stages(grid)
    return apply(op, apply(op, input, within).flatten(-2), across).unflatten(-1, within.shape)


def _maxima(input: Tensor, grid: Grid, return_indices: bool) -> Any:
    if not return_indices:
        return over_windows(MAX_POOL, input, grid)
    if grid.rank < 3:
        return _maxima_and_indices(input, grid)
    within, across = _stages(grid)
    values, in_slice = _maxima_and_indices(input, within)
    values, chosen = _maxima_and_indices(values.flatten(-2), across)
    chosen = chosen.flatten(-2)
    indices = chosen // within.size * within.input_size + gather(in_slice.flatten(-3), -1, chosen)
    return values.unflatten(-1, within.shape), indices.unflatten(-1, grid.shape)


def adaptive_averages(input: Tensor, rank: int, output_size: OutputSize) -> Tensor:
    """Average the last `rank` axes to `output_size`."""
    x = array_of(input)
    grid = _adaptive("adaptive_avg_pool", rank, x.shape, x.dtype, output_size)
    if grid.size == 1:
        return input.mean((-3, -2, -1)[-rank:], keepdim=True)
    return over_windows(AVG_POOL, input, grid)


def max_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take the maximum of each window of a signal, with the options of `max_pool2d`.

    Shapes: ([N,] C, L) -> ([N,] C, L').

    >>> F.max_pool1d(torch.tensor([[1.0, 5.0, 3.0, 2.0]]), 2)
    tensor([[5., 3.]])
    """
    x = array_of(input)
    options = kernel_size, stride, padding, dilation, ceil_mode, False, None
    return _maxima(input, _sliding("max_pool", 1, x.shape, x.dtype, *options), return_indices)


def max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take the maximum of each window.

    `stride` defaults to `kernel_size`, and padding is never chosen. An axis of size n becomes
    `(n + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1`, and `ceil_mode` keeps a
    last window that runs over the edge.

    `return_indices` returns a pair, with each maximum's position in its flattened channel. The
    gradient goes there: to the last NaN, or the first among ties.

    Shapes: ([N,] C, H, W) -> ([N,] C, H', W').

    >>> F.max_pool2d(torch.tensor([[[1.0, 2.0, 8.0, 4.0], [5.0, 6.0, 7.0, 3.0]]]), 2)
    tensor([[[6., 8.]]])
    """
    x = array_of(input)
    options = kernel_size, stride, padding, dilation, ceil_mode, False, None
    return _maxima(input, _sliding("max_pool", 2, x.shape, x.dtype, *options), return_indices)


def max_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take each window's maximum in (N, C, D, H, W) or (C, D, H, W). See `max_pool2d`."""
    x = array_of(input)
    options = kernel_size, stride, padding, dilation, ceil_mode, False, None
    return _maxima(input, _sliding("max_pool", 3, x.shape, x.dtype, *options), return_indices)


def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Average each window of an input of shape (N, C, L) or (C, L). See `avg_pool2d`."""
    x = array_of(input)
    options = kernel_size, stride, padding, 1, ceil_mode, count_include_pad, None
    return apply(AVG_POOL, input, _sliding("avg_pool", 1, x.shape, x.dtype, *options))


def avg_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Take the mean of each window.

    `stride` defaults to `kernel_size`. An axis of size n becomes
    `(n + 2 * padding - kernel_size) // stride + 1`, and `ceil_mode` keeps a last window that runs
    over the edge. Padding counts as zeros, or not at all without `count_include_pad`. In 2-d and
    3-d, `divisor_override` divides each sum in place of the window's size.

    Shapes: ([N,] C, H, W) -> ([N,] C, H', W').

    >>> F.avg_pool2d(torch.tensor([[[1.0, 2.0, 8.0, 4.0], [5.0, 6.0, 7.0, 3.0]]]), 2)
    tensor([[[3.5000, 5.5000]]])
    """
    x = array_of(input)
    options = kernel_size, stride, padding, 1, ceil_mode, count_include_pad, divisor_override
    return apply(AVG_POOL, input, _sliding("avg_pool", 2, x.shape, x.dtype, *options))


def avg_pool3d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Average each window of (N, C, D, H, W) or (C, D, H, W). See `avg_pool2d`."""
    x = array_of(input)
    options = kernel_size, stride, padding, 1, ceil_mode, count_include_pad, divisor_override
    return over_windows(AVG_POOL, input, _sliding("avg_pool", 3, x.shape, x.dtype, *options))


def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Take maxima of ([N,] C, L), as `adaptive_max_pool2d` does of images."""
    x = array_of(input)
    grid = _adaptive("adaptive_max_pool", 1, x.shape, x.dtype, output_size)
    return _maxima(input, grid, return_indices)


def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Take maxima over the windows of `adaptive_avg_pool2d`, which give `output_size`.

    `return_indices` returns a pair, with each maximum's position in its flattened channel.

    Shapes: ([N,] C, H, W) -> ([N,] C, *output_size).
    """
    x = array_of(input)
    grid = _adaptive("adaptive_max_pool", 2, x.shape, x.dtype, output_size)
    return _maxima(input, grid, return_indices)


def adaptive_max_pool3d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Take maxima of (N, C, D, H, W) or (C, D, H, W). See `adaptive_max_pool2d`."""
    x = array_of(input)
    grid = _adaptive("adaptive_max_pool", 3, x.shape, x.dtype, output_size)
    return _maxima(input, grid, return_indices)


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average ([N,] C, L), as `adaptive_avg_pool2d` does images."""
    return adaptive_averages(input, 1, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average over windows that are chosen to give `output_size`, whatever the input's size.

    From n inputs to m outputs, window i runs from floor(i n / m) up to ceil((i + 1) n / m). None
    among the sizes keeps that axis as it is.

    Shapes: ([N,] C, H, W) -> ([N,] C, *output_size).

    >>> F.adaptive_avg_pool2d(torch.tensor([[[1.0, 2.0, 3.0], [5.0, 6.0, 7.0]]]), 1)
    tensor([[[4.]]])
    """
    return adaptive_averages(input, 2, output_size)


def adaptive_avg_pool3d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average (N, C, D, H, W) or (C, D, H, W). See `adaptive_avg_pool2d`."""
    return adaptive_averages(input, 3, output_size)
