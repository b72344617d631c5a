"""The transforms of Winograd's F(2x2, 3x3), with neighbouring channels in a vector's lanes.

Sums and differences take each 4x4 tile of inputs, and each filter, to 16 *components*. A matrix
product over the channels for each component, and more sums, give the tile's 2x2 outputs. The
weight's gradient runs the same steps backwards.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.simd.lanes import LANES, Pointer
from tinygrad_lite.kernels.simd.pairs import pair_lanes
from tinygrad_lite.kernels.simd.registers import counting, when, within
from tinygrad_lite.kernels.simd.vectors import first_lanes, read, reserve, where, write

COMPONENTS = 16

_zeros_scratch = reserve(1)


def from_inputs(a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    """Return the components of four inputs in a line."""
    return [a - c, b + c, c - b, b - d]


def _from_taps(a: Any, b: Any, c: Any) -> list[Any]:
    return [a, (a + c + b) * 0.5, (a + c - b) * 0.5, c]


def _to_taps(a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    return [a + (b + c) * 0.5, (b - c) * 0.5, (b + c) * 0.5 + d]


def from_outputs(a: Any, b: Any) -> list[Any]:
    """Return the components of the gradients of two outputs in a line."""
    return [a, a + b, a - b, -b]


def _to_outputs(a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    return [a + b + c, b - c - d]


def _both_ways(step: Callable[..., list[Any]], square: list[Any]) -> list[Any]:
    """Apply a step to the rows of a flattened square, and then to the columns."""
    side = step.__code__.co_argcount
    rows = [step(*square[at : at + side]) for at in range(0, len(square), side)]
    columns = [step(*column) for column in zip(*rows, strict=True)]
    return [item for row in zip(*columns, strict=True) for item in row]


def spaced(first: Pointer, step: Any, count: int = COMPONENTS) -> list[Pointer]:
    """Return addresses that are `step` apart."""
    return [first + step * number for number in range(count)]


def square_of_pixels(image: Any, shape: Any, corner: Any, side: int) -> list[tuple[Any, Any]]:
    """Return the address or index of each pixel of a square, and whether it is inside the image."""
    (height, width, channels), (top, left) = shape, corner
    return [
        (image + y * width * channels + x * channels, within(y, height) & within(x, width))
        for y in (top + row for row in range(side))
        for x in (left + column for column in range(side))
    ]


def _write_components(
    step: Callable[..., list[Any]], squares: Iterable[list[Any]], first: Pointer, gap: Any
) -> None:
    """Transform one square, or two to be rounded into pairs."""
    members = [_both_ways(step, square) for square in squares]
    for address, *component in zip(spaced(first, gap), *members, strict=True):
        write(address, pair_lanes(*component) if len(members) == 2 else component[0])


def transform_tiles(
    step: Callable[..., list[Any]], tiles: list[Any], shape: Any, span: int, target: Any
) -> None:
    """Write the components of one tile or two, moving on by `span` channels each time.

    A tile is its image, its corner and its number of channels.
    """
    (out, gap, pitch), zero = target, target[0].blank()
    pixels = [
        square_of_pixels(image, shape, corner, step.__code__.co_argcount)
        for image, corner, _ in tiles
    ]
    nothing = _zeros_scratch(out)
    write(nothing, zero)
    for vector in counting(ceil_div(tiles[0][2], span)):
        at = vector * span
        masks = [first_lanes(zero, count - at) for _, _, count in tiles]
        squares = (
            [read(where(inside, pixel + at, nothing), mask) for pixel, inside in square]
            for square, mask in zip(pixels, masks, strict=True)
        )
        _write_components(step, squares, out + vector * pitch, gap)


def write_outputs(products: Any, bias: Any, pixels: Any, count: Any, finish: Any) -> Any:
    """Finish a vector of channels of a tile. Return the sum of its outputs."""
    outputs = _both_ways(_to_outputs, [read(address) for address in spaced(*products)])
    mask = first_lanes(bias, count)
    for (pixel, inside), output in zip(pixels, outputs, strict=True):
        with when(inside):
            finish(pixel, output + bias, mask)
    return sum(outputs[1:], outputs[0])


def write_filters(taps: Any, members: int, first: Pointer, gap: Any) -> None:
    """Write the components of one channel of a vector of filters, or of a pair of channels."""
    start, step = taps
    squares = (
        map(read, spaced(start + 9 * LANES * LANES * member, step, 9)) for member in range(members)
    )
    _write_components(_from_taps, map(list, squares), first, gap)


def write_taps(components: Any, square: Pointer) -> Any:
    """Turn the gradients of components into those of nine taps, and return their sum."""
    taps = _both_ways(_to_taps, [read(address) for address in spaced(*components)])
    for number, tap in enumerate(taps):
        write(square + number * LANES, tap)
    return sum(taps[1:], taps[0])
