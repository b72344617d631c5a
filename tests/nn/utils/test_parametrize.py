import copy

import pytest

import tinygrad_lite as tl
from tests.support import assert_same
from tinygrad_lite import nn
from tinygrad_lite.nn.utils import parametrize
from tinygrad_lite.testing import assert_close

REMOVE = "parametrize.remove_parametrizations(layer, 'weight')"
FORMS = [
    ("weight_norm(layer)", "remove_weight_norm(layer)"),
    ("weight_norm(layer, dim=None)", "remove_weight_norm(layer)"),
    ("spectral_norm(layer, n_power_iterations=2)", "remove_spectral_norm(layer)"),
    ("parametrizations.weight_norm(layer, dim=1)", REMOVE),
    ("parametrizations.spectral_norm(layer)", REMOVE),
    ("parametrizations.spectral_norm(parametrizations.weight_norm(layer))", REMOVE),
    ("parametrize.register_parametrization(layer, 'weight', nn.Tanh())", REMOVE[:-1] + ", False)"),
]


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(("add", "remove"), FORMS)
@pytest.mark.parametrize("kind", ["Linear(3, 4)", "ConvTranspose1d(3, 2, 2)"])
def test_training_and_removal_match_pytorch(torch, kind, add, remove):
    def outcome(library):
        library.manual_seed(0)
        layer, x = eval(kind, dict(vars(library.nn))).double(), library.rand(2, 3, 3).double()
        names = {**vars(library.nn.utils), "layer": layer, "nn": library.nn}
        eval(add, names)
        optimizer = library.optim.SGD(layer.parameters(), 0.1)
        for _ in range(2):
            (layer(x) * layer(x + 1)).mean().backward()
            optimizer.step()
        state = [(name, value.clone()) for name, value in layer.state_dict().items()]
        out, text = layer.eval()(x), repr(layer)
        eval(remove, names)
        return state, out, text, repr(layer), list(layer.state_dict().items()), layer(x)

    assert_same(outcome(tl), outcome(torch))


def test_assignment_caching_and_copies():
    layer = nn.utils.parametrizations.weight_norm(nn.Linear(2, 2))
    layer.weight = tl.eye(2) * 3
    with parametrize.cached():
        assert layer.weight is layer.weight
    assert layer.weight is not layer.weight
    twin = parametrize.remove_parametrizations(copy.deepcopy(layer), "weight")
    assert type(twin) is parametrize.type_before_parametrizations(layer) is nn.Linear
    assert layer.weight.tolist() == twin.weight.tolist() == [[3, 0], [0, 3]]


def test_a_change_of_shape_is_refused_and_leaves_the_layer_alone():
    layer = nn.Linear(2, 2)
    with pytest.raises(ValueError, match="shape"):
        parametrize.register_parametrization(layer, "weight", nn.Flatten(0))
    assert list(layer.state_dict()) == ["weight", "bias"]


def test_the_older_weight_norm_loads_into_the_newer():
    old = nn.utils.weight_norm(nn.Linear(2, 3))
    new = nn.utils.parametrizations.weight_norm(nn.Linear(2, 3))
    new.load_state_dict(old.state_dict())
    assert tl.equal(new.weight, old.weight)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("add", [add for add, _ in FORMS[1:5]])
def test_under_compile(add):
    def outcome(wrap):
        tl.manual_seed(0)
        layer = eval(add, {**vars(nn.utils), "layer": nn.Linear(3, 3)})
        optimizer = tl.optim.SGD(layer.parameters(), 0.1)

        def step(x):
            optimizer.zero_grad()
            layer(x).square().sum().backward()
            optimizer.step()

        step = wrap(step)
        for _ in range(5):
            step(tl.rand(2, 3))
        return layer.state_dict(), layer.weight

    assert_close(outcome(tl.compile), outcome(lambda step: step))


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_call_follows_the_cache():
    layer = parametrize.register_parametrization(nn.Linear(1, 1, False), "weight", nn.ReLU())
    original, compiled = layer.parametrizations.weight.original, tl.compile(layer)
    with tl.no_grad():
        for value in range(1, 5):
            original.fill_(value)
            assert compiled(tl.ones(1)) == value
            with parametrize.cached():
                for _ in range(3):
                    assert compiled(tl.ones(1)) == value
                    original.add_(10)


def test_skip_init_draws_nothing():
    state = tl.get_rng_state()
    layer = nn.utils.skip_init(nn.Linear, 2, 3)
    assert (layer.weight.shape, layer.weight.device.type) == ((3, 2), "cpu")
    assert tl.equal(tl.get_rng_state(), state)
