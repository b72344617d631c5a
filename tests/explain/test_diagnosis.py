import pytest

import tinygrad_lite as tl
from tests.explain.scene import Net, classifier
from tinygrad_lite import nn
from tinygrad_lite.explain import backward_trace
from tinygrad_lite.nn import functional as F


def stack(activation, depth, std=None, bias=None):
    layers = [nn.Linear(32, 32) for _ in range(depth)]
    for layer in layers if std is not None else ():
        nn.init.normal_(layer.weight, std=std)
    if bias is not None:
        nn.init.constant_(layers[1].bias, bias)
    return nn.Sequential(*[m for layer in layers for m in (layer, activation())], nn.Linear(32, 4))


def residual():
    def block():
        return Net(lambda m, x: x + m.branch(x)[:, :1], branch=stack(nn.ReLU, 2))

    model = nn.Sequential(*[block() for _ in range(8)], nn.Linear(32, 4))
    nn.init.zeros_(model[0].branch[-1].weight)
    return model


def convolutional():
    return nn.Sequential(
        nn.Unflatten(1, (2, 4, 4)), nn.Conv2d(2, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(),
        nn.Conv2d(8, 4, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten(),
    )  # fmt: skip


CASES = {
    "relu": (lambda: stack(nn.ReLU, 6), []),
    "sigmoid": (lambda: stack(nn.Sigmoid, 2), []),
    "deep and well scaled": (lambda: stack(nn.ReLU, 12, std=0.25), []),
    "residual": (residual, []),
    "convolutional": (convolutional, []),
    "transformer": (lambda: nn.TransformerEncoderLayer(32, 2, 16), []),
    "lstm": (lambda: nn.LSTM(32, 4), []),
    "deep sigmoid": (lambda: stack(nn.Sigmoid, 8), ["vanishing"]),
    "small weights": (lambda: stack(nn.Tanh, 5, std=0.01), ["vanishing"]),
    "large weights": (lambda: stack(nn.ReLU, 8, std=1), ["exploding"]),
    "zero weights": (lambda: stack(nn.Tanh, 2, std=0), ["blocked"]),
    "dead": (lambda: stack(nn.ReLU, 2, bias=-100), ["dead"]),
    "saturated": (lambda: stack(nn.Tanh, 2, bias=3), ["saturated"]),
    "nan": (lambda: stack(nn.Tanh, 2, bias=tl.nan), ["not finite"]),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("scale", [1e-6, 1e4])
def test_problems_are_named_and_healthy_networks_have_none(name, scale):
    build, kinds = CASES[name]
    tl.manual_seed(0)

    def loss(output, target):
        return scale * F.cross_entropy(output[0] if type(output) is tuple else output, target)

    trace = backward_trace(build(), tl.randn(16, 32), tl.randint(4, (16,)), loss)
    assert [problem.kind for problem in trace.problems] == kinds
    assert all(problem.text in repr(trace) for problem in trace.problems)
    if name == "deep sigmoid":
        assert "of Sigmoid, with a mean gain of 0.2" in trace.problems[0].text
    if name in ("dead", "nan"):
        assert trace.problems[0].step == {"dead": "3", "nan": "2"}[name]


def test_one_example_has_units_that_are_off_and_never_dead():
    trace = backward_trace(classifier(), tl.zeros(1, 2), tl.tensor([0]), F.cross_entropy)
    assert trace.problems[0].text == "No gradient gets past h (ReLU): all its units are off."
    assert "dead" not in repr(trace)


@pytest.mark.parametrize(
    ("loss", "target", "kinds"),
    [
        (F.mse_loss, 0.0, ["saturated"]),
        (F.mse_loss, 1.0, []),
        (F.binary_cross_entropy, 0.0, []),
        (F.binary_cross_entropy, 1.0, []),
    ],
)
def test_a_confident_output_is_a_problem_only_if_it_is_stuck(loss, target, kinds):
    model = nn.Sequential(nn.Linear(1, 1), nn.Sigmoid())
    nn.init.constant_(model[0].bias, 12)
    trace = backward_trace(model, tl.zeros(1), tl.tensor([target]), loss)
    assert [problem.kind for problem in trace.problems] == kinds


def test_a_gradient_that_is_not_finite_is_traced_to_its_step():
    model = Net(lambda m, x: m.b(m.a(x).sqrt()), a=nn.Linear(1, 1, bias=False), b=nn.Linear(1, 1))
    (problem,) = backward_trace(model, tl.zeros(1), tl.ones(1), F.mse_loss).problems
    assert problem[:2] == ("not finite", "sqrt")


def test_a_perfect_answer_is_no_problem():
    trace = backward_trace(classifier(), tl.tensor([90.0, -90]), tl.tensor(0), F.cross_entropy)
    assert (trace.loss, trace.problems) == (0, ())
    assert "nothing to learn" in trace.notes[0]
