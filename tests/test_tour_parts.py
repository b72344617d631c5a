"""What the tour says and draws, at settings that are too many to try in a browser."""

import ast
import itertools
import math
import re

import pytest

import tinygrad_lite as tl
from examples.tour_parts import backward, descent, forward, learning, page, scoring
from tinygrad_lite import explain, nn

INPUTS = [(2, 1.5), (1, 2), (1.6, 1.2), (-2, -2), (1, 1), (3, -3), (2.3, -0.3)]
each_activation = pytest.mark.parametrize("activation", forward.ACTIVATIONS.values())


@pytest.fixture
def drawings(monkeypatch):
    """The function that draws each picture, which is left undrawn until a test calls it."""
    found = []
    monkeypatch.setattr(page, "picture", lambda _, draw, *__, **___: found.append(draw) or "")
    return found


def words(panel):
    return re.sub("<.*?>", "", getattr(panel, "text", panel))


def equations(panel):
    """The working and the result of each line of arithmetic."""
    lines = re.findall(r"<p>(<span>.*?)</b>", panel.text)
    return [words(line).split(" = ")[1:] for line in lines]


def assert_adds_up(working, result):
    """Do a line's arithmetic again. It may be off by what rounding to three digits allows."""
    source = working.replace("×", "*").replace("−", "-")
    functions = {"exp": math.exp, "log": math.log, "ReLU": lambda z: max(z, 0)}
    found = eval(source, functions | {"Sigmoid": lambda z: 1 / (1 + math.exp(-z))})
    given = [n.value for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Constant)]
    assert found == pytest.approx(float(result), rel=0.02, abs=0.01 * max(given)), working


def texts(draw):
    return {text.get_text() for text in draw(320).texts}


@each_activation
@pytest.mark.parametrize("x", INPUTS, ids=str)
def test_the_arithmetic_holds_and_its_results_are_in_the_picture(drawings, activation, x):
    example = backward.Example(x, 0, activation)
    panels = [(forward.show(step, x, activation), drawings[-1]) for step in list(forward.STEPS)[1:]]
    panels += [(backward.show(step, example), drawings[-1]) for step in list(backward.STEPS)[1:]]
    for panel, draw in panels:
        drawn = set(re.findall(r"[^][, ]+", " ".join(texts(draw))))
        assert len(equations(panel)) >= 2
        for working, result in equations(panel):
            assert_adds_up(working, result)
            assert result in drawn or working.count("exp") == 3  # softmax's total is not drawn
        assert not {"dead", "pre-activation"} & {*drawn, *words(panel).split()}


def test_a_unit_is_off_exactly_when_its_weighted_sum_prints_as_0_or_less():
    model = forward.classifier(nn.ReLU)
    on_a_corner = [(k, k) for k in range(-30, 31)] + [(k, 20 - k) for k in range(-10, 31)]
    for tenths in on_a_corner:
        trace = explain.forward_trace(model, tl.tensor(tenths, dtype=tl.float64) / 10)
        assert trace["h"].off.tolist() == [float(z) <= 0 for z in page.numbers(trace["z"].values)]


@pytest.mark.parametrize("p", [0.001, 0.35, 0.45, 0.65, 0.999])
def test_the_loss_curves_and_their_readings_agree(drawings, p):
    panel = words(scoring.two_classes(p))
    legend = dict(t.get_text().split(" = ") for t in drawings[0](320).get_legend().get_texts())
    for name in "MSE", "cross-entropy":
        assert f"{name}{legend[name]}pull" in panel


@pytest.mark.parametrize(
    ("logits", "verdict"),
    [
        ((6, 4, -6), "Confident and wrong"),
        ((6, 6, -6), "Confident and wrong"),
        ((1, 0, 0), "Wrong"),
        ((1, 0, 1), "Undecided"),
        ((0, 0, 1), "Right"),
    ],
)
def test_the_verdict_follows_the_true_class(drawings, logits, verdict):
    assert f"<strong>{verdict}</strong>" in scoring.three_classes(logits, 2).text


@pytest.mark.parametrize("start", [(-3, 2), (-4, -4), (4, -4), (2, -1)], ids=str)
def test_every_walk_says_where_it_is_and_why_it_ends(start):
    for rate in 0.1, 0.54, 0.56, 0.6:
        path = list(descent.descend(*start, rate))
        for length in range(1, len(path) + 1):
            outside = max(map(abs, path[length - 1].point)) > 4
            assert ("left the map" in descent.verdict(path[:length])) == outside
        # The bowl's greatest curvature is (5 + √5) / 2, and descent settles below 2 over that.
        settles = rate < 4 / (5 + math.sqrt(5)) or start == (2, -1)
        assert ("At the minimum" if settles else "was stopped") in descent.verdict(path)


@pytest.mark.parametrize("width", page.WIDTHS.values())
def test_legends_cover_no_data(drawings, width):
    scoring.two_classes(0.001)
    descent.show(list(descent.descend(-3, 2, 0.6)))
    learning.check(backward.Example((2, 1.5), 0, nn.ReLU), "w₁₁", 1)
    assert len(drawings) == 4
    for draw in drawings:
        ax = draw(width)
        ax.figure.draw_without_rendering()
        box = (ax.get_legend() or ax.figure.legends[0]).get_window_extent()
        assert not any(box.overlaps(each.bbox) for each in ax.figure.axes)
        assert not box.overlaps(ax.xaxis.label.get_window_extent())
        assert all(ax.figure.bbox.padded(1).contains(*corner) for corner in box.corners())


@each_activation
def test_a_small_nudge_confirms_every_gradient(drawings, activation):
    example = backward.Example((2, 1.5), 2, activation)
    assert len(learning.WEIGHTS) == example.back.parameters
    for name in learning.WEIGHTS:
        panel = learning.check(example, name, 0.001)
        assert "They agree" in panel.text
        ((working, slope),) = equations(panel)
        assert eval(working.replace("−", "-")) == pytest.approx(float(slope), rel=0.01)


@pytest.mark.parametrize(
    ("x", "nudge", "verdict"),
    [
        ((2, 1.5), 1, "They differ"),
        ((1, 2), 0.1, "Both are 0"),
        ((1, 1), 0.001, "crosses a corner"),
        ((1.4, 1.5), 0.1, "crosses a corner"),
    ],
)
def test_a_nudge_says_why_it_disagrees(drawings, x, nudge, verdict):
    assert verdict in learning.check(backward.Example(x, 0, nn.ReLU), "w₁₁", nudge).text


@pytest.mark.parametrize(
    ("x", "truth", "rate", "verdict"),
    [
        ((2, 1.5), 0, 0.02, "The loss fell"),
        ((-0.6, 2.7), 0, 0.3, "The loss rose"),
        ((2, 1.5), 2, 0.5, "Both hidden units are off"),  # which the tour invites
    ],
)
def test_a_step_reports_what_it_did(drawings, x, truth, rate, verdict):
    example = backward.Example(x, truth, nn.ReLU)
    for name, steps in itertools.product(learning.WEIGHTS, (1, 3)):
        panel = learning.learn(example, name, rate, steps)
        assert_adds_up(*equations(panel)[0])
    assert verdict in learning.learn(example, "w₁₁", rate, 1).text
    assert example.loss(example.model).item() == pytest.approx(example.back.loss)
