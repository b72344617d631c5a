import copy
import pickle

import pytest

import tinygrad_lite as tl
from tinygrad_lite import nn


@pytest.fixture(params=["deepcopy", 2, 5])
def duplicate(request):
    if request.param == "deepcopy":
        return copy.deepcopy
    return lambda value: pickle.loads(pickle.dumps(value, request.param))


def test_a_module_keeps_its_ties_gradients_and_mode(duplicate):
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2)).eval()
    model[1].weight = model[0].weight
    model[0].weight.note = "tied"
    model[0].weight.register_hook(lambda grad: grad)
    model(tl.ones(2)).sum().backward()
    twin = duplicate(model)
    weight = twin[0].weight
    assert weight is twin[1].weight is next(twin.parameters())
    assert (type(weight), weight.requires_grad, weight.note) == (nn.Parameter, True, "tied")
    assert not twin.training
    twin(tl.ones(2)).sum().backward()
    assert weight.grad.tolist() == (2 * model[0].weight.grad).tolist()


@pytest.mark.parametrize(
    "view", ["x[1]", "x.t()[1:]", "x[0, 1]", "x.detach()", "x[0].expand(4, 3)"]
)
def test_views_still_share_memory_after_two_copies(duplicate, view):
    x = original = tl.arange(6.0).reshape(2, 3).clone()
    part, x = duplicate(duplicate((eval(view), x)))
    saved = (part * tl.ones((), requires_grad=True)).sum()
    x.add_(10)
    assert part.tolist() == eval(view).tolist()
    assert original[0, 0] == 0
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        saved.backward()


@pytest.mark.parametrize(
    "row",
    [
        "tl.ones(0, 2)",
        "tl.tensor(True)",
        "tl.arange(24).reshape(2, 3, 4).permute(1, 0, 2).clone()[1]",
    ],
)
def test_odd_layouts_keep_their_values(duplicate, row):
    x = eval(row)
    y = duplicate(x)
    assert (y.shape, y.dtype, y.tolist()) == (x.shape, x.dtype, x.tolist())
    assert y.zero_().sum() == 0


def test_history_is_refused_by_deepcopy_and_dropped_by_pickle():
    y = tl.ones(2, requires_grad=True) * 2
    with pytest.raises(RuntimeError, match="graph leaves"):
        copy.deepcopy(y)
    loaded = pickle.loads(pickle.dumps(y))
    assert (loaded.is_leaf, loaded.requires_grad) == (True, True)
