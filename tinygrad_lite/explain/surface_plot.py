"""A cost surface drawn as contours or in three dimensions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.explain.display import number, printable
from tinygrad_lite.explain.figures import FAINT, INK, RED, add_legend
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tinygrad_lite.explain.surface import Surface

_COLOURS, _BANDS = "YlGnBu_r", 20
_MOST_DOTS = 60  # on a path


def draw(
    surface: Surface,
    ax: Axes | None,
    path: Iterable[Any] | None,
    kind: str | None,
    log: bool | None,
) -> Axes:
    """Do `Surface.plot`."""
    if kind not in (None, "contour", "3d"):
        raise ValueError(f'kind must be "contour" or "3d", got {kind!r}')
    points = np.empty((0, 2)) if path is None else _points(path)
    finite = surface.cost[np.isfinite(surface.cost)]
    positive = bool(finite.size and finite.min() > 0)
    if log and not positive:
        raise ValueError("a logarithmic scale needs costs that are all positive; pass log=False")
    if log is None:
        log = positive and bool(np.median(finite) < finite.min() + np.ptp(finite) / 8)
    axes: Any = surface._axes_or_new(ax, projection="3d" if kind == "3d" else None)
    solid = axes.name == "3d"
    if kind is not None and solid != (kind == "3d"):
        raise ValueError(f"kind={kind!r} cannot be drawn on {axes.name} axes")

    axes.set_xlabel(printable(surface.labels[0]), parse_math=False)
    axes.set_ylabel(printable(surface.labels[1]), parse_math=False)
    for axis, span in ((axes.xaxis, surface.x), (axes.yaxis, surface.y)):
        axis.set_major_formatter(lambda tick, _, span=span: number(tick, 8, among=span))
    if finite.size:
        heights = np.ma.masked_invalid(np.log10(surface.cost) if log else surface.cost)
        _draw_marks(axes, surface, heights, points)
        (_draw_solid if solid else _draw_contours)(axes, surface, heights, log)
    else:
        axes.set_title("The cost is not finite anywhere")
    # A path that diverges must not shrink the surface to a dot.
    axes.set(xlim=surface.x[[0, -1]], ylim=surface.y[[0, -1]])
    drawn: Axes = axes
    return drawn


def _points(path: Iterable[Any]) -> Array:
    try:
        return np.array([(float(x), float(y)) for x, y in path]).reshape(-1, 2)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"path must be a sequence of (x, y) pairs: {error}") from None


def _label_costs(axis: Any, low: float, high: float, log: bool) -> None:
    """Put round costs along an axis of heights, which with `log` are their logarithms."""
    from matplotlib.ticker import LogLocator, MaxNLocator

    if not log:
        ticks = np.asarray(MaxNLocator(6).tick_values(low, high))
    elif high - low < 1:
        ticks = np.asarray(MaxNLocator(6).tick_values(10**low, 10**high))
    else:
        locator = LogLocator(subs=(1, 2, 5) if high - low < 3 else (1,), numticks=9)
        ticks = np.asarray(locator.tick_values(10**low, 10**high))
    ticks = ticks[ticks > 0] if log else ticks
    positions = np.log10(ticks) if log else ticks
    inside = (low <= positions) & (positions <= high)
    axis.set_ticks(positions[inside], [number(tick, 8) for tick in ticks[inside]])
    axis.set_label_text("cost (log scale)" if log else "cost")


def _span(heights: Array) -> tuple[float, float]:
    low, high = float(heights.min()), float(heights.max())
    margin = max(abs(low), 1) / 2 if high - low <= 1e-12 * abs(low) else 0  # for a flat surface
    return low - margin, high + margin


def _draw_contours(ax: Axes, surface: Surface, heights: Array, log: bool) -> None:
    levels = np.linspace(*_span(heights), _BANDS + 1)
    grid = surface.x, surface.y, heights
    ax.set_facecolor(FAINT)  # shows where the cost is not finite
    bands = ax.contourf(*grid, levels, cmap=_COLOURS)
    ax.contour(*grid, levels, colors="white", linewidths=0.4, linestyles="solid", alpha=0.5)
    figure: Any = ax.get_figure(root=True)
    laid_out = figure.get_layout_engine()  # or the bar's labels need room too
    bar = ax.figure.colorbar(bands, ax=ax, pad=0.02, fraction=0.05 if laid_out else 0.15, aspect=30)
    ax.locator_params(nbins=5)
    _label_costs(bar.long_axis, levels[0], levels[-1], log)
    add_legend(ax, bar.ax)


def _draw_solid(ax: Any, surface: Surface, heights: Any, log: bool) -> None:
    ax.computed_zorder = False  # or the surface hides the marks that lie on it
    low, high = _span(heights)
    ax.plot_surface(
        *np.meshgrid(surface.x, surface.y), heights.filled(np.nan),
        cmap=_COLOURS, vmin=low, vmax=high, edgecolor=(1, 1, 1, 0.3), linewidth=0.2, alpha=0.92,
    )  # fmt: skip
    ax.set_zlim(low, high)
    _label_costs(ax.zaxis, low, high, log)
    ax.locator_params(axis="x", nbins=5)
    ax.locator_params(axis="y", nbins=5, prune="lower")
    ax.zaxis.labelpad = 8
    ax.view_init(elev=35)
    ax.set_box_aspect(None, zoom=0.92)
    add_legend(ax)


def _draw_marks(ax: Axes, surface: Surface, heights: Any, path: Array) -> None:
    from matplotlib.patheffects import withStroke
    from scipy.interpolate import RegularGridInterpolator

    height_at = RegularGridInterpolator(
        (surface.y, surface.x), heights.filled(np.nan), bounds_error=False
    )

    def mark(points: Any, style: str, height: Any = None, **options: Any) -> None:
        coordinates = list(np.transpose(points))
        if ax.name == "3d":
            coordinates.append(height_at(np.fliplr(points)) if height is None else height)
        ax.plot(*coordinates, style, zorder=5, **options)

    if len(path):
        outline = [withStroke(linewidth=3.2, foreground="white")]
        style = ".-" if len(path) <= _MOST_DOTS else "-"
        mark(path, style, color=RED, lw=1.6, ms=5, path_effects=outline, label="path")
        mark(path[:1], "o", color="white", mec=RED, mew=2, ms=8, label="start")
    else:
        mark([surface.current], "o", color="white", mec=INK, ms=7, label="current weights")
    label = f"minimum {number(surface.minimum_cost)}"
    mark([surface.minimum], "*", [heights.min()], color="gold", mec=INK, ms=15, label=label)
