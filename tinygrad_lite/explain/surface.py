"""The cost over a plane in the space of weights, and the plane of two chosen weights."""

from __future__ import annotations

import contextlib
import math
import numbers
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tinygrad_lite._extras import from_extra
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.modes import enable_grad
from tinygrad_lite.core.writes import check_writable
from tinygrad_lite.explain import surface_plot
from tinygrad_lite.explain.display import number, printable
from tinygrad_lite.explain.figures import Plottable
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.utils._snapshot import preserved

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Surface", "cost_surface"]

Loss = Callable[[], Tensor | float]
Pair = tuple[float, float]
Weight = tuple[Tensor, int | Sequence[int]]

_SHADES = " .:-=+*#%@"


@dataclass(frozen=True, eq=False, repr=False)
class Surface(Plottable):
    """A cost on a grid: `cost[j, i]` is the one at `(x[i], y[j])`, as Matplotlib takes it.

    `current` is where the weights are, and `path`, of shape (points, 2), is how they got there.
    """

    x: Array
    y: Array
    cost: Array
    labels: tuple[str, str]
    current: Pair
    path: Array | None = None

    @property
    def minimum(self) -> Pair:
        """The pair `(x, y)` on the grid whose cost is lowest. NaN cells are passed over."""
        row, column = self._lowest_cell()
        return float(self.x[column]), float(self.y[row])

    @property
    def minimum_cost(self) -> float:
        """The cost at `minimum`."""
        return float(self.cost[self._lowest_cell()])

    def _lowest_cell(self) -> tuple[int, int]:
        rows, columns = np.nonzero(~np.isnan(self.cost))
        if not rows.size:
            raise ValueError("the cost is NaN at every point of the grid, so it has no minimum")
        lowest = self.cost[rows, columns].argmin()
        return int(rows[lowest]), int(columns[lowest])

    def plot(
        self,
        ax: Axes | None = None,
        path: Iterable[Any] | None = None,
        *,
        kind: Literal["contour", "3d"] | None = None,
        log: bool | None = None,
    ) -> Axes:
        """Draw the surface with its minimum and a `path` of pairs, and return the axes.

        `kind` is "contour" unless `ax` is three-dimensional. `log` chooses a logarithmic scale
        of cost, and by default does so if the costs are positive and mostly far below the highest.
        """
        return surface_plot.draw(self, ax, self.path if path is None else path, kind, log)

    def _title(self) -> str:
        ranges = [
            f"{printable(label)} from {number(axis[0])} to {number(axis[-1])}"
            for label, axis in zip(self.labels, (self.x, self.y), strict=True)
        ]
        lines = [f"Cost at {len(self.x)} × {len(self.y)} points: {', '.join(ranges)}"]
        if not np.isnan(self.cost).all():
            where = ", ".join(map(number, self.minimum))
            lines.append(f"minimum {number(self.minimum_cost)} at ({where})")
        if not_finite := np.count_nonzero(~np.isfinite(self.cost)):
            lines.append(f"{not_finite:,} of the costs are not finite")
        return "\n".join(lines)

    def __repr__(self) -> str:
        finite = np.isfinite(self.cost)
        if not finite.any():
            return self._title()
        # Equal numbers of cells get each shade, so that a steep wall does not hide the valley.
        bounds = np.quantile(self.cost[finite], np.linspace(0, 1, len(_SHADES) + 1)[1:-1])
        cells = np.where(finite, np.array(list(_SHADES))[np.searchsorted(bounds, self.cost)], "?")
        rows = np.linspace(len(self.y) - 1, 0, min(len(self.y), 15)).round().astype(int)
        columns = np.linspace(0, len(self.x) - 1, 3 * len(rows)).round().astype(int)
        picture, (row, column) = cells[np.ix_(rows, columns)], self._lowest_cell()
        picture[abs(rows - row).argmin(), abs(columns - column).argmin()] = "X"
        return "\n".join([self._title(), *(f"|{''.join(line)}|" for line in picture)])


def grid_axis(name: str, span: Pair, steps: int) -> Array:
    """Return `steps` evenly spaced values, from one end of `span` to the other."""
    if not isinstance(steps, int | np.integer) or steps < 2:
        raise ValueError(f"steps must be an integer of at least 2, got {steps!r}")
    try:
        low, high = map(float, span)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a pair of numbers (low, high), got {span!r}") from None
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"{name} must be finite (low, high) with low < high, got {span!r}")
    return np.linspace(low, high, steps)


