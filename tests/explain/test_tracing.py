import numpy as np
import pytest

import tinygrad_lite as tl
from tests.explain.scene import AWKWARD, Net, new_axes, render, state_of, stateful_model
from tinygrad_lite import nn
from tinygrad_lite.explain import forward_trace
from tinygrad_lite.nn import functional as F

X = tl.tensor([1.0, 2.0])
ROLES = ["input", "weighted sum", "activation", "logits", "probabilities"]


def layers():
    a, b = nn.Linear(2, 2, bias=False), nn.Linear(2, 3, bias=False)
    a.weight.data, b.weight.data = tl.tensor([[1.0, -1], [0, 1]]), tl.eye(3, 2)
    return a, b


def roles(trace):
    return [step.role for step in trace]


@pytest.mark.parametrize(
    "build",
    [
        lambda a, b: nn.Sequential(a, nn.ReLU(), b),
        lambda a, b: nn.Sequential(nn.Sequential(a, nn.ReLU(inplace=True)), b, nn.Softmax(-1)),
        lambda a, b: Net(lambda m, x: m.b(F.relu(m.a(x))), a=a, b=b),
        lambda a, b: Net(lambda m, x: m.b(F.leaky_relu(m.a(x), 0.0, inplace=True)), a=a, b=b),
        lambda a, b: Net(lambda m, x: (x @ m.a.T).relu_() @ m.b.T, a=a.weight, b=b.weight),
        lambda a, b: lambda x: b(a(x).relu()),
    ],
)
@pytest.mark.parametrize("x", [X, X[None]], ids=["single", "batch"])
def test_one_network_however_it_is_written(build, x):
    trace = forward_trace(build(*layers()), x)
    assert roles(trace) == ROLES
    values = [step.values.ravel().tolist() for step in trace]
    assert values[:4] == [[1, 2], [-1, 2], [0, 2], [0, 2, 0]]
    np.testing.assert_allclose(values[4], np.exp([0, 2, 0]) / (2 + np.exp(2)), rtol=1e-6)
    assert [step.sources for step in trace] == [(), (0,), (1,), (2,), (3,)]
    assert ([step.parameters for step in trace], trace.parameters) == ([0, 4, 0, 6, 0], 10)
    assert [step.dead for step in trace] == [None, None, 1, None, None]


def test_a_block_called_twice_with_a_skip():
    block = Net(lambda m, x: x + m.fc(x), fc=layers()[0])
    trace = forward_trace(nn.Sequential(block, block), X, logits=False)
    assert [step.name for step in trace] == ["input", "0.fc", "0", "0.fc #2", "0 #2"]
    assert (trace["0 #2"].sources, trace[-1].role, trace.parameters) == ((2, 3), "output", 4)
    assert trace[-1].values.tolist() == [-4, 8]
    assert trace.probabilities is None


def test_several_inputs_and_nested_outputs():
    model = Net(lambda m, x, *, h: (m.b(x + h), {"state": (h * 2, None)}, 3), b=layers()[1])
    trace = forward_trace(model, X, h=X + 1)
    assert trace["input[h]"].values.tolist() == [2, 3]
    assert trace["output[1][state][0]"].values.tolist() == [4, 6]
    assert trace.logits.tolist() == [3, 5, 0]


def test_a_write_through_a_view_is_seen():
    def forward(m, x):
        h = m.a(x)
        h[0].zero_()
        return h

    assert forward_trace(Net(forward, a=layers()[0]), X).logits.tolist() == [0, 2]


def test_how_the_output_is_read():
    one, x = nn.Linear(2, 1), X[None]
    assert roles(forward_trace(one, x)) == ["input", "output"]
    wanted = one(x).sigmoid().item()
    assert forward_trace(one, x, logits=True).probabilities == pytest.approx(wanted)
    assert roles(forward_trace(nn.Sequential(one, nn.Sigmoid()), x))[1:] == ROLES[-2:]
    trace = forward_trace(nn.Sequential(layers()[1], nn.LogSoftmax(1)), x)
    assert roles(trace)[1:] == ["logits", "log-probabilities", "probabilities"]
    assert trace.probabilities.sum() == pytest.approx(1)


