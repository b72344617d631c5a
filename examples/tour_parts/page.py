"""The pieces of the page: controls, pictures and lines of arithmetic. `style.css` lays them out."""

import base64
import io
import re

import marimo as mo
from matplotlib.figure import Figure

from tinygrad_lite.explain import number

WIDTHS = {"narrow": 320, "wide": 680}  # of pictures, in CSS pixels
BLUE, GREEN, RED = "#2b6cb0", "#2f855a", "#d62839"


class CountingButton(mo.ui.button):
    """A button whose value is the number of new clicks.

    marimo merges the clicks that come while it is busy into one change. The browser's running
    count, which a plain button throws away, tells how many there were.
    """

    _counted = 0

    def _convert_value(self, value):
        new = max(value - self._counted, 0)
        self._counted += new
        return new


def slider(label, start, stop, step, value, on_change=None):
    """A wide slider that shows its value."""
    return mo.ui.slider(
        start, stop, step, value, label=label, show_value=True, full_width=True, on_change=on_change
    )


def choice(label, options, value=None, on_change=None):
    """A row of radio buttons, of which by default the first is chosen."""
    value = value or next(iter(options))
    return mo.ui.radio(options, value, inline=True, label=f"**{label}**", on_change=on_change)


def controls(*rows):
    """Rows of widgets."""
    cells = ("".join(f"<div>{widget}</div>" for widget in row) for row in rows)
    return mo.Html("".join(f'<div class="controls">{row}</div>' for row in cells))


def panel(name, image, *blocks, text_first=False):
    """A picture with blocks of HTML beside it. In a narrow window one goes above the other."""
    text = f'<div class="text" aria-live="polite">{"".join(blocks)}</div>'
    kind = "panel text-first" if text_first else "panel"
    image = f'<div class="pictures">{image}</div>'
    return mo.Html(f'<div id="{name}" class="{kind}">{image}{text}</div>')


def picture(description, draw, widths=WIDTHS, captioned=False):
    """A picture for each width. `draw(width)` returns the axes that it has drawn on."""
    images = f"<figcaption>{description}</figcaption>" if captioned else ""
    for name, width in widths.items():
        draw(width).figure.savefig(svg := io.BytesIO(), format="svg")
        source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
        images += f'<img class="{name}" src="{source}" alt="{description}">'
    return f'<figure class="picture">{images}</figure>'


def diagram(description, trace, step):
    """A picture of a forward or backward pass, as far as one step."""
    return picture(description, lambda w: trace.plot(trace.axes(w), step=step), captioned=True)


def chart(width, height=280):
    """Empty axes on a figure of this size in CSS pixels."""
    ax = Figure((width / 96, height / 96), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(lambda tick, _: number(round(tick, 10), 8))
    ax.locator_params(nbins=5)
    return ax


def legend(ax):
    """Put a legend beneath the chart, where it covers nothing."""
    ax.figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)


def whole_vectors(text):
    """Keep each vector in the text on one line, if it fits on one."""
    return re.sub(r"\[.*?\]\.?", r'<span class="vector">\g<0></span>', text)


def heading(text):
    return f"<h4>{whole_vectors(text)}</h4>"


def paragraph(text):
    return f"<p>{whole_vectors(text)}</p>"


def rule(text):
    """The general formula, of which the working beneath it is an instance."""
    return f'<p class="rule">{text}</p>'


def notice(tone, title, text):
    """A verdict, whose tone is "good", "mixed", "bad" or "plain"."""
    return f'<p class="notice {tone}"><strong>{title}</strong> {text}</p>'


def reading(label, value, caption=""):
    return f"<div><dt>{label}</dt><dd>{value}</dd><small>{caption}</small></div>"


def readings(*boxes):
    """Each `reading` in a box, side by side."""
    return f'<dl class="readings">{"".join(boxes)}</dl>'


def numbers(array):
    """Each element of a vector, printed as the pictures print it."""
    return [number(value, among=array) for value in array]


def signed(text):
    """A printed number that can follow an operator."""
    return f"({text})" if text.startswith("-") else text


def times(left, right):
    return f"{signed(left)} × {signed(right)}"


def equation(name, terms, result, remark=""):
    """`name = term + term = result`, which can break before any of its signs."""
    parts = [f"{name} = {terms[0]}", *(f"+ {term}" for term in terms[1:]), f"= <b>{result}</b>"]
    return f"<p>{' '.join(f'<span>{part}</span>' for part in parts)}{remark}</p>"


def working(equations):
    return f'<div class="working">{"".join(equations)}</div>'
