from collections import OrderedDict

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import assert_same, check_parity

LAYERS = {
    "Linear": lambda nn: nn.Linear(4, 3),
    "Linear without bias": lambda nn: nn.Linear(4, 3, bias=False),
    "Linear of the wrong width": lambda nn: nn.Linear(5, 3),
    "Linear of the wrong dtype": lambda nn: nn.Linear(4, 3).double(),
    "ReLU": lambda nn: nn.ReLU(),
    "ReLU in place": lambda nn: nn.Sequential(nn.Linear(4, 3), nn.ReLU(inplace=True)),
    "LeakyReLU": lambda nn: nn.LeakyReLU(),
    "LeakyReLU in place": lambda nn: nn.Sequential(nn.Linear(4, 3), nn.LeakyReLU(0.2, True)),
    "Flatten": lambda nn: nn.Flatten(),
    "Sigmoid": lambda nn: nn.Sigmoid(),
    "Tanh": lambda nn: nn.Tanh(),
    "Softmax": lambda nn: nn.Softmax(0),
    "Softmax without dim": lambda nn: nn.Softmax(),
    "LogSoftmax": lambda nn: nn.LogSoftmax(-1),
    "empty Sequential": lambda nn: nn.Sequential(),
}
EDITS = {
    "index": lambda nn, layers: layers[-1],
    "slice": lambda nn, layers: layers[1:],
    "append": lambda nn, layers: layers.append(nn.ReLU()),
    "extend": lambda nn, layers: layers.extend(nn.Sequential(nn.ReLU())),
    "insert": lambda nn, layers: (layers.insert(1, nn.ReLU()), layers)[1],
    "pop": lambda nn, layers: (layers.pop(0), layers),
    "assign": lambda nn, layers: (layers.__setitem__(1, nn.ReLU()), layers),
    "add": lambda nn, layers: layers + layers[:1],
    "repeat": lambda nn, layers: 2 * nn.Sequential(*layers),
    "named": lambda nn, layers: nn.Sequential(OrderedDict(first=layers[0], rest=layers[1:])),
}


@pytest.mark.filterwarnings("ignore:.*dim.*:UserWarning")
@pytest.mark.parametrize("make", LAYERS.values(), ids=LAYERS)
@pytest.mark.parametrize("shape", [(4,), (5, 4), (2, 3, 4), (0, 4)])
@pytest.mark.some_raise
def test_layer_matches_pytorch(torch, kernels, make, shape):
    def call(library, x):
        library.manual_seed(0)
        return make(library.nn)(x)

    check_parity(torch, call, np.random.default_rng(0).normal(size=shape).astype("float32"))


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_sequential_is_edited_as_in_pytorch(torch, edit):
    ours, theirs = (
        repr(edit(nn, nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Sigmoid())))
        for nn in (tl.nn, torch.nn)
    )
    assert ours == theirs


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_module_list_is_edited_as_in_pytorch(torch, edit):
    ours, theirs = (
        repr(edit(nn, nn.ModuleList([nn.Linear(2, 3), nn.LeakyReLU(), nn.ReLU(), nn.ReLU()])))
        for nn in (tl.nn, torch.nn)
    )
    assert ours == theirs


def test_sequential_refuses_bad_items_and_indices():
    with pytest.raises(TypeError, match="Module"):
        tl.nn.Sequential([tl.nn.ReLU()])
    with pytest.raises(IndexError, match="out of range"):
        tl.nn.Sequential(tl.nn.ReLU())[1]
    with pytest.raises(IndexError, match="out of range"):
        tl.nn.Sequential(tl.nn.ReLU()).insert(2, tl.nn.ReLU())


def test_a_network_trains_as_in_pytorch(torch, kernels):
    def trained(library):
        library.manual_seed(0)
        nn = library.nn
        model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
        x, labels = library.rand(16, 4), library.arange(16).clamp(max=2)
        optimizer = library.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
        for _ in range(20):
            optimizer.zero_grad()
            nn.CrossEntropyLoss()(model(x), labels).backward()
            optimizer.step()
        return list(model.parameters())

    assert_same(trained(tl), trained(torch))
