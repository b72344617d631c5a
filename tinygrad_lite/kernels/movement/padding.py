"""Padding the last axes of an array, and adding a padded gradient back onto its sources."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import copies, padding_loops as compiled
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.launch import Builder
from tinygrad_lite.kernels.runtime.memory import Array

_ELEMENTS_PER_BLOCK = 1 << 15


def _sources(outputs: Array, size: int, before: int, after: int, mode: str) -> Array:
    """Return the input that each of these outputs copies along one axis, or -1 for a constant."""
    at, cropped = outputs - before, max(-before, 0)
    if mode == "constant":
        at[(at < 0) | (at >= size)] = -1
    elif mode == "reflect":
        at = size - 1 - abs(size - 1 - abs(at))
    elif mode == "replicate":
        at = at.clip(0, size - 1)
    else:  # a circle is closed after the crop, whereas a mirror sees what is cropped
        at = cropped + (at - cropped) % (size - cropped + min(after, 0))
    return at


class Padding:
    """How to pad arrays of one shape by a checked (size, before, after) for each last axis.

    An array is seen as planes of rows. Each padded row is constant or comes from one input row,
    of which it holds a run, and some single elements at its edges.
    """

    def __init__(self, shape: tuple[int, ...], axes: Sequence[tuple[int, int, int]], mode: str):
        leading = shape[: len(shape) - len(axes)]
        self.input_shape, self.shape = shape, (*leading, *map(sum, axes))
        *outer, (width, before, after) = axes or [(1, 0, 0)]
        self.rows: Array = np.zeros(1, np.int64)
        for axis in outer:
            above, own = self.rows[:, None], _sources(np.arange(sum(axis)), *axis, mode)
            self.rows = np.where((above < 0) | (own < 0), -1, above * axis[0] + own).ravel()
        new_width = width + before + after
        source, target = max(-before, 0), min(max(before, 0), new_width)
        length = max(width - source + min(after, 0), 0)
        self.run = source, target, length
        edges = np.r_[:target, target + length : new_width][: 0 if mode == "constant" else None]
        self.edges = np.stack([_sources(edges, width, before, after, mode), edges], 1)
        self.planes, self.constant = math.prod(leading), mode == "constant"
        self.copies_once = self.constant and all(min(axis) >= 0 for axis in axes)
        self.plane = math.prod(axis[0] for axis in outer), width
        self.new_plane = len(self.rows), new_width

    def _launch(self, build: Builder, x: Array, out: Array, last: Array | int | None) -> None:
        layout = self.plane, self.new_plane, self.rows, self.run, self.edges, len(self.edges)
        grain = _ELEMENTS_PER_BLOCK * self.planes // out.size + 1
        kernel = build(copies.CARRIERS[x.itemsize])
        kernel(self.planes, grain, copies.contiguous(x), out, layout, last)

    def extend(self, x: Array, value: float) -> Array:
        """Return the padded array, with `value` wherever nothing is copied."""
        out = memory.empty(self.shape, x.dtype)
        if settings.enabled and min(x.size, out.size) >= 1 and x.itemsize >= 4:
            self._launch(
                compiled.extend, x, out, np.array(value, x.dtype) if self.constant else None
            )
            return out
        out[...] = value
        (source, target, length), kept = self.run, np.flatnonzero(self.rows >= 0)
        lines = x.reshape(self.planes, *self.plane)[:, self.rows[kept]]
        padded = out.reshape(self.planes, *self.new_plane)
        padded[:, kept, target : target + length] = lines[..., source : source + length]
        padded[:, kept[:, None], self.edges[:, 1]] = lines[..., self.edges[:, 0]]
        return out

    def fold(self, grad: Array) -> Array:
        """Add each element of a padded array onto the one that it is a copy of."""
        out = memory.empty(self.input_shape, grad.dtype)
        if settings.enabled and grad.size and out.size:
            self._launch(compiled.fold, grad, out, int(not self.copies_once))
            return out
        out[...] = 0
        (source, target, length), kept = self.run, np.flatnonzero(self.rows >= 0)
        lines, rows = grad.reshape(self.planes, *self.new_plane)[:, kept], self.rows[kept]
        planes = out.reshape(self.planes, *self.plane)
        run: Any = np.s_[:, rows, source : source + length]
        edges: Any = np.s_[:, rows[:, None], self.edges[:, 0]]
        np.add.at(planes, run, lines[..., target : target + length])
        np.add.at(planes, edges, lines[..., self.edges[:, 1]])
        return out
