"""Part 3: gradient descent fits a line to four points."""

import functools
from typing import NamedTuple

import numpy as np

import tinygrad_lite as torch
import tinygrad_lite.nn.functional as F
from tinygrad_lite import explain, nn
from tinygrad_lite.explain import number

from . import page
from .page import heading, notice, reading, readings

EDGE = 4.0  # The map of the bowl runs from -EDGE to EDGE along each weight.
POINTS = torch.tensor([[-1, -2.5], [0, -1.5], [1, 0.5], [2, 3.5]], dtype=torch.float64)


class Place(NamedTuple):
    """Where a descent stands after some step."""

    point: np.ndarray  # (w, b)
    cost: float
    gradient: np.ndarray

    @property
    def level(self):
        return np.linalg.norm(self.gradient) < 1e-3

    @property
    def off_the_map(self):
        return abs(self.point).max() > EDGE

    @property
    def lost(self):
        return self.cost > 1000  # Far above any cost on the map.


def line(w, b):
    """The line y = w x + b as a layer, and a function that gives its cost on the four points."""
    layer = nn.Linear(1, 1).double()
    nn.init.constant_(layer.weight, w)
    nn.init.constant_(layer.bias, b)
    x, y = POINTS.split(1, dim=1)
    return layer, lambda: F.mse_loss(layer(x), y)


def descend(w, b, rate):
    """Yield the `Place` of each step, until the ground is level or the walk is lost."""
    layer, cost = line(w, b)
    optimizer = torch.optim.SGD(layer.parameters(), lr=rate)
    while True:
        optimizer.zero_grad()
        loss = cost()
        loss.backward()
        point = np.array([p.item() for p in layer.parameters()])
        here = Place(point, loss.item(), np.array([p.grad.item() for p in layer.parameters()]))
        yield here
        if here.level or here.lost:
            return
        optimizer.step()


@functools.cache
def bowl():
    layer, cost = line(0, 0)
    span, labels = (-EDGE, EDGE), ("weight w", "bias b")
    return explain.cost_surface(
        cost, (layer.weight, (0, 0)), (layer.bias, 0), x=span, y=span, labels=labels
    )


def show(path):
    """The bowl with the path so far, and the cost and gradient at the end of that path."""
    here = path[-1]
    return page.panel(
        "bowl",
        page.picture("Contours of the cost, with the path", functools.partial(contours, path)),
        heading(f"Step {len(path) - 1}: [w, b] = {number(here.point)}"),
        verdict(path),
        readings(reading("cost", number(here.cost)), reading("gradient", number(here.gradient))),
        page.picture("The line and the four points", functools.partial(fit, here), {"narrow": 320}),
    )


def contours(path, width):
    here = path[-1]
    ax = bowl().plot(bowl().axes(width), path=[place.point for place in path], log=True)
    ax.set_aspect("equal")  # Or the gradient would not cross the contours at right angles.
    ax.figure.set_layout_engine("compressed")
    if not (here.level or here.off_the_map):
        ax.plot(*here.point, "ko", markersize=4, zorder=6)
        downhill = -0.9 * here.gradient / np.linalg.norm(here.gradient)
        ax.arrow(*here.point, *downhill, head_width=0.2, color="black", zorder=6)
    return ax


def fit(here, width):
    ax = page.chart(width, 150)
    (x, y), (w, b) = POINTS.numpy().T, here.point
    ax.vlines(x, y, w * x + b, color=page.RED, linestyle=":")
    ax.plot(x, w * x + b, color=page.BLUE, label="the line")
    ax.plot(x, y, "ko", label="the data")
    ax.set(xticks=[], yticks=[])
    page.legend(ax)
    return ax


def verdict(path):
    here = path[-1]
    rose = len(path) > 1 and here.cost > path[-2].cost
    overshot = "The step jumped the valley and landed higher up. Lower the learning rate."
    if here.level:
        text = "The gradient is all but 0. Some cost remains, as no line meets all four points."
        return notice("good", "At the minimum", text)
    if here.lost:
        text = "The steps overshot by more and more, so the walk was stopped here."
        return notice("bad", "The walk left the map for good", f"{text} Lower the learning rate.")
    if here.off_the_map:
        text = overshot if rose else "The step was long, but it still lowered the cost."
        return notice("bad" if rose else "mixed", "The walk left the map", text)
    if rose:
        return notice("bad", "Overshooting", overshot)
    text = "The arrow points downhill. A step subtracts the gradient times the learning rate."
    return notice("plain", "On the slope", text)
