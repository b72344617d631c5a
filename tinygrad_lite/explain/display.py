"""What all results share: numbers and tables as text and HTML, colours, and axes to draw on."""

from __future__ import annotations

import base64
import html
import io
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SMALL = 12  # the most values that are listed one by one
MOST_ROWS = 60

INK, GREY, FAINT = "#1f2933", "#6b7785", "#d5dae0"
BLUE, ORANGE, GREEN, RED, GLOW = "#2b6cb0", "#dd6b20", "#2f855a", "#d62839", "#fff3c4"

Size = tuple[float, float]  # of a figure, in inches


def printable(text: object, width: int = 60) -> str:
    """Return a user's text on one line of at most `width`, with control characters spelt out."""
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
    return line if len(line) <= width else "…" + line[1 - width :]


def number(value: float, digits: int = 4) -> str:
    """Format a number briefly. Whole numbers of up to six digits stay whole."""
    value = float(value) + 0.0  # no negative zero
    if value.is_integer() and abs(value) < 1e6:
        return f"{value:.0f}"
    text = f"{value:.{digits}g}"
    # 1.0001 must not pass for exactly 1.
    return f"{value:#.{digits}g}".rstrip(".") if text.lstrip("-").isdigit() else text


class Statistics(NamedTuple):
    """Of the finite elements of an array, or NaN if it has none, and how many are not finite."""

    mean: float
    std: float
    min: float
    max: float
    not_finite: int

    @classmethod
    def of(cls, values: Array) -> Statistics:
        """Measure `values`. The deviation is that of the population."""
        finite = values[np.isfinite(values)]
        if not finite.size:
            return cls(math.nan, math.nan, math.nan, math.nan, values.size)
        with np.errstate(all="ignore"):
            found = finite.mean(dtype="f8"), finite.std(dtype="f8"), finite.min(), finite.max()
        mean, std, low, high = map(float, found)
        return cls(mean, std, low, high, values.size - finite.size)


def summary(values: Array, most: int = SMALL) -> str:
    """List the elements of a small array, or give the statistics of a large one."""
    if not values.size:
        return "[]"
    if values.size <= most:
        return _listed(values.tolist())
    mean, std, low, high, not_finite = Statistics.of(values)
    text = f"{number(mean, 3)} ± {number(std, 3)} in [{number(low, 3)}, {number(high, 3)}]"
    return f"{text}, {not_finite:,} not finite" if not_finite else text


def _listed(values: Any) -> str:
    return f"[{', '.join(map(_listed, values))}]" if isinstance(values, list) else number(values)


def _abridged(rows: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    if len(rows) <= MOST_ROWS:
        return rows
    half = MOST_ROWS // 2
    gap = ["…", f"{len(rows) - MOST_ROWS:,} more", *[""] * (len(rows[0]) - 2)]
    return [*rows[:half], gap, *rows[-half:]]


def text_table(title: str, rows: Sequence[Sequence[str]]) -> str:
    """Align rows, of which the first holds the headings. The middle of a long table is left out."""
    rows = _abridged(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([title, *lines])


def html_table(title: str, rows: Sequence[Sequence[str]]) -> str:
    """Do `text_table` in HTML."""
    lines = []
    for index, row in enumerate(_abridged(rows)):
        tag, style = "td" if index else "th", 'style="text-align:left;padding:2px 10px"'
        cells = "".join(f"<{tag} {style}>{html.escape(cell)}</{tag}>" for cell in row)
        lines.append(f"<tr>{cells}</tr>")
    caption = f'<caption style="text-align:left">{html.escape(title)}</caption>'
    return f"<table>{caption}{''.join(lines)}</table>"


def html_image(image: bytes, kind: str, description: str) -> str:
    """Embed an image of the MIME subtype `kind`."""
    source = f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
    return f'<img src="{source}" alt="{html.escape(description)}" style="max-width:100%">'


def html_plot(plot: Callable[[Axes], object], size: Size, description: str) -> str:
    """Embed what `plot` draws, on a figure that pyplot never learns of."""
    from matplotlib.figure import Figure

    figure, image = Figure(size, dpi=110, layout="constrained"), io.BytesIO()
    plot(figure.add_subplot())
    figure.savefig(image, format="png")
    return html_image(image.getvalue(), "png", description)


def axes_or_new(ax: Axes | None, size: Size, projection: str | None = None) -> Axes:
    """Return `ax`, or else the axes of a new figure that `pyplot.show` will show."""
    from matplotlib.axes import Axes

    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(figsize=size, layout="constrained").add_subplot(projection=projection)
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be Matplotlib axes or None, got {type(ax).__name__}")
    return ax
