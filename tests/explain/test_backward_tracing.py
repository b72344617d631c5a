import numpy as np
import pytest

import tinygrad_lite as tl
from tests.explain.scene import AWKWARD, Net, classifier, state_of, stateful_model
from tinygrad_lite import nn
from tinygrad_lite.explain import backward_trace
from tinygrad_lite.nn import functional as F
from tinygrad_lite.utils.checkpoint import checkpoint

X = tl.tensor([1.0, 2.0])


def close(ours, true):
    np.testing.assert_allclose(ours, true, rtol=1e-5, atol=1e-6)


def squares(output, target):
    return output.square().sum()


@pytest.mark.parametrize("loss", [F.cross_entropy, nn.CrossEntropyLoss()])
@pytest.mark.parametrize("prepare", [lambda model: model, tl.compile])
def test_the_chain_rule_by_hand(loss, prepare):
    model = classifier()
    with tl.no_grad():
        trace = backward_trace(prepare(model), X, tl.tensor(0), loss)
    p = np.exp([0, 2, 0]) / (2 + np.exp(2))
    assert [step.name for step in trace] == ["loss", "logits", "h", "z", "input"]
    assert [step.sources for step in trace] == [(1,), (2,), (3,), (4,), ()]
    close(trace.probabilities, p)
    close(trace.loss, -np.log(p[0]))
    _, logits, h, z, x = trace
    close(logits.gradient, p - [1, 0, 0])
    close(trace[0].derivative, logits.gradient)
    close(logits.derivative, model.logits.weight.detach())
    close(logits.input_gradient, logits.gradient @ logits.derivative)
    close(logits.weight_gradient, np.outer(logits.gradient, [0, 1]))
    close(logits.bias_gradient, logits.gradient)
    close(h.derivative, [0, 1])
    close(z.gradient, h.gradient * [0, 1])
    close(x.gradient, z.gradient @ z.derivative)
    assert "[-0.893, 0.787, 0.107]" in repr(trace)
    assert "1 of 2 off" in repr(h)
    assert "dead" not in repr(trace)


def twice(m, x):
    h = x + m.skip(m.a(x).tanh())
    return m.a(F.relu(h, inplace=True)) + m.skip(x)


def gated(m, x):
    left, right = m.a(x).chunk(2, -1)
    return (left * 2).sigmoid() * right


MODELS = {
    "shared": lambda: Net(twice, a=nn.Linear(4, 4), skip=nn.Identity()),
    "split": lambda: Net(gated, a=nn.Linear(4, 4)),
    "checkpointed": lambda: Net(
        lambda m, x: x + checkpoint(m.a, x), a=nn.Sequential(nn.Linear(4, 4), nn.Tanh())
    ),
    "training": lambda: nn.Sequential(
        nn.ReLU(inplace=True), nn.Conv1d(3, 3, 1), nn.BatchNorm1d(3), nn.Flatten(),
        nn.ReLU(inplace=True), nn.Dropout(0.3), nn.Linear(12, 2),
    ),
    "lstm": lambda: Net(lambda m, x: m.a(x)[1][0], a=nn.LSTM(4, 3)),
    "transformer": lambda: nn.TransformerEncoderLayer(4, 2, 8),
}  # fmt: skip


@pytest.mark.parametrize("name", MODELS)
def test_gradients_are_autograds_and_shares_add_up(name):
    tl.manual_seed(0)
    model, x, weights = MODELS[name](), tl.randn(2, 3, 4, requires_grad=True), tl.randn(24)

    def loss(output, target):
        return (output.flatten() * target[: output.numel()]).sum()

    trace = backward_trace(model, x, weights, loss)
    loss(model(x.clone()), weights).backward()
    close(trace["input"].gradient, x.grad)
    for key, parameter in model.named_parameters():
        close(trace.gradients[key], parameter.grad)
        close(sum(step.parameter_gradients.get(key, 0) for step in trace), parameter.grad)
    for step in trace.steps[1:]:
        if step.gradient is not None:
            close(sum(later.passed.get(step.name, 0) for later in trace), step.gradient)
        if step.elementwise and step.passed:
            close(step.gradient * step.derivative, step.input_gradient)


@pytest.mark.parametrize("layer", [nn.Softmax(0), nn.LayerNorm(3).double()])
def test_a_small_layer_has_the_jacobian_of_finite_differences(layer):
    x = tl.tensor([0.3, -1, 2], dtype=tl.float64)
    slopes = [(layer(x + h) - layer(x - h)).detach() / 2e-6 for h in 1e-6 * tl.eye(3).double()]
    close(backward_trace(layer, x, None, squares)[1].derivative, tl.stack(slopes, 1))


