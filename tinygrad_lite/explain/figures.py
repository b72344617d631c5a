"""What all pictures share: colours, axes that suit a width, legends, and a canvas in points."""

from __future__ import annotations

import io
import math
import re
import textwrap
from typing import TYPE_CHECKING, Any

from tinygrad_lite._extras import from_extra
from tinygrad_lite.explain.display import html_image, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, GREY, FAINT = "#1f2933", "#5f6b78", "#d5dae0"
BLUE, ORANGE, GREEN, RED, GLOW = "#2b6cb0", "#c2570c", "#2f855a", "#d62839", "#fff3c4"

# Lengths are in points, of which a CSS pixel has 0.75.
Size = tuple[float, float]
NARROW = 240  # a column of 320 pixels
FONT, LINE, LETTER = 9, 11.5, 5.4  # the size of text, the height of a line, a letter's width


class Plottable:
    """A result that has a picture."""

    _layout: str | None = "constrained"  # or None, if the picture leaves its own margins

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw on `ax`, or on a new pyplot figure, and return the axes."""
        raise NotImplementedError

    def _title(self) -> str:
        raise NotImplementedError

    def _size(self, width: float | None) -> Size:
        """Return the size that suits the picture, at a given width or else its own."""
        return width or 460, 0.45 * (width or 460) + 135

    def axes(self, width: float | None = None) -> Axes:
        """Return empty axes for `plot`, on a figure `width` CSS pixels wide and as high as suits.

        Text stays readable down to a width of 320. Pyplot never learns of the figure.
        """
        return self._bare_axes(self._size(points(width)))

    def _bare_axes(self, size: Size) -> Axes:
        return self._new_axes(from_extra("explain", "matplotlib.figure").Figure, size, dpi=96)

    def _new_axes(self, make: Any, size: Size, projection: str | None = None, **rest: Any) -> Axes:
        figure = make(figsize=(size[0] / 72, size[1] / 72), layout=self._layout, **rest)
        ax: Axes = figure.add_subplot(projection=projection)
        if self._layout is None:
            ax.set_position((0, 0, 1, 1))
        return ax

    def _axes_or_new(
        self, ax: Axes | None, size: Size | None = None, projection: str | None = None
    ) -> Axes:
        """Return `ax`, or else the axes of a new figure that `pyplot.show` will show."""
        if ax is None:
            pyplot = from_extra("explain", "matplotlib.pyplot")
            return self._new_axes(pyplot.figure, size or self._size(None), projection)
        from matplotlib.axes import Axes

        if not isinstance(ax, Axes):
            raise TypeError(f"ax must be Matplotlib axes or None, got {type(ax).__name__}")
        return ax

    def _repr_html_(self) -> str:
        figure: Any = self.plot(self.axes()).figure
        figure.savefig(image := io.BytesIO(), format="png", dpi=110)
        return html_image(image.getvalue(), "png", self._title())


def points(width: float | None) -> float | None:
    """Convert a width from CSS pixels."""
    if width is not None and not 0 < width < math.inf:
        raise ValueError(f"width must be a positive number of pixels, got {width!r}")
    return width and 0.75 * width


def room(ax: Axes) -> Size:
    """Return the size of axes."""
    box = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    return box.width * 72 / ax.figure.dpi, box.height * 72 / ax.figure.dpi


def add_legend(ax: Axes, *beside: Axes) -> None:
    """Put a legend beneath `ax`, where it covers no data. The axes `beside` stay level with it."""
    from matplotlib.transforms import offset_copy

    figure: Any = ax.get_figure(root=True)
    labels, (width, height) = ax.get_legend_handles_labels()[1], room(ax)
    columns = len(labels) if sum(LETTER * len(label) + 24 for label in labels) < width else 2
    ax.legend(
        loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns, fontsize=FONT, frameon=False,
        bbox_transform=offset_copy(ax.transAxes, figure, y=-30, units="points"),
        handlelength=1.2, handletextpad=0.5, columnspacing=1,
    )  # fmt: skip
    if figure.get_layout_engine() is None:  # which would make room
        share = min((math.ceil(len(labels) / columns) * 14 + 8) / height, 0.5)
        for each in (ax, *beside):
            left, bottom, across, up = each.get_position(original=True).bounds
            each.set_position((left, bottom + share * up, across, (1 - share) * up))


def wrapped(text: str, width: float) -> list[str]:
    """Break text into lines that fit `width`, at spaces or after the dots of a layer's name.

    The row of a matrix stays on one line if it can.
    """
    letters, lines = max(int(width / LETTER), 1), [""]

    def unbroken(row: re.Match[str]) -> str:  # with room for the brackets and comma round it
        return row[0].replace(" ", "\0") if len(row[0]) + 2 <= letters else row[0]

    text = re.sub(r"\[[^][]*\]", unbroken, printable(text, None))
    for word in re.split(r"(?<= )|(?<=\.)(?=[^\d\s])", text):
        if word.startswith("[[") and len(text) > letters:  # a matrix starts a line
            lines.append("")
        for part in [word] if len(word.rstrip()) <= letters else _parts(word, letters):
            if len(lines[-1] + part.rstrip()) > letters:
                lines.append("")
            lines[-1] += part
    return [line.rstrip().replace("\0", " ") for line in lines if line]


def _parts(word: str, letters: int) -> list[str]:
    """Cut a long name at its capitals and underscores, and anywhere if that is not enough."""
    parts = re.split(r"(?<=[a-z])(?=[A-Z])|(?<=_)", word)
    return [cut for part in parts for cut in textwrap.wrap(part, letters, drop_whitespace=False)]


class Canvas:
    """Axes on which a picture of `size` is drawn from the top left, and scaled with its text."""

    def __init__(self, ax: Axes, size: Size) -> None:
        self.ax, self.scale = ax, fit(ax, size)
        ax.set(xlim=(0, size[0]), ylim=(size[1], 0), aspect="equal")
        ax.set_axis_off()

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        """Write plain text, by default centred."""
        usual: dict[str, Any] = {"ha": "center", "va": "center", "color": INK, "zorder": 4}
        self.ax.text(x, y, text, size=FONT * self.scale, parse_math=False, **usual | style)

    def lines(self, x: float, top: float, lines: list[str], **style: Any) -> float:
        """Write lines from `top` down, and return where they end."""
        for row, line in enumerate(lines):
            self.text(x, top + (row + 0.5) * LINE, line, **style)
        return top + len(lines) * LINE

    def box(self, x: float, y: float, width: float, height: float, **style: Any) -> None:
        """Draw a rounded box, given its centre."""
        from matplotlib.patches import FancyBboxPatch

        corner, shape = (x - width / 2, y - height / 2), f"round,pad=0,rounding_size={LINE / 2}"
        self.ax.add_patch(FancyBboxPatch(corner, width, height, shape, **style))


def fit(ax: Axes, size: Size) -> float:
    """Return the scale at which a picture of `size` fills `ax`."""
    return min(have / need for have, need in zip(room(ax), size, strict=True))
