"""The sizes of a convolution, which all its methods share."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tinygrad_lite.kernels.runtime.memory import Array


def channels_last(images: Any) -> Any:
    """View one image or a batch as (images, rows, columns, channels). None stays None."""
    return None if images is None else images.reshape(-1, *images.shape[-3:]).transpose(0, 2, 3, 1)


class Axis(NamedTuple):
    """Output `o` reads the inputs at `o * stride + tap * dilation - padding`, or 0 outside."""

    inputs: int = 1
    outputs: int = 1
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    padding: int = 0

    def offsets(self) -> list[int]:
        """Return where each tap of the first output lies."""
        return [tap * self.dilation - self.padding for tap in range(self.taps)]


@dataclass(frozen=True, eq=False)  # a plan is found by identity, which is quick to hash
class Geometry:
    """A convolution, seen as batched and 2-d whatever the shapes of its arrays."""

    images: int
    groups: int
    channels: int  # of the input, in each group
    filters: int  # and of the output
    down: Axis
    across: Axis
    input_shape: tuple[int, ...]
    weight_shape: tuple[int, ...]
    output_shape: tuple[int, ...]

    counts = property(operator.attrgetter("images", "groups", "channels", "filters"))
    taps = property(lambda self: self.down.taps * self.across.taps)

    def as_input(self, array: Array) -> Array:
        """Reshape to (groups, channels, rows, columns, images)."""
        shape = self.images, self.groups, self.channels, self.down.inputs, self.across.inputs
        return array.reshape(shape).transpose(1, 2, 3, 4, 0)

    def as_output(self, array: Array) -> Array:
        """Reshape to (groups, filters, rows, columns, images)."""
        shape = self.images, self.groups, self.filters, self.down.outputs, self.across.outputs
        return array.reshape(shape).transpose(1, 2, 3, 4, 0)

    def as_weight(self, array: Array) -> Array:
        """Reshape to (groups, filters, terms)."""
        return array.reshape(self.groups, self.filters, self.channels * self.taps)