def test_frozen_and_unused_weights():
    model = Net(
        lambda m, x: (m.a(m.table(x)), m.b(m.table(x))),
        table=nn.Embedding(3, 2).requires_grad_(False), a=nn.Linear(2, 2), b=nn.Linear(2, 2),
    )  # fmt: skip
    trace = backward_trace(model, tl.tensor([0, 2]), tl.zeros(2, 2), nn.MSELoss())
    assert (list(trace.gradients), trace.unreached) == (
        ["a.weight", "a.bias"],
        ("b.weight", "b.bias"),
    )
    assert trace["table"].frozen == ("table.weight",)
    close(trace["table"].gradient, trace["a"].gradient @ trace["a"].weight)
    assert "No gradient reaches b.weight" in repr(trace)


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (lambda a, b: a * b, (X, X + 1)),
        (lambda b, a: {"state": a, "logits": a * b}, {"a": X, "b": X + 1}),
        (lambda batch: batch["a"] * batch["b"], {"a": X, "b": X + 1}),
        (lambda pair: pair[0] * pair[1], (X, X + 1)),
    ],
)
def test_nested_inputs_and_outputs_and_a_loss_of_several_numbers(model, x):
    trace = backward_trace(model, x, tl.zeros(2), nn.L1Loss(reduction="none"))
    assert (trace.loss, trace[0].operation, trace.probabilities) == (8, "sum of L1Loss", None)
    assert [step.gradient.tolist() for step in trace.steps[-2:]] == [[1, 2], [2, 3]]


def test_everything_is_left_as_it_was_also_on_an_error():
    model, x = stateful_model().insert(0, nn.ReLU(inplace=True)), tl.randn(5, 3).requires_grad_()
    model(x.clone()).sum().backward()
    model[1].bias.grad = None
    before, given, grad = state_of(model), x.clone(), x.grad.clone()
    backward_trace(model, x, None, squares)
    with pytest.raises(ZeroDivisionError):
        backward_trace(model, x, None, lambda output, _: output.sum().backward() or 1 / 0)
    assert state_of(model) == before
    assert tl.equal(x, given)
    assert tl.equal(x.grad, grad)


def test_a_users_backward_hook_runs_once():
    model, seen = classifier(), []
    model.h.register_full_backward_hook(lambda module, passed, arrived: seen.append(arrived[0]))
    trace = backward_trace(model, X, tl.tensor(0), F.cross_entropy)
    close(tl.cat(seen), trace["h"].gradient)
    close(trace["h"].derivative, [0, 1])


def test_a_large_layer_shows_sizes_and_names_stay_text():
    model = nn.Sequential()
    model.add_module(AWKWARD, nn.Linear(2, 100, bias=False))
    trace = backward_trace(model, X, None, lambda output, _: output.sum())
    assert "norm 10, RMS 1" in repr(trace)
    assert "<b>" not in trace._repr_html_()


def test_bad_losses():
    for loss, error, message in [
        (nn.MSELoss, TypeError, "Module or a function"),
        (lambda output, _: 1.0, TypeError, "got float"),
        (lambda output, _: output.detach().sum(), RuntimeError, "has no gradient"),
    ]:
        with pytest.raises(error, match=message):
            backward_trace(classifier(), X, None, loss)


def test_what_arrives_at_each_layer_is_what_pytorch_retains(real_torch):
    def build(nn):
        return nn.Sequential(
            nn.Conv1d(2, 3, 2), nn.BatchNorm1d(3), nn.GELU(), nn.Flatten(), nn.Linear(9, 4)
        ).double()

    ours, theirs = build(nn), build(real_torch.nn)
    theirs.load_state_dict({k: real_torch.tensor(v.numpy()) for k, v in ours.state_dict().items()})
    x = tl.randn(3, 2, 4, dtype=tl.float64)
    trace = backward_trace(ours, x, tl.tensor([0, 3, 1]), F.cross_entropy)
    values = [real_torch.tensor(x.numpy(), requires_grad=True)]
    for layer in theirs:
        values.append(layer(values[-1]))
        values[-1].retain_grad()
    real_torch.nn.functional.cross_entropy(values[-1], real_torch.tensor([0, 3, 1])).backward()
    for step, value in zip(trace.steps[1:], reversed(values), strict=True):
        close(step.gradient, value.grad.numpy())
    for name, parameter in theirs.named_parameters():
        close(trace.gradients[name], parameter.grad.numpy())
