import copy
import pickle

import pytest

import tinygrad_lite as tl
from tests.support import assert_same
from tinygrad_lite import nn


def network(library):
    """Nested modules, a tied layer, a bare parameter and both kinds of buffer."""
    library.manual_seed(0)
    nn = library.nn
    model = nn.Module()
    model.scale = nn.Parameter(library.ones(2))
    model.body = nn.Sequential(nn.Linear(3, 4), nn.ReLU(inplace=True), nn.Linear(4, 2, bias=False))
    model.tied = model.body[0]
    model.head = nn.Sequential(nn.Tanh(), nn.Sigmoid(), nn.Softmax(1), nn.LogSoftmax(-1))
    model.loss = nn.CrossEntropyLoss(library.ones(2))
    model.register_buffer("seen", library.tensor(3))
    model.register_buffer("scratch", library.zeros(2), persistent=False)
    return model


def applied_order(model):
    visited = []
    model.apply(lambda module: visited.append(type(module).__name__))
    return visited


VIEWS = {
    "repr": repr,
    "parameters": lambda m: list(m.named_parameters()),
    "duplicates": lambda m: list(m.named_parameters("net", remove_duplicate=False)),
    "own parameters": lambda m: list(m.parameters(recurse=False)),
    "buffers": lambda m: list(m.named_buffers()),
    "children": lambda m: [name for name, _ in m.named_children()],
    "modules": lambda m: [name for name, _ in m.named_modules()],
    "submodule": lambda m: repr(m.get_submodule("body.2")),
    "state": lambda m: list(m.state_dict(prefix="net.").items()),
    "state is detached": lambda m: [x.requires_grad for x in m.state_dict().values()],
    "double": lambda m: list(m.double().state_dict().values()),
    "eval": lambda m: [module.training for module in m.eval().modules()],
    "frozen": lambda m: [p.requires_grad for p in m.requires_grad_(False).parameters()],
    "apply": applied_order,
    "loaded": lambda m: repr(m.load_state_dict(m.state_dict())),
    "partly loaded": lambda m: repr(m.load_state_dict({"extra": m.scale}, strict=False)),
}
MISTAKES = {
    "tensor for parameter": (lambda m: setattr(m, "scale", m.scale * 2), TypeError),
    "number for module": (lambda m: setattr(m, "body", 3), TypeError),
    "number for buffer": (lambda m: setattr(m, "seen", 3), TypeError),
    "dotted name": (lambda m: m.register_buffer("a.b", None), KeyError),
    "taken name": (lambda m: m.register_buffer("scale", None), KeyError),
    "no such attribute": (lambda m: m.absent, AttributeError),
    "no forward": (lambda m: m(1), NotImplementedError),
    "training mode": (lambda m: m.train("yes"), ValueError),
    "missing keys": (lambda m: m.load_state_dict({}), RuntimeError),
    "integer dtype": (lambda m: m.to(m.seen.dtype), TypeError),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_matches_pytorch(torch, view):
    assert_same(view(network(tl)), view(network(torch)))


@pytest.mark.parametrize(("mistake", "error"), MISTAKES.values(), ids=MISTAKES)
def test_refuses_what_pytorch_refuses(torch, mistake, error):
    for library in (torch, tl):
        with pytest.raises(error):
            mistake(network(library))


def test_loading_copies_into_the_same_parameters():
    source, model = nn.Linear(3, 2), nn.Linear(3, 2)
    weight = model.weight
    model.load_state_dict(source.state_dict())
    assert model.weight is weight
    assert weight.tolist() == source.weight.tolist()
    nn.init.zeros_(source.weight)
    assert weight.abs().sum() > 0


def test_a_failed_load_changes_nothing():
    model = nn.Linear(3, 2)
    before = model.weight.tolist()
    with pytest.raises(RuntimeError, match="size mismatch for bias"):
        model.load_state_dict({"weight": tl.zeros(2, 3), "bias": tl.zeros(5)})
    assert model.weight.tolist() == before


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_are_independent_and_keep_their_ties(duplicate):
    model = network(tl)
    twin = duplicate(model)
    assert_same(list(twin.state_dict().items()), list(model.state_dict().items()))
    assert twin.tied.weight is twin.body[0].weight
    assert all(type(p) is nn.Parameter and p.requires_grad for p in twin.parameters())
    nn.init.zeros_(twin.scale)
    assert model.scale.tolist() == [1, 1]


def test_deleted_members_are_forgotten():
    model = nn.Linear(3, 2)
    del model.weight
    model.bias = None
    assert not model.state_dict()


def test_zero_grad():
    model = nn.Linear(3, 2)
    model(tl.ones(3)).sum().backward()
    model.zero_grad(set_to_none=False)
    assert model.bias.grad.tolist() == [0, 0]
    model.zero_grad()
    assert model.bias.grad is None


def test_conversion_takes_the_gradients_along():
    model = nn.Linear(3, 2)
    model(tl.ones(3)).sum().backward()
    assert model.double().weight.grad.dtype == tl.float64


def test_assigning_before_init_is_explained():
    class Hasty(nn.Module):
        def __init__(self):
            self.layer = nn.ReLU()

    with pytest.raises(AttributeError, match=r"before Module.__init__"):
        Hasty()


def test_extra_state_is_saved_and_loaded():
    class Counting(nn.Module):
        count = 0

        def get_extra_state(self):
            return {"count": self.count}

        def set_extra_state(self, state):
            self.count = state["count"]

    first, second = nn.Sequential(Counting()), nn.Sequential(Counting())
    first[0].count = 3
    assert first.state_dict() == {"0._extra_state": {"count": 3}}
    second.load_state_dict(first.state_dict())
    assert second[0].count == 3
