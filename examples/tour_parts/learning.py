"""The end of part 4: a nudge checks one gradient, and steps against all of them lower the loss."""

import copy
import math

import numpy as np

import tinygrad_lite as torch
from tinygrad_lite import nn
from tinygrad_lite.explain import number

from . import page
from .backward import NAMES, d
from .page import equation, heading, notice, paragraph, reading, readings, times, working

# For a name such as "w₁₂", the parameter that holds it and its index there.
WEIGHTS = {
    str(name): (parameter, index)
    for parameter, names in NAMES.items()
    for index, name in np.ndenumerate(names)
}


def value_of(model, name):
    parameter, index = WEIGHTS[name]
    return model.get_parameter(parameter)[index].item()


def gradient_of(example, name):
    """The gradient that backpropagation gave a weight, and that gradient as it was printed."""
    parameter, index = WEIGHTS[name]
    gradients = example.back.gradients[parameter]
    return gradients[index], number(gradients[index], among=gradients)


def nudged(model, name, nudge):
    """A copy of the model with `nudge` added to one weight."""
    model, (parameter, index) = copy.deepcopy(model), WEIGHTS[name]
    with torch.no_grad():
        model.get_parameter(parameter)[index] += nudge
    return model


def check(example, name, nudge):
    """The slope that a nudge to one weight measures, beside the weight's gradient."""
    start, (gradient, printed) = value_of(example.model, name), gradient_of(example, name)
    moved = nudged(example.model, name, nudge)
    before, after = example.loss(example.model).item(), example.loss(moved).item()
    slope = (after - before) / nudge
    offsets = np.linspace(-1.25, 1.25, 51)
    curve = [example.loss(nudged(example.model, name, offset)).item() for offset in offsets]

    def draw(width):
        ax = page.chart(width, 300)
        ax.plot(start + offsets, curve, color="silver", lw=5, label="the loss")
        ax.plot(start, before, "ko", zorder=4, label=f"{name} = {number(start)}")
        ax.set(xlabel=name, ylabel="loss L", ylim=ax.get_ylim())
        ax.plot(start + offsets, before + gradient * offsets, page.BLUE, label="gradient")
        ax.plot(start + offsets, before + slope * offsets, "--", c=page.RED, label="measured slope")
        ax.plot(start + nudge, after, "o", color=page.RED)
        page.legend(ax)
        return ax

    # Enough digits for the difference of the two losses to have four of its own.
    digits = 4 + math.ceil(math.log10(max(before / abs(after - before), 1))) if slope else 3
    old, new = number(before, digits), number(after, digits)
    return page.panel(
        "nudge",
        page.picture(f"The loss against {name}, with both slopes", draw),
        heading(f"Nudge {name} from {number(start)} to {number(start + nudge, 4)}"),
        paragraph(f"Run the network again, and the loss goes from {old} to {new}."),
        working([equation("slope", [f"({new} − {old}) / {number(nudge)}"], number(slope))]),
        readings(reading("measured slope", number(slope)), reading(f"gradient {d(name)}", printed)),
        agreement(example, moved, slope, gradient),
        text_first=True,
    )


def agreement(example, moved, slope, gradient):
    """A notice that says whether the measured slope is the gradient, or why not."""
    if slope == gradient == 0:
        text = "This weight carries a 0, or leads to a unit that is off. It will not learn here."
        return notice("good", "Both are 0", text)
    if math.isclose(slope, gradient, rel_tol=0.01):
        text = (
            "They are within 1% of each other. But nudging takes a forward pass for each weight, "
            "while backpropagation gave all 15 gradients in one pass back."
        )
        return notice("good", "They agree", text)
    old, new = example.model.z(example.x), moved.z(example.x)
    if isinstance(moved.h, nn.ReLU) and ((old > 0) != (new > 0)).any():
        text = (
            "The nudge switches a unit on or off, and the slope changes at that corner of ReLU. "
            "The gradient knows only the side where it started. At exactly 0, that is the off side."
        )
        return notice("mixed", "The nudge crosses a corner", text)
    text = (
        "The gradient is the slope at one point, and the loss curves away from it. The smaller "
        "the nudge, the closer the two come."
    )
    return notice("mixed", "They differ", text)


def train(example, rate, steps):
    """The network after some steps of gradient descent, and its loss before and after each."""
    model = copy.deepcopy(example.model)
    optimizer = torch.optim.SGD(model.parameters(), lr=rate)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = example.loss(model)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return model, [*losses, example.loss(model).item()]


def learn(example, name, rate, steps):
    """The loss at each step so far, and what the last step did to one weight."""
    model, losses = train(example, rate, steps)

    def draw(width):
        ax = page.chart(width)
        ax.plot(losses, "o-", color=page.BLUE, clip_on=False)
        ax.set(xlabel="step", ylabel="loss L", xlim=(0, max(steps, 5)), ylim=(0, 1.1 * max(losses)))
        ax.locator_params(axis="x", integer=True)
        return ax

    p = model(example.x).softmax(0)[example.truth]
    blocks = [
        heading(f"After {steps} step{'s' * (steps != 1)}" if steps else "Before any step"),
        readings(reading("loss", number(losses[-1])), reading("p of the true class", number(p))),
        page.rule("new weight = weight − rate × gradient"),
    ]
    if steps:
        old = value_of(train(example, rate, steps - 1)[0], name)
        parameter, index = WEIGHTS[name]
        gradients = model.get_parameter(parameter).grad
        change = times(number(rate), number(gradients[index], among=gradients))
        blocks += [
            working([equation(name, [f"{number(old)} − {change}"], number(value_of(model, name)))]),
            paragraph("The same rule was applied to the other 14, each with its own gradient."),
            progress(*losses[-2:]),
        ]
    if not model[:2](example.x).any():
        text = "No gradient gets past them, so only the last three biases can still learn."
        blocks.append(notice("mixed", "Both hidden units are off", text))
    image = page.picture("The loss at each step", draw)
    return page.panel("training", image, *blocks, text_first=True)


def progress(before, after):
    """A notice that says what one step did to the loss."""
    if after < before:
        text = "Each new step goes forward and backward again, as the gradients have changed."
        return notice("good", f"The loss fell by {number(before - after)}", text)
    if after > before:
        text = "The step overshot: a gradient holds only near where it was taken. Lower the rate."
        return notice("bad", f"The loss rose by {number(after - before)}", text)
    return notice("plain", "The loss did not change", "The gradients are too small to move it.")
