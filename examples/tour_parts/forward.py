"""Part 1: an input goes through a 2-2-3 network."""

from collections import OrderedDict

import numpy as np

import tinygrad_lite as torch
from tinygrad_lite import explain, nn
from tinygrad_lite.explain import number

from . import page
from .page import equation, heading, numbers, paragraph, rule, signed, times, working

ACTIVATIONS = {"ReLU": nn.ReLU, "Sigmoid": nn.Sigmoid}
X, Z, H, LOGITS = ("x₁", "x₂"), ("z₁", "z₂"), ("h₁", "h₂"), ("logit₀", "logit₁", "logit₂")


def classifier(activation):
    """A network with weights that are easy to check, under which any class can win."""
    model = nn.Sequential(OrderedDict(z=nn.Linear(2, 2), h=activation(), logits=nn.Linear(2, 3)))
    model.load_state_dict(
        {
            "z.weight": torch.tensor([[1.0, -1.0], [1.0, 1.0]]),
            "z.bias": torch.tensor([0.0, -2.0]),
            "logits.weight": torch.tensor([[2.0, -1.0], [-1.0, 2.0], [-1.0, -2.0]]),
            "logits.bias": torch.tensor([1.0, 0.0, 2.0]),
        }
    )
    return model.double()  # In float32, rounding would swamp the small nudges of part 4.


def show(step, x, activation):
    """The picture and the arithmetic of one of `STEPS`."""
    model = classifier(activation)
    trace = explain.forward_trace(model, torch.tensor(x, dtype=torch.float64))
    lit, describe = STEPS[step]
    image = page.diagram("The values, going forward", trace, lit)
    return page.panel("network", image, *describe(model, trace), text_first=True)


def the_input(model, trace):
    yield heading(f"The input is {number(trace['input'].values)}")
    yield paragraph(
        "These two numbers, x₁ and x₂, are all that the network sees. Each line in the diagram "
        "carries one value to a unit in the next layer, and multiplies it by a <b>weight</b> on "
        "the way."
    )
    yield paragraph("Choose <b>Weighted sums</b> to take the first step.")


def the_sums(model, trace):
    yield heading(f"The weighted sums are {number(trace['z'].values)}")
    yield paragraph("A unit multiplies each input by its weight, then adds its own <b>bias</b>.")
    yield rule("z = weight × x₁ + weight × x₂ + bias")
    yield weighted_sums(Z, model.z, trace["input"].values, trace["z"].values)


def the_hidden_units(model, trace):
    z, h = trace["z"], trace["h"]
    yield heading(f"The hidden units give {number(h.values)}")
    if isinstance(model.h, nn.ReLU):
        idea = "<b>ReLU</b> keeps a positive weighted sum and turns any other into 0."
    else:
        idea = "<b>Sigmoid</b> squeezes a weighted sum between 0 and 1: a unit dims but stays on."
    yield paragraph(f"{idea} Without this bend, the two layers could do no more than one.")
    yield working(
        equation(name, [f"{h.operation}({given})"], result, ", so this unit is <b>off</b>" * off)
        for name, given, result, off in zip(
            H, numbers(z.values), numbers(h.values), h.off.tolist(), strict=True
        )
    )


def the_logits(model, trace):
    yield heading(f"The logits are {number(trace.logits)}")
    yield paragraph(
        "Each class takes its own weighted sum of the hidden units: a score, or <b>logit</b>."
    )
    yield rule("logit = weight × h₁ + weight × h₂ + bias")
    yield weighted_sums(LOGITS, model.logits, trace["h"].values, trace.logits)


def the_probabilities(model, trace):
    p = trace.probabilities
    *others, last = [str(k) for k in range(3) if np.isclose(p[k], p.max())]
    yield heading(f"Classes {', '.join(others)} and {last} tie" if others else f"Class {last} wins")
    yield paragraph(
        "<b>Softmax</b> raises <i>e</i> to each logit and divides by the total, so the three add "
        "up to 1. Can you find an input for which each of the other classes wins?"
    )
    powers, total = [f"exp({v})" for v in numbers(trace.logits)], number(np.exp(trace.logits).sum())
    shares = zip(("p₀", "p₁", "p₂"), powers, numbers(p), strict=True)
    yield working(
        [equation("total", powers, total)]
        + [equation(name, [f"{power} / {total}"], share) for name, power, share in shares]
    )


def weighted_sums(names, layer, inputs, outputs):
    """A line of arithmetic for each unit of a linear layer."""
    units = zip(names, layer.weight, numbers(layer.bias), numbers(outputs), strict=True)
    return working(
        equation(name, [*map(times, numbers(weights), numbers(inputs)), signed(bias)], total)
        for name, weights, bias, total in units
    )


STEPS = {  # The step of the trace to light, and what to say of it.
    "Input": ("input", the_input),
    "Weighted sums": ("z", the_sums),
    "Hidden units": ("h", the_hidden_units),
    "Logits": ("logits", the_logits),
    "Probabilities": ("probabilities", the_probabilities),
}
