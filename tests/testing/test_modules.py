import random

import numpy as np
import pytest
from hypothesis import given, settings

import tinygrad_lite as tl
from tests.testing.faults import AddRow, Layer, naive_softmax, report, steeper
from tinygrad_lite import nn
from tinygrad_lite.testing import assert_close, check_module, networks


class Normalise(nn.Module):
    """Mixes the rows of a batch, and changes its state at every call."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", tl.zeros(3))
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        self.last = (x - x.mean(0)) / (x.var(0, correction=0) + 1e-5).sqrt()
        self.mean.lerp_(x.detach().mean(0), 0.1)
        return self.last * self.calls + self.mean.detach() * 0


class Lookup(nn.Module):
    """Takes integers, and by design gives its padding row no gradient."""

    num_embeddings, padding_idx = 6, 0

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(tl.linspace(-1, 1, 18).view(6, 3))

    def forward(self, tokens):
        return tl.cat([self.weight[:1].detach(), self.weight[1:]])[tokens]


class Recurrent(nn.Module):
    """Has time first, and a nest of outputs."""

    batch_first = False

    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(3, 3)

    def forward(self, x):
        states = [tl.zeros_like(x[0])]
        for step in x:
            states.append((step + self.cell(states[-1])).tanh())
        return tl.stack(states[1:]), (states[-1][None], None)


class Attention(nn.Module):
    def forward(self, query, key, value):
        weights = (query @ key.mT).softmax(-1)
        return weights @ value, weights


@pytest.fixture(autouse=True)
def _seed():
    tl.manual_seed(0)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        ("nn.Linear(4, 3)", (2, 4)),
        ("nn.Linear(4, 3, bias=False).double().requires_grad_(False)", (4,)),
        *((f"nn.{name}()", (3, 4)) for name in ["ReLU", "LeakyReLU", "Tanh", "Sigmoid"]),
        *((f"nn.{name}()", (3, 4)) for name in ["LogSigmoid", "Softplus", "Dropout"]),
        ("nn.ReLU(inplace=True)", ()),
        ("nn.Softmax(0)", (3, 4)),
        ("nn.LogSoftmax(1)", (3, 4)),
        ("nn.Flatten(0)", (3, 2, 2)),
        ("nn.Dropout2d(0.1)", (2, 3, 2, 2)),
        ("nn.CosineSimilarity()", (3, 4)),
        ("nn.PairwiseDistance()", [(3, 4), (1, 4)]),
        ("nn.Sequential(nn.Linear(2, 3), Normalise(), nn.ReLU(True), nn.Dropout())", (2, 2)),
        ("Normalise()", (2, 3)),
        ("Layer(lambda x: x.relu().unflatten(-1, (2, 2)).max(-1).values)", (2, 3, 4)),
        ("Layer(lambda x: x + tl.randn_like(x) + np.random.rand() + random.random())", (8, 3)),
        ("Layer(lambda x: x / x.norm(dim=1, keepdim=True))", (3, 2)),
        ("Layer(tl.exp)", (2, 2)),
        ("Lookup()", (2, 4)),
        ("Recurrent()", (4, 2, 3)),
        ("nn.Sequential(Lookup(), Recurrent())", (4, 2)),
        ("nn.Sequential(Layer(lambda x: x.transpose(0, 1)), Recurrent())", (2, 4, 3)),
        ("Attention()", (2, 3, 4)),
    ],
)
@pytest.mark.slow
def test_sound_layers_pass(make, shape):
    check_module(eval(make, globals() | {"np": np}), shape)


@settings(max_examples=4)
@given(networks(in_features=3))
def test_random_networks_pass(network):
    check_module(network, (2, 3))


def test_a_naive_softmax_is_caught():
    problem, found = report(check_module, Layer(naive_softmax), (4, 3))
    assert "not finite" in problem
    assert found["input"].numel() == 1
    assert naive_softmax(found["input"]).isnan().any()


def test_a_gradient_one_percent_off_is_caught_in_any_parameter():
    faulty = Layer(lambda x, weight: x * steeper(weight), tl.ones(8))
    network = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), faulty, nn.Dropout(), nn.Linear(8, 2))
    problem, found = report(check_module, network, (5, 4))
    assert "the gradient of parameter 2.weight is wrong" in problem
    assert found["input"].shape == (1, 4)


def test_a_mutated_input_is_caught_beside_a_layer_that_may_work_in_place():
    network = nn.Sequential(Layer(lambda x: x.mul_(2)), nn.ReLU(inplace=True))
    problem, found = report(check_module, network, (4, 3))
    assert "input was modified" in problem
    assert found["input"].tolist() == [[1]]


def test_a_missing_unbroadcast_is_caught_even_for_a_batch_of_one():
    problem, found = report(check_module, Layer(AddRow.apply, tl.zeros(3)), (1, 3))
    assert "the gradient of parameter weight is wrong" in problem
    assert len(found["input"]) == 2


def test_a_variance_that_cancels_is_caught():
    layer = Layer(lambda x: x.square().mean(1) - x.mean(1).square())
    assert "imprecise" in report(check_module, layer, (3, 5))[0]


def test_the_batch_dimension_can_be_stated():
    layer = Layer(lambda x: x.cumsum(0))
    assert "batch order" in report(check_module, layer, (4, 3))[0]
    check_module(layer, (4, 3), batch_dim=-1)
    check_module(layer, (4, 3), batch_dim=None)


def test_integers_can_be_stated():
    layer = Layer(lambda tokens, table: steeper(table)[tokens], tl.ones(5, 2))
    _, found = report(check_module, layer, (3,), input=range(5))
    assert_close(found["input"], tl.tensor([0]))


@pytest.mark.slow
def test_a_large_input_is_reported_briefly():
    layer = Layer(lambda x: x.view(-1, 400).exp().sum(1).log())
    with pytest.raises(AssertionError) as raised:
        check_module(layer, (1, 20, 20))
    assert len(str(raised.value)) < 600
    assert not layer(report(check_module, layer, (1, 20, 20))[1]["input"]).isfinite().all()


@pytest.mark.parametrize("last", [nn.ReLU(), Layer(steeper)], ids=["sound", "faulty"])
def test_nothing_is_disturbed_and_the_verdict_repeats(last):
    network = nn.Sequential(nn.Linear(2, 3).eval(), Normalise(), nn.Dropout(), last)
    network(tl.randn(4, 2)).sum().backward()

    def state():
        tensors = [*network.state_dict().values(), *(p.grad for p in network.parameters())]
        tensors += [tl.get_rng_state(), tl.tensor([m.training for m in network.modules()])]
        others = random.getstate()[1], np.random.get_state()[1:3]  # noqa: NPY002
        return [x.clone() for x in tensors], others, network[1].calls, tl.is_grad_enabled()

    verdicts = set()
    for recording in (True, False):
        with tl.set_grad_enabled(recording):
            before = state()
            try:
                verdicts.add(check_module(network, (4, 2)))
            except AssertionError as error:
                verdicts.add(str(error))
            assert_close(state(), before, rtol=0, atol=0)
        tl.rand(1)
    assert len(verdicts) == 1
    assert (verdicts == {None}) == isinstance(last, nn.ReLU)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((tl.relu, (2,)), {}, TypeError, "nn.Module"),
        ((nn.ReLU(), 3), {}, TypeError, "input_shape"),
        ((nn.ReLU(), (0, 2)), {}, ValueError, "empty"),
        ((nn.Linear(4, 3), (2, 5)), {}, ValueError, "every call failed"),
        ((nn.Linear(4, 3), (2, 4)), {"batch_dim": 1}, ValueError, "free to vary"),
        ((nn.ReLU(), (2,)), {"batch_dim": 1}, IndexError, "out of range"),
        ((nn.ReLU(), (2,)), {"input": "tokens"}, ValueError, "got 'tokens'"),
    ],
)
def test_bad_arguments(arguments, options, error, message):
    with pytest.raises(error, match=message):
        check_module(*arguments, **options)


def test_a_result_in_half_precision_is_refused():
    with pytest.raises(ValueError, match="must be float32 or float64"):
        check_module(Layer(lambda x: x.half()), (4, 3))
