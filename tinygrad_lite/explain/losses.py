"""How three losses punish a predicted probability."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.explain import display
from tinygrad_lite.explain.display import number
from tinygrad_lite.explain.figures import BLUE, GREEN, GREY, RED, Plottable, add_legend
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn import functional
from tinygrad_lite.ops.creation import from_numpy, full_like

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["LossCurves", "plot_losses"]

_LOSSES: dict[str, tuple[Any, str]] = {
    "cross-entropy": (functional.binary_cross_entropy, RED),
    "L1": (functional.l1_loss, GREEN),
    "MSE": (functional.mse_loss, BLUE),
}
_CEILING = 5.0  # of the plot, unless a marked loss is higher


@dataclass(frozen=True, eq=False, repr=False)
class LossCurves(Plottable):
    """For "cross-entropy", "L1" and "MSE", the `losses` at each predicted `probability`."""

    target: int
    probability: Array
    losses: dict[str, Array]

    def at(self, prediction: float) -> dict[str, float]:
        """Return each loss at one predicted probability."""
        if not 0 <= prediction <= 1:
            raise ValueError(f"a prediction must be a probability from 0 to 1, got {prediction}")
        losses = _losses(np.array([float(prediction)]), self.target)
        return {name: loss.item() for name, loss in losses.items()}

    def plot(self, ax: Axes | None = None, prediction: float | None = None) -> Axes:
        """Draw the curves, with a mark on each at `prediction` if given, and return the axes."""
        marks = {} if prediction is None else self.at(prediction)
        ax = self._axes_or_new(ax)
        for name, (_, colour) in _LOSSES.items():
            label = f"{name} = {number(marks[name])}" if marks else name
            ax.plot(self.probability, self.losses[name], color=colour, lw=2.2, label=label)
            if prediction is not None:
                ax.plot(float(prediction), marks[name], "o", color=colour, mec="white", ms=9)
        if prediction is not None:
            ax.vlines(float(prediction), 0, max(marks.values()), color=GREY, lw=0.8, zorder=1)

        def from_wrong_end(distance: float) -> float:
            return distance if self.target else 1 - distance

        ax.axvspan(from_wrong_end(0), from_wrong_end(0.1), color=RED, alpha=0.07, lw=0)
        ax.axhline(1, color=GREY, lw=0.8, ls=":", zorder=1)
        ax.text(
            from_wrong_end(0.99), 1.04, "L1 and MSE\nnever pass 1",
            ha="right" if self.target else "left", va="bottom", color=GREY, size=9,
        )  # fmt: skip
        ax.text(
            from_wrong_end(0.115), 0.96, "confident and wrong:\ncross-entropy grows\nwithout bound",
            transform=ax.get_xaxis_transform(), ha="left" if self.target else "right", va="top",
            color=RED, size=9,
        )  # fmt: skip
        top = max(_CEILING, 1.1 * marks.get("cross-entropy", 0))
        ax.set(xlim=(-0.01, 1.01), ylim=(-0.02 * top, top), ylabel="loss")
        ax.set_title(self._title(), size=10)
        ax.set_xlabel("predicted probability of class 1")
        ax.xaxis.set_major_formatter(lambda tick, _: number(tick))
        ax.spines[["top", "right"]].set_visible(False)
        add_legend(ax)
        return ax

    def _title(self) -> str:
        return f"Losses when the true class is {self.target}"

    def __repr__(self) -> str:
        rows = [["prediction", *self.losses]]
        for right in (0.99, 0.9, 0.5, 0.1, 0.01, 1e-4, 1e-6):
            prediction = right if self.target else 1 - right
            rows.append([number(prediction, 6), *map(number, self.at(prediction).values())])
        return display.text_table(self._title(), rows)


def _losses(probability: Array, target: int) -> dict[str, Array]:
    predicted = from_numpy(probability)
    wanted = full_like(predicted, target)
    return {
        name: loss(predicted, wanted, reduction="none").numpy()
        for name, (loss, _) in _LOSSES.items()
    }


def plot_losses(ax: Axes | None = None, *, target: int = 1) -> LossCurves:
    """Compare cross-entropy, L1 and MSE over the predicted probability of class 1.

    `target` is the true class, 0 or 1. The curves are drawn on `ax` if that is given, and
    otherwise by the result's `plot`.
    """
    if target not in (0, 1):
        raise ValueError(f"target must be 0 or 1, got {target!r}")
    tail = np.geomspace(1e-6, 0.01, 40, endpoint=False)  # where cross-entropy is steep
    probability = np.concatenate([tail, np.linspace(0.01, 0.99, 197), 1 - tail[::-1]])
    curves = LossCurves(int(target), probability, _losses(probability, int(target)))
    if ax is not None:
        curves.plot(ax)
    return curves
