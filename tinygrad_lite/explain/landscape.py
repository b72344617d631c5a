"""The loss of a whole network over a plane through its weights.

The two ways to choose the plane are from Li et al., "Visualizing the Loss Landscape of Neural
Nets" (2018).
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tinygrad_lite._tensor import Tensor, listed
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.state import array_of
from tinygrad_lite.explain.surface import Loss, Pair, Surface, grid_axis, sweep
from tinygrad_lite.kernels.matmul.blas import serially
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn import Module

__all__ = ["Landscape", "TrainingPath", "loss_landscape"]

Weights = Module | Tensor | Iterable[Tensor]

_MARGIN = 0.2  # round a path, as a share of its extent


@dataclass(frozen=True, eq=False, repr=False)
class Landscape(Surface):
    """A `Surface` whose point (x, y) is the weights plus `x·directions[0] + y·directions[1]`.

    `directions` has shape (2, elements), in the order of the parameters. With a path,
    `explained` is each direction's share of the path's squared distance from the weights.
    """

    directions: Array = field(kw_only=True)
    explained: Pair | None = field(kw_only=True)


def _distinct(model: Weights) -> list[Tensor]:
    """Return the floating weights. Of several that share their memory, only the first counts."""
    by_memory: dict[object, Tensor] = {}
    for weight in model.parameters() if isinstance(model, Module) else listed(model):
        array = array_of(weight, "model")
        if array.dtype.kind in FLOATING and array.size:
            by_memory.setdefault((np.lib.array_utils.byte_bounds(array), array.size), weight)
    if not by_memory:
        raise ValueError("model must be a Module or tensors with floating point weights, got none")
    return list(by_memory.values())


def _flattened(weights: Sequence[Tensor]) -> Array:
    return np.concatenate([weight._array.ravel() for weight in weights])


class TrainingPath:
    """The weights of `model` when this is made, and then at each call of `record`.

    It holds at most `limit` copies of them. When it is full it drops every other one, and goes
    on at half the rate. The first and the latest are always kept.
    """

    def __init__(self, model: Weights, limit: int = 200) -> None:
        if operator.index(limit) < 3:
            raise ValueError(f"limit must be at least 3, got {limit!r}")
        self._weights = _distinct(model)
        self._points = {0: _flattened(self._weights)}  # by the number of the call
        self._limit, self._stride = limit, 1

    def record(self) -> None:
        """Add the present weights. Call this after `optimizer.step()`."""
        latest = next(reversed(self._points))
        point = _flattened(self._weights)
        if latest % self._stride:
            del self._points[latest]
        if len(self._points) == self._limit:
            self._stride *= 2
            self._points = {at: old for at, old in self._points.items() if not at % self._stride}
        self._points[latest + 1] = point

    @property
    def steps(self) -> list[int]:
        """For each point, how many calls of `record` had been made."""
        return list(self._points)

    @property
    def points(self) -> Array:
        """A new array of shape (points, elements)."""
        return np.stack(list(self._points.values()))

    def __len__(self) -> int:
        return len(self._points)

    def __repr__(self) -> str:
        return f"TrainingPath({len(self)} points of {self._points[0].size:,} weights)"


class _Plane(NamedTuple):
    directions: Array
    labels: tuple[str, str]
    x: Pair = (-1, 1)
    y: Pair = (-1, 1)
    path: Array | None = None
    explained: Pair | None = None


def _random_plane(weights: Sequence[Tensor], seed: int) -> _Plane:
    """Draw two directions in which each filter is as long as it is in the weights."""
    random, parts = np.random.default_rng(seed), []
    for weight in weights:
        filters = weight._array.reshape(len(weight) if weight.ndim > 1 else 1, -1)
        noise = random.standard_normal((2, *filters.shape))
        lengths = np.linalg.norm(filters.astype("f8"), axis=-1, keepdims=True)
        noise *= lengths / np.linalg.norm(noise, axis=-1, keepdims=True)
        parts.append(noise.reshape(2, -1).astype(filters.dtype))
    directions = np.concatenate(parts, axis=1)
    if not directions.any():
        raise ValueError("the weights are all zero, so directions scaled to them lead nowhere")
    return _Plane(directions, ("random direction 1", "random direction 2"))


def _principal_plane(path: TrainingPath, weights: Sequence[Tensor], centre: Array) -> _Plane:
    """Find the plane through `centre` that passes closest to the path."""
    from scipy.linalg import svd

    if not isinstance(path, TrainingPath):
        raise TypeError(f"path must be a TrainingPath, got {type(path).__name__}")
    recorded, wanted = ([tuple(w.shape) for w in some] for some in (path._weights, weights))
    if recorded != wanted:
        raise ValueError(f"the path has weights of shapes {recorded}, and the model has {wanted}")
    offsets = path.points - centre
    if not np.isfinite(offsets).all():
        raise ValueError("the path has weights that are not finite")
    if len(path) < 2 or not offsets.any():
        raise ValueError("the path has not moved; call its record() after each training step")
    left, lengths, right = serially(svd, offsets, full_matrices=False, overwrite_a=True)
    points = (left[:, :2] * lengths[:2]).astype("f8")
    signs = np.where(points[0] > 0, -1, 1).astype(right.dtype)  # start at the lower left
    points *= signs
    first, second, *_ = map(float, (lengths / np.linalg.norm(lengths)) ** 2)
    low, high = points.min(axis=0, initial=0), points.max(axis=0, initial=0)
    # A straight path has no extent of its own in the second direction.
    margin = _MARGIN * np.maximum(high - low, (high - low).max() / 2)
    x, y = zip(low - margin, high + margin, strict=True)
    labels = f"principal direction 1 ({first:.1%})", f"principal direction 2 ({second:.1%})"
    return _Plane(right[:2] * signs[:, None], labels, x, y, points, (first, second))


def loss_landscape(
    model: Weights,
    loss: Loss,
    path: TrainingPath | None = None,
    *,
    x: Pair | None = None,
    y: Pair | None = None,
    steps: int = 25,
    seed: int | None = None,
    progress: bool = True,
) -> Landscape:
    """Evaluate `loss()` over a plane through the weights of `model`, which are at (0, 0).

    Without a `path`, the directions are random, from `seed` (0 by default), and each filter in
    them is as long as in the model; `x` and `y` default to (-1, 1). With one, they are its two
    principal directions, of length 1, and the ranges default to a frame round it. State is
    treated as in `cost_surface`.
    """
    weights = _distinct(model)
    centre = _flattened(weights)
    if centre.size < 2 or not np.isfinite(centre).all():
        raise ValueError(
            "a plane needs at least two weights, all finite; got "
            f"{centre.size:,}, of which {np.isfinite(centre).sum():,} are finite"
        )
    if path is None:
        plane = _random_plane(weights, 0 if seed is None else seed)
    elif seed is None:
        plane = _principal_plane(path, weights, centre)
    else:
        raise ValueError("seed chooses random directions, so it cannot be given with a path")
    xs = grid_axis("x", plane.x if x is None else x, steps)
    ys = grid_axis("y", plane.y if y is None else y, steps)
    ends = np.cumsum([weight.numel() for weight in weights])[:-1]

    def move(a: float, b: float) -> None:
        point = centre + a * plane.directions[0] + b * plane.directions[1]
        for weight, part in zip(weights, np.split(point, ends), strict=True):
            weight._array[...] = part.reshape(weight._array.shape)

    cost = sweep(loss, weights, move, xs, ys, progress)
    return Landscape(
        xs, ys, cost, plane.labels, (0.0, 0.0), plane.path,
        directions=plane.directions, explained=plane.explained,
    )  # fmt: skip
