"""Numbers, arrays and tables as text and HTML. Pictures print their numbers with these too."""

from __future__ import annotations

import base64
import html
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.kernels.runtime.memory import Array

__all__ = ["number"]

SMALL = 12  # the most values that are listed one by one
_MOST_ROWS = 60

Rows = Sequence[Sequence[str]]


def printable(text: object, width: int | None = 100) -> str:
    """Return a user's text on one line of at most `width`, with control characters spelt out."""
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
    return line if width is None or len(line) <= width else "…" + line[1 - width :]


def called(name: str) -> str:
    """Return a step's name for use in a sentence, where a bare number would mislead."""
    return f"layer {name}" if name.isdigit() else printable(name)


def counted(count: int, noun: str) -> str:
    """Return such as "1 unit" or "2,048 units"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def number(value: Any, digits: int = 3, *, among: Any = None) -> str:
    """Format a number, or each in a tensor, array or list, as all of `explain` prints them.

    It has `digits` significant digits, but numbers below a million keep their whole part. A value
    that is only the rounding error of those that it is `among`, by default its own array, is 0.

    >>> number(0.0024726), number(2.5e-8), number(12345.6), number(0.9999)
    ('0.00247', '2.5e-8', '12346', '1.00')
    >>> logits = tensor([1.0, 1.2, -4.8e-7])
    >>> number(logits), number(logits[2], among=logits)
    ('[1, 1.2, 0]', '0')
    """
    values = _array(value)
    noise = _rounding_error(values if among is None else _array(among))

    def text(item: Any) -> str:
        if isinstance(item, list):
            return f"[{', '.join(map(text, item))}]"
        if abs(item := float(item)) <= noise:
            return "0"
        if not math.isfinite(item):
            return str(item)
        rounded = float(f"{item:.{digits}g}")
        whole = abs(item - np.rint(item)) <= noise
        if abs(item) < 1e6 and (whole or abs(rounded) >= 10 ** (digits - 1)):
            return f"{item:.0f}"
        if not 1e-3 <= abs(rounded) < 1e6:
            return np.format_float_scientific(rounded, trim="-", exp_digits=1).replace("+", "")
        # 1.0001 must not pass for exactly 1.
        return f"{item:{'#' * rounded.is_integer()}.{digits}g}"

    return text(values.tolist())


def _array(value: Any) -> Array:
    return value._array if isinstance(value, Tensor) else np.asarray(value)


def _rounding_error(values: Array) -> float:
    """Return what may be left where terms of the size of `values` should cancel."""
    largest = abs(values[np.isfinite(values)].astype("f8")).max(initial=0)
    precision = np.finfo("f8" if values.itemsize > 4 else "f4").eps
    # The cap keeps a true small value visible beside a huge one.
    return 16 * float(precision) * min(float(largest), 4)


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


def norm(values: Array) -> float:
    """Return the Euclidean length of all the elements. Their squares may be out of range."""
    from scipy import linalg

    return float(linalg.norm(values.astype("f8").ravel(), check_finite=False))


def rms(values: Array) -> float:
    """Return the root of the mean square."""
    return norm(values) / math.sqrt(values.size or 1)


def summary(values: Array, most: int = SMALL) -> str:
    """List the elements of a small array, or give the statistics of a large one."""
    if values.size <= most:
        return number(values) if values.size else "[]"
    mean, std, low, high, not_finite = Statistics.of(values)
    text = f"{number(mean)} ± {number(std)} in [{number(low)}, {number(high)}]"
    return f"{text}, {not_finite:,} not finite" if not_finite else text


def values_or_size(values: Array) -> str:
    """List the elements of a small array, or give the size of a large one."""
    if values.size <= SMALL:
        return summary(values)
    return f"norm {number(norm(values))}, RMS {number(rms(values))}"


def abridged(rows: Rows) -> Rows:
    """Leave out the middle of a long table."""
    if len(rows) <= _MOST_ROWS:
        return rows
    half = _MOST_ROWS // 2
    gap = ["…", f"{len(rows) - _MOST_ROWS:,} more", *[""] * (len(rows[0]) - 2)]
    return [*rows[:half], gap, *rows[-half:]]


def text_table(title: str, rows: Rows, notes: Sequence[str] = ()) -> str:
    """Align rows, of which the first holds the headings, between a title and notes."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join([title, *lines, *notes])


def html_table(title: str, rows: Rows, notes: Sequence[str] = ()) -> str:
    """Do `text_table` in HTML."""
    lines = []
    for index, row in enumerate(rows):
        tag, style = "td" if index else "th", 'style="text-align:left;padding:2px 10px"'
        cells = "".join(f"<{tag} {style}>{html.escape(cell)}</{tag}>" for cell in row)
        lines.append(f"<tr>{cells}</tr>")
    caption = f'<caption style="text-align:left">{html.escape(title)}</caption>'
    table = f'<div style="overflow-x:auto"><table>{caption}{"".join(lines)}</table></div>'
    return table + "".join(f"<p>{html.escape(note)}</p>" for note in notes)


def html_image(image: bytes, kind: str, description: str) -> str:
    """Embed an image of the MIME subtype `kind`."""
    source = f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
    return f'<img src="{source}" alt="{html.escape(description)}" style="max-width:100%">'
