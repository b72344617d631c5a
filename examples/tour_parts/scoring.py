"""Part 2: two losses score one prediction."""

import math

import tinygrad_lite as torch
import tinygrad_lite.nn.functional as F
from tinygrad_lite import explain
from tinygrad_lite.explain import number

from . import page
from .page import notice, numbers, reading, readings

RULED_OUT = 0.1  # A class with no more than this is all but ruled out.
CURVES = explain.plot_losses()


def two_classes(p):
    """The loss curves, marked where the true class has probability `p`."""

    def draw(width):
        ax = CURVES.plot(CURVES.axes(width), prediction=p)
        ax.set(ylim=(-0.15, 7.3), title="", xlabel="probability of the true class")
        return ax

    logits = torch.tensor([1 - p, p], dtype=torch.float64).log()
    # The legend's own values, since 0.1225 could round the other way by another route.
    losses = CURVES.at(p)
    pulls = {name: pull for name, (_, pull) in scores(logits, 1).items()}
    boxes = [score_box(name, losses[name], pull) for name, pull in pulls.items()]
    image = page.picture("The loss curves", draw)
    return page.panel("loss", image, readings(*boxes), verdict([1 - p, p], 1))


def three_classes(logits, truth):
    """A bar for the probability of each class."""
    logits = torch.tensor(logits, dtype=torch.float64)
    p = logits.softmax(0).tolist()

    def draw(width):
        ax = page.chart(width)
        colours = [page.GREEN if k == truth else "silver" for k in range(3)]
        ax.bar_label(ax.bar(range(3), p, color=colours), numbers(p))
        ax.set_xticks(range(3), [f"class {k}" + "\n(true)" * (k == truth) for k in range(3)])
        ax.set(ylim=(0, 1.1), ylabel="probability")
        return ax

    boxes = [score_box(name, *score) for name, score in scores(logits, truth).items()]
    image = page.picture("The probability of each class", draw)
    return page.panel("loss", image, readings(*boxes), verdict(p, truth))


def scores(logits, truth):
    """For each loss, its value and its pull: how fast it falls as the true logit rises."""
    logits, target = logits.detach().requires_grad_(), torch.tensor(truth)
    losses = {
        "MSE": F.mse_loss(logits.softmax(0), F.one_hot(target, len(logits)).double()),
        "cross-entropy": F.cross_entropy(logits, target),
    }
    return {
        name: (loss.item(), -torch.autograd.grad(loss, logits)[0][truth].item())
        for name, loss in losses.items()
    }


def score_box(name, loss, pull):
    return reading(name, number(loss), f"pull: {number(pull)}")


def verdict(probabilities, truth):
    """A notice that says how the prediction fared."""
    right = probabilities[truth]
    rival = max(p for k, p in enumerate(probabilities) if k != truth)
    if right <= RULED_OUT:
        return notice(
            "bad",
            "Confident and wrong",
            f"The true class gets only {number(right)}. MSE cannot pass "
            f"{number(2 / len(probabilities))}, and its pull fades just when it is needed most. "
            "Cross-entropy has no ceiling, and pulls harder than ever.",
        )
    if math.isclose(right, rival):
        return notice("mixed", "Undecided", f"The true class ties for the lead at {number(right)}.")
    if right > rival:
        return notice("good", "Right", f"The true class leads with {number(right)}.")
    return notice(
        "mixed",
        "Wrong",
        f"The true class gets {number(right)}, and another gets {number(rival)}. Make it worse "
        "and compare the two pulls.",
    )