def sweep(
    loss: Loss,
    weights: Sequence[Tensor],
    move: Callable[[float, float], None],
    x: Array,
    y: Array,
    progress: bool,
) -> Array:
    """Return the loss after each `move(x, y)` of `weights`, always made from the present state."""
    if not callable(loss):
        raise TypeError(
            "loss must be a function without arguments, such as "
            f"`lambda: criterion(model(x), y)`, got {type(loss).__name__}"
        )
    cost = np.empty((len(y), len(x)))
    cells: Any = contextlib.nullcontext(np.ndindex(cost.shape))
    if progress:
        tqdm = from_extra("explain", "tqdm").tqdm
        cells = tqdm(np.ndindex(cost.shape), "loss", cost.size, unit="point")
    with cells as indices, preserved(loss, *weights) as snapshot:
        for weight in weights:
            check_writable(weight, recorded=False)
            snapshot.keep(weight._array)
        for row, column in indices:
            with np.errstate(over="ignore"):
                move(float(x[column]), float(y[row]))
            with enable_grad():  # the loss may take derivatives of its own
                cost[row, column] = _as_number(loss())
            snapshot.restore()
    return cost


def _as_number(result: object) -> float:
    if isinstance(result, Tensor) and result.numel() != 1:
        raise ValueError(
            f"loss must return one number, got shape {tuple(result.shape)}; reduce it with .mean()"
        )
    if not isinstance(result, Tensor | numbers.Real):
        raise TypeError(f"loss must return a tensor or a number, got {type(result).__name__}")
    return float(result)


def _element(weight: Weight) -> tuple[Array, str]:
    """Return a view of the chosen element, and its index as text."""
    if not (
        isinstance(weight, tuple | list) and len(weight) == 2 and isinstance(weight[0], Tensor)
    ):
        raise TypeError(
            "a weight must be a pair (tensor, index), such as (layer.weight, (0, 1)), "
            f"got {type(weight).__name__}"
        )
    tensor, given = weight
    if not tensor.is_floating_point():
        raise TypeError(f"a weight must be in a floating point tensor, got {tensor.dtype}")
    shape, parts = tuple(tensor.shape), given if isinstance(given, Sequence) else [given]
    try:
        index = tuple(map(operator.index, parts))
    except TypeError:
        raise TypeError(f"an index must be an integer or a tuple of them, got {given!r}") from None
    if len(index) != len(shape) or not all(-n <= i < n for i, n in zip(index, shape, strict=True)):
        raise IndexError(f"index {given!r} does not pick one element of a tensor of shape {shape}")
    where: Any = (*index, ...)
    return tensor._array[where], f" {list(index)}" if index else ""


def cost_surface(
    loss: Loss,
    first: Weight,
    second: Weight,
    x: Pair | None = None,
    y: Pair | None = None,
    steps: int = 41,
    *,
    labels: tuple[str, str] | None = None,
    progress: bool = False,
) -> Surface:
    """Evaluate `loss()` while two weights, each a pair `(tensor, index)`, range over a grid.

    `x` and `y` are their ranges, by default 1 either side of the present value. Every point
    starts from the present weights, buffers, gradients and random state, and these are left
    as they were, also on an exception.

    >>> w = tensor([0.0, 0.0])
    >>> bowl = lambda: (w[0] - 1) ** 2 + (w[1] + 2) ** 2
    >>> cost_surface(bowl, (w, 0), (w, 1), x=(-3, 3), y=(-3, 3), steps=7).minimum
    (1.0, -2.0)
    """
    (across, across_index), (up, up_index) = _element(first), _element(second)
    if np.shares_memory(across, up):
        raise ValueError("the two weights are the same element in memory; choose different ones")
    if labels is None:
        labels = f"first weight{across_index}", f"second weight{up_index}"
    elif isinstance(labels, str) or len(labels) != 2:
        raise ValueError(f"labels must be a pair of names, got {labels!r}")
    a, b = current = float(across), float(up)
    xs = grid_axis("x", (a - 1, a + 1) if x is None else x, steps)
    ys = grid_axis("y", (b - 1, b + 1) if y is None else y, steps)

    def move(a: float, b: float) -> None:
        across[...], up[...] = a, b

    cost = sweep(loss, [first[0], second[0]], move, xs, ys, progress)
    return Surface(xs, ys, cost, labels, current)
