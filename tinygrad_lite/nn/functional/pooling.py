"""Maxima and averages over sliding windows, or over windows fitted to a size of output."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinygrad_lite.core.builtin_ops import BROADCAST_TO
from tinygrad_lite.core.op import KernelResult, Op, apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.pooling.pooling import Grid, Windows, cache_grids, plane_means
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.windows import Ints, per_axis, summing
from tinygrad_lite.ops.gathering import gather

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_max_pool1d", "adaptive_max_pool2d",
    "avg_pool1d", "avg_pool2d", "max_pool1d", "max_pool2d",
]  # fmt: skip

OutputSize = int | Sequence[int | None]


def _maxima_and_indices(input: Tensor, grid: Grid) -> tuple[Tensor, Tensor]:
    indices = apply(MAX_POOL_INDICES, input, grid)
    values = gather(input.flatten(-grid.rank), -1, indices.flatten(-grid.rank))
    return values.reshape(indices.shape), indices


def _maxima_kernel(wanted: Wanted, x: Array, grid: Grid) -> KernelResult:
    if not grid.suits_kernels(x):
        return None
    out, positions = grid.maxima(x, any(wanted))
    return out, lambda grad: (grid.route(grad, positions), None)


MAX_POOL_INDICES = Op(
    "max_pool_indices", lambda x, grid: copies.copy(grid.maxima(x, True)[1], np.dtype(np.int64))
)
MAX_POOL = Op(
    "max_pool",
    Routine(driver=_maxima_kernel),
    definition=lambda x, grid: _maxima_and_indices(x, grid)[0],
)
AVG_POOL = summing("avg_pool")
GLOBAL_AVG_POOL = Op(
    "avg_pool",
    lambda x, grid: plane_means(x, grid.rank),
    [lambda grad, x_shape, grid: BROADCAST_TO(grad / grid.input_size, x_shape)],
)


class _Slide(NamedTuple):
    """How a window moves along one axis."""

    size: int
    kernel_size: int
    stride: int
    padding: int
    dilation: int

    def starts(self, ceil_mode: bool) -> Array:
        """Return where each window starts, which is below 0 in the padding."""
        size, kernel_size, stride, padding, dilation = self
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
        return np.arange(count) * stride - padding

    def inside(self, starts: Array) -> tuple[Array, Array]:
        """Return each window's first element that is not padding, and the number of such."""
        skipped = np.maximum(-(starts // self.dilation), 0)
        counts = np.minimum(-((starts - self.size) // self.dilation), self.kernel_size) - skipped
        if counts.min() < 1:
            raise RuntimeError(
                f"with dilation {self.dilation} and padding {self.padding}, a pooling window "
                f"misses an input of size {self.size} altogether"
            )
        return starts + skipped * self.dilation, counts


@cache_grids
def _sliding_grid(
    sizes: tuple[int, ...],
    dtype: np.dtype[Any],
    options: tuple[tuple[int, ...], ...],
    ceil_mode: bool,
    count_include_pad: bool = False,
    divisor: int | None = None,
) -> Grid:
    axes: list[Windows] = []
    for slide in map(_Slide, sizes, *options):
        starts = slide.starts(ceil_mode)
        firsts, counts = slide.inside(starts)
        divisors: Any = counts
        if divisor is not None:
            divisors = 1 if axes else divisor
        elif count_include_pad:  # but not what `ceil_mode` adds beyond the padding
            divisors = np.minimum(slide.kernel_size, slide.size + slide.padding - starts)
        axes.append(Windows.uniform(slide.size, firsts, counts, 1 / divisors, slide.dilation))
    return Grid(axes, dtype)


@cache_grids
def _adaptive_grid(sizes: tuple[int, ...], dtype: np.dtype[Any], shape: tuple[int, ...]) -> Grid:
    if min(shape) < 0:
        raise RuntimeError(f"output_size must not be negative, got {shape}")
    axes = []
    for size, count in zip(sizes, shape, strict=True):
        bounds = np.arange(count + 1) * size
        firsts = bounds[:-1] // count
        counts = -(-bounds[1:] // count) - firsts
        axes.append(Windows.uniform(size, firsts, counts, 1 / counts))
    return Grid(axes, dtype)


def _checked(name: str, input: Tensor, rank: int, kinds: str = "f") -> Array:
    x = array_of(input)
    if not 1 <= x.ndim - rank <= 2 or 0 in x.shape[-rank - 1 :]:
        raise RuntimeError(
            f"{name}{rank}d expects {rank + 1} or {rank + 2} dimensions, of which only the batch "
            f"may be empty, got shape {x.shape}"
        )
    if x.dtype.kind not in kinds:
        raise RuntimeError(f"{name}{rank}d needs a floating point input, got {input.dtype}")
    return x


def _options(
    rank: int, kernel_size: Ints, stride: Ints | None, padding: Ints, dilation: Ints = 1
) -> tuple[tuple[int, ...], ...]:
    kernel_size = per_axis("kernel_size", kernel_size, rank)
    unset = stride is None or (isinstance(stride, tuple | list) and not stride)
    return (
        kernel_size,
        kernel_size if unset else per_axis("stride", stride, rank),
        per_axis("padding", padding, rank),
        per_axis("dilation", dilation, rank),
    )


def _fitted_grid(name: str, input: Tensor, rank: int, output_size: OutputSize) -> Grid:
    x = _checked(name, input, rank)
    sizes = x.shape[-rank:]
    if isinstance(output_size, tuple | list) and len(output_size) == rank:
        output_size = [
            old if new is None else new for old, new in zip(sizes, output_size, strict=True)
        ]
    return _adaptive_grid(sizes, x.dtype, per_axis("output_size", output_size, rank))


def _maxima(input: Tensor, grid: Grid, return_indices: bool) -> Any:
    return _maxima_and_indices(input, grid) if return_indices else apply(MAX_POOL, input, grid)


def _adaptive_averages(input: Tensor, rank: int, output_size: OutputSize) -> Tensor:
    grid = _fitted_grid("adaptive_avg_pool", input, rank, output_size)
    return apply(GLOBAL_AVG_POOL if grid.size == 1 else AVG_POOL, input, grid)


def max_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take each window's maximum in (N, C, L) or (C, L), with options as in `max_pool2d`."""
    x = _checked("max_pool", input, 1, "fiu")
    options = _options(1, kernel_size, stride, padding, dilation)
    return _maxima(input, _sliding_grid(x.shape[-1:], x.dtype, options, ceil_mode), return_indices)


def max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Take the maximum of each window of an input of shape (N, C, H, W) or (C, H, W).

    `stride` defaults to `kernel_size`, and padding is never chosen. `ceil_mode` keeps a last
    window that runs over the edge. `return_indices` returns a pair, with each maximum's position
    in its flattened plane. The gradient goes there: to the last NaN, or the first among ties.
    """
    x = _checked("max_pool", input, 2, "fiu")
    options = _options(2, kernel_size, stride, padding, dilation)
    return _maxima(input, _sliding_grid(x.shape[-2:], x.dtype, options, ceil_mode), return_indices)


def avg_pool1d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """Average each window of an input of shape (N, C, L) or (C, L). See `avg_pool2d`."""
    x, options = _checked("avg_pool", input, 1), _options(1, kernel_size, stride, padding)
    grid = _sliding_grid(x.shape[-1:], x.dtype, options, ceil_mode, count_include_pad)
    return apply(AVG_POOL, input, grid)


def avg_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """Average each window of an input of shape (N, C, H, W) or (C, H, W).

    `stride` defaults to `kernel_size`. `ceil_mode` keeps a last window that runs over the edge.
    Padding counts as zeros, or not at all without `count_include_pad`. `divisor_override`
    divides each sum in place of the window's size.
    """
    x, options = _checked("avg_pool", input, 2), _options(2, kernel_size, stride, padding)
    if divisor_override == 0:
        raise RuntimeError("divisor_override must not be zero")
    grid = _sliding_grid(
        x.shape[-2:], x.dtype, options, ceil_mode, count_include_pad, divisor_override
    )
    return apply(AVG_POOL, input, grid)


def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Take the maximum of each window of `adaptive_avg_pool1d`, with indices as in `max_pool1d`."""
    return _maxima(input, _fitted_grid("adaptive_max_pool", input, 1, output_size), return_indices)


def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """Take the maximum of each window of `adaptive_avg_pool2d`, with indices as in `max_pool2d`."""
    return _maxima(input, _fitted_grid("adaptive_max_pool", input, 2, output_size), return_indices)


def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average (N, C, L) or (C, L) to length n. Window i spans i L / n to (i + 1) L / n, widened."""
    return _adaptive_averages(input, 1, output_size)


def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average (N, C, H, W) or (C, H, W) to `output_size`, in which None keeps a side as it is."""
    return _adaptive_averages(input, 2, output_size)
