"""Part 4: the chain rule carries the gradient from the loss back to every weight."""

import tinygrad_lite as torch
import tinygrad_lite.nn.functional as F
from tinygrad_lite import explain
from tinygrad_lite.explain import number

from . import page
from .forward import LOGITS, H, X, Z, classifier
from .page import equation, heading, numbers, paragraph, rule, times, working

NAMES = {  # The first subscript is the unit that a weight leads to.
    "z.weight": [["w₁₁", "w₁₂"], ["w₂₁", "w₂₂"]],
    "z.bias": ["b₁", "b₂"],
    "logits.weight": [["v₀₁", "v₀₂"], ["v₁₁", "v₁₂"], ["v₂₁", "v₂₂"]],
    "logits.bias": ["c₀", "c₁", "c₂"],
}


class Example:
    """An input with its true class, and the gradients that it gives the network of part 1."""

    def __init__(self, x, truth, activation):
        self.x, self.truth = torch.tensor(x, dtype=torch.float64), truth
        self.target, self.model = torch.tensor(truth), classifier(activation)
        self.back = explain.backward_trace(self.model, self.x, self.target, F.cross_entropy)

    def loss(self, model):
        return F.cross_entropy(model(self.x), self.target)


def show(step, example):
    """The picture and the arithmetic of one of `STEPS`."""
    used, lit, describe = STEPS[step]
    trace = explain.forward_trace(example.model, example.x)
    image = page.diagram("The forward pass, with what this step uses lit", trace, used)
    if lit:
        image += page.diagram("The gradients, going backward", example.back, lit)
    return page.panel("backward", image, *describe(example), text_first=True)


def d(name):
    return f"∂L/∂{name}"


def the_loss(example):
    back = example.back
    p = numbers(back.probabilities)[example.truth]
    yield heading(f"First go forward: the loss is {number(back.loss)}")
    yield paragraph(
        f"The true class is {example.truth}, and the network gives it a probability of {p}."
    )
    yield working([equation("L", [f"−log({p})"], number(back.loss))])
    yield paragraph(
        "For each number in the network we now ask: if it rose a little, how fast would L change? "
        f"That rate is its <b>gradient</b>. We write {d('h₁')} for the gradient of h₁."
    )
    yield paragraph(
        "The network keeps its values, as the way back needs them. Choose <b>Logits</b> to turn "
        "round."
    )


def the_logits(example):
    back, truth = example.back, example.truth
    gradient = back["logits"].gradient
    yield heading(f"The logits get {number(gradient)}")
    yield paragraph(
        "The way back starts at L, whose own gradient is 1. Softmax and cross-entropy together "
        "have a very simple derivative: the probability p minus the target y, which is 1 for the "
        "true class and 0 for the others."
    )
    yield rule(f"{d('logit')} = p − y")
    rows = zip(LOGITS, numbers(back.probabilities), numbers(gradient), strict=True)
    yield working(
        equation(d(name), [f"{p} − {int(k == truth)}"], result)
        for k, (name, p, result) in enumerate(rows)
    )
    yield paragraph(
        f"A negative gradient means that raising the number lowers the loss. So {LOGITS[truth]} "
        "should rise, and the other two should fall."
    )
    yield paragraph(
        f"Why p − y? Written out, L = log(total) − {LOGITS[truth]}. Each logit moves log(total) "
        "by its share of softmax's total, which is p. Only the true one also has the −1."
    )


def the_last_weights(example):
    yield heading("The last weights get their gradients")
    yield paragraph(
        "Call the weights v and the biases c, so that logit₀ = v₀₁ × h₁ + v₀₂ × h₂ + c₀. Raise "
        "v₀₁, and logit₀ changes h₁ times as fast: that is the <b>local derivative</b>. We know "
        "how fast logit₀ changes L, so we multiply the two rates. This is the <b>chain rule</b>."
    )
    yield rule(f"{d('v₀₁')} = {d(LOGITS[0])} × {H[0]}")
    yield from weight_gradients(example.back, "logits", "h")


def the_hidden_units(example):
    step = example.back["logits"]
    yield heading(f"The hidden units get {number(step.input_gradient)}")
    yield paragraph(
        "A hidden unit reaches the loss by three paths, one through each logit. On each path the "
        "local derivative is the weight. Multiply along each path, then add up the paths."
    )
    yield rule(f"{d('h')} = sum of {d('logit')} × weight")
    yield working(
        equation(d(name), [*map(times, numbers(step.gradient), numbers(weights))], result)
        for name, weights, result in zip(
            H, step.derivative.T, numbers(step.input_gradient), strict=True
        )
    )
    yield paragraph("These are the weights of the forward pass, used in the other direction.")


def the_sums(example):
    step = example.back["h"]
    yield heading(f"The weighted sums get {number(step.input_gradient)}")
    if step.operation == "ReLU":
        slope = (
            "ReLU's slope is 1 where the unit is on, and 0 where it is off. So it is a gate: it "
            "lets the gradient through whole, or not at all."
        )
    else:
        slope = (
            "Sigmoid's slope is h × (1 − h), which is 0.25 at most. So the gradient shrinks at "
            "every sigmoid, and through many of them it <b>vanishes</b>."
        )
    yield paragraph(f"The local derivative of an activation is its slope. {slope}")
    yield rule(f"{d('z')} = {d('h')} × slope")
    products = map(times, numbers(step.gradient), numbers(step.derivative))
    yield working(
        equation(d(name), [product], result, ", as this unit is <b>off</b>" * off)
        for name, product, result, off in zip(
            Z, products, numbers(step.input_gradient), step.off.tolist(), strict=True
        )
    )
    if step.operation == "ReLU" and not step.off.any():
        yield paragraph("Move x₁ below x₂ to switch h₁ off, and see what gets through.")


def the_first_weights(example):
    yield heading("The first weights get theirs")
    yield paragraph(
        "Here z₁ = w₁₁ × x₁ + w₁₂ × x₂ + b₁. The rule is the same as in the last layer: the "
        "gradient that arrives, times the value that the weight carried forward."
    )
    yield rule(f"{d('w₁₂')} = {d(Z[0])} × {X[1]}")
    yield from weight_gradients(example.back, "z", "input")
    yield paragraph(
        "All 15 weights and biases now have a gradient, and each layer needed only its own values "
        "and what the layer after it passed back. That is <b>backpropagation</b>. The input gets "
        "a gradient too, but we leave the data as it is."
    )


def weight_gradients(back, layer, source):
    """The arithmetic for each weight of a linear layer, and the gradients of its biases."""
    step, inputs = back[layer], numbers(back[source].values)
    rows = zip(NAMES[f"{layer}.weight"], numbers(step.gradient), step.weight_gradient, strict=True)
    yield working(
        equation(d(name), [times(arrives, value)], number(result, among=step.weight_gradient))
        for names, arrives, results in rows
        for name, value, result in zip(names, inputs, results, strict=True)
    )
    yield paragraph(
        f"A bias is only added, so its local derivative is 1, and "
        f"{', '.join(NAMES[f'{layer}.bias'])} get just what arrives: {number(step.bias_gradient)}."
    )


STEPS = {  # The steps to light going forward and going backward, and what to say of them.
    "Loss": ("probabilities", None, the_loss),
    "Logits": ("probabilities", "loss", the_logits),
    "Last weights": ("h", "logits", the_last_weights),
    "Hidden units": ("logits", "logits", the_hidden_units),
    "Weighted sums": ("h", "h", the_sums),
    "First weights": ("input", "z", the_first_weights),
}
