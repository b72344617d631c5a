"""Linear layers and convolutions in float32, with their weights packed once.

Each is a routine `(x, packed, bias, other)` that gives `finish(layer(x), other)`, where `finish`
is a pointwise formula and `other` is None or shaped like the result.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.conv import winograd
from tinygrad_lite.kernels.conv.geometry import Axis, Geometry, channels_last
from tinygrad_lite.kernels.elementwise.symbols import Program, traced
from tinygrad_lite.kernels.inference import products_loops as loops
from tinygrad_lite.kernels.inference.products_loops import MOST_ROWS, PANEL, Sizes
from tinygrad_lite.kernels.matmul.panels import ROWS
from tinygrad_lite.kernels.movement.copies import contiguous
from tinygrad_lite.kernels.runtime.memory import Array, aligned_bytes, ceil_div, round_up
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine

Finish = Callable[[Any, Any], Any]
Layer = tuple[Routine[Any], Array]  # and the packed weight to call it with

_WORTH_A_THREAD = 1 << 18  # multiply-adds
_FEWEST_CHANNELS, _LARGE_PLANE = 16, 128


def unchanged(result: Any, other: Any) -> Any:
    """Finish a layer with nothing."""
    return result


def fills_panels(filters: int) -> bool:
    """Tell whether at most a quarter of the work would go to padding."""
    return 4 * filters >= 3 * round_up(filters, PANEL)


def _aligned(values: Array) -> Array:
    out = np.ndarray(values.shape, values.dtype, aligned_bytes(values.nbytes))
    out[...] = values
    return out


def _panels(weight: Array) -> Array:
    """Lay (filters, channels, ...) out as (panel, tap, channel, filter)."""
    filters, channels = weight.shape[:2]
    padded = np.pad(weight.reshape(filters, channels, -1), [(0, -filters % PANEL), (0, 0), (0, 0)])
    return _aligned(padded.reshape(len(padded) // PANEL, PANEL, channels, -1).transpose(0, 3, 2, 1))


def _program(finish: Finish) -> Program:
    return traced(lambda *operands: [finish(*operands)], 2, np.dtype(np.float32))


def _product(
    planner: Planner, operands: Any, shape: tuple[int, ...], axes: Any, finish: Finish
) -> Any:
    """State the layer on operands whose channels come last."""
    x, packed, bias, other = map(contiguous, operands)
    out, pixels, panels = planner.empty(shape, x.dtype), math.prod(shape[:-1]), len(packed)
    blocks = ceil_div(pixels, MOST_ROWS)
    if blocks * panels < 4 * settings.threads:  # too few tiles to share out unevenly
        multiple = settings.threads // math.gcd(panels, settings.threads)
        blocks = round_up(blocks, multiple)
    rows = ceil_div(pixels, blocks * ROWS) * ROWS
    kernel = loops.product(_program(finish))
    tiles, grain = panels * ceil_div(pixels, rows), _WORTH_A_THREAD * panels // (rows * packed.size)
    sizes = Sizes(pixels, x.shape[-1], shape[-1], rows)
    planner.launch(kernel, tiles, grain + 1, (x, packed, bias, other, out), sizes, *axes)
    return out


def _routine(plain: Callable[..., Any], plan: Callable[..., Any], finish: Finish) -> Routine[Any]:
    return Routine(lambda x, _, bias, other: finish(plain(x, bias), other), plan=plan)


def linear(weight: Array, finish: Finish, plain: Callable[..., Any]) -> Layer:
    """Pack a linear layer. `plain(x, bias)` does the same without the packed weight."""
    filters = len(weight)

    def plan(planner: Planner, x: Any, *rest: Any) -> Any:
        rows, shape = math.prod(x.shape[:-1]), (*x.shape[:-1], filters)
        return _product(planner, (x, *rest), shape, (Axis(), Axis(rows, rows)), finish)

    return _routine(plain, plan, finish), _panels(weight)


def packs(geometry: Geometry, channels_come_last: bool) -> bool:
    """Tell whether `convolution` takes a layer, given the order of its input in memory."""
    plane = geometry.down.outputs * geometry.across.outputs
    if geometry.taps == 1 and plane >= _LARGE_PLANE and not channels_come_last:
        return False  # it would gain less than the transposes cost
    dense = geometry.groups == 1 and len(geometry.input_shape) == len(geometry.weight_shape) == 4
    wide = geometry.channels >= _FEWEST_CHANNELS and fills_panels(geometry.filters)
    return dense and (wide or winograd.suits(geometry, np.dtype(np.float32), packed=True))


_transformed = Routine[Any](plan=lambda planner, x: winograd.transform_weight(planner, x, False))


def convolution(
    weight: Array, geometry: Geometry, finish: Finish, plain: Callable[..., Any], masked: bool
) -> Layer:
    """Pack a convolution likewise. In the memory of its result, the channels come last.

    Winograd's method is not for filters that are `masked`, with weights of zero.
    """
    by_winograd = not masked and winograd.suits(geometry, weight.dtype, packed=True)
    shape = tuple(geometry.output_shape[axis] for axis in (0, 2, 3, 1))
    down, across = geometry.down, geometry.across

    def plan(planner: Planner, x: Any, packed: Any, bias: Any, other: Any) -> Any:
        operands = channels_last(x), packed, bias, channels_last(other)
        if by_winograd:
            out, padding = planner.empty(shape, x.dtype), (down.padding, across.padding)
            winograd.launch(planner, operands, out, padding, finish=_program(finish))
        else:
            out = _product(planner, operands, shape, (down, across), finish)
        return out.transpose(0, 3, 1, 2)

    packed = _aligned(_transformed(contiguous(weight))) if by_winograd else _panels(weight)
    return _routine(plain, plan, finish), packed