def test_the_units_of_an_image_are_its_channels():
    images = tl.ones(2, 3, 4, 5)
    images[:, 1] = -1
    images[0, 2] = -1
    trace = forward_trace(nn.ReLU(), images)
    assert (trace[1].units, trace[1].dead) == (3, 1)
    assert trace[1].statistics == (0.5, 0.5, 0, 1, 0)
    assert "means over positions" in " ".join(render(trace.plot(new_axes(), example=1)))


def test_the_model_and_the_input_are_left_as_they_were():
    model, x = stateful_model().insert(0, nn.ReLU(inplace=True)), tl.randn(5, 3)
    model[1].register_forward_hook(lambda module, args, output: output * 2)
    before, given = state_of(model), x.clone()
    trace = forward_trace(model, x)
    with pytest.raises(RuntimeError):
        forward_trace(model, tl.ones(5, 7))
    assert state_of(model) == before
    assert tl.equal(x, given)
    assert (trace.logits == model(x).detach().numpy()).all()


def test_the_plot_lights_one_step_and_hides_later_values():
    a, b = layers()
    trace, ax = forward_trace(nn.Sequential(a, nn.ReLU(), b), X), new_axes()
    assert trace.plot(ax, step="1") is ax
    assert "0.787" not in render(ax)
    assert "0.787" in render(trace.plot(new_axes()))
    glow = ax.patches[0].get_bbox()
    assert [t.get_text() for t in ax.texts if glow.contains(*t.get_position())][:3] == [
        "0",
        "off",
        "2",
    ]


def test_a_wide_deep_network_gives_a_small_plot_and_table():
    model = nn.Sequential(nn.Linear(2, 3000), *[nn.ReLU() for _ in range(99)])
    trace = forward_trace(model, X.expand(4, 2))
    ax = trace.plot(trace.axes(kind="units"), step=50, kind="units")
    assert len(ax.patches) < 150
    assert "+2,992 more" in render(ax)
    assert len(repr(trace).splitlines()) < 65
    assert f"{trace[2].dead:,} of 3,000 dead" in repr(trace)


@pytest.mark.parametrize(
    "x", [tl.tensor(1.0), tl.zeros(0, 2), tl.tensor([tl.nan, tl.inf]), tl.tensor([[1, 2]])]
)
def test_odd_inputs_print_and_plot(x):
    trace = forward_trace(nn.ReLU(), x)
    assert str(tuple(x.shape)) in repr(trace)
    assert "activation" in render(trace.plot(new_axes()))


def test_names_stay_text():
    model = nn.Sequential()
    model.add_module(AWKWARD[:14], nn.ReLU())
    trace = forward_trace(model, X)
    assert AWKWARD[:14] in render(trace.plot(new_axes()))
    assert "<b>" not in trace._repr_html_()


def test_bad_arguments():
    with pytest.raises(TypeError, match="must include a Tensor"):
        forward_trace(nn.ReLU(), [1, 2])
    with pytest.raises(TypeError, match="Module or a function"):
        forward_trace(X, X)
    trace = forward_trace(nn.ReLU(), X)
    with pytest.raises(IndexError, match="trace of 2 steps"):
        trace.plot(step=2)
    with pytest.raises(IndexError, match="batch of 1"):
        trace.plot(example=1)
    with pytest.raises(KeyError, match="the names are"):
        trace["absent"]


def test_a_failing_hook_keeps_its_own_error():
    model = nn.ReLU()
    model.register_forward_pre_hook(lambda module, args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        forward_trace(model, X)


@pytest.mark.parametrize(
    ("name", "shape", "axis"),
    [
        ("Conv1d", (2, 3, 4), 1),
        ("Conv2d", (3, 4, 5), 0),
        ("BatchNorm1d", (2, 3), 1),
        ("LSTM", (2, 3, 4), 2),
    ],
)
def test_an_activation_has_the_units_of_the_layer_before(name, shape, axis):
    layer = type(name, (nn.Dropout,), {})(0)  # a built-in layer that changes nothing
    assert forward_trace(nn.Sequential(layer, nn.ReLU()), tl.ones(shape))[2].unit_axis == axis
