import copy

import pytest

import tinygrad_lite as tl
from tests.support import assert_same
from tinygrad_lite import nn

MAKERS = {
    "ModuleDict": lambda lib: lib.nn.ModuleDict({"b": lib.nn.Linear(2, 1), "a": lib.nn.ReLU()}),
    "ParameterDict": lambda lib: lib.nn.ParameterDict({"b": lib.ones(2, 3), "a": lib.zeros(1)}),
    "ParameterList": lambda lib: lib.nn.ParameterList([lib.ones(2, 3), lib.zeros(()), "text"]),
}
FOR_DICTS = ["box['b']", "box.b", "list(box), 'a' in box, 'c' in box", "box.pop('b')"]
FOR_DICTS += ["box.clear()", "box.__delitem__('a')", "list(box.items()), list(box.values())"]
EDITS = {
    "ModuleDict": [
        *FOR_DICTS,
        "box.update([('c', lib.nn.Tanh()), ('b', lib.nn.PReLU())])",
        "lib.nn.ModuleDict(box)",
    ],
    "ParameterDict": [
        *FOR_DICTS,
        "box.update([('z', lib.ones(1)), ('c', 3)])",
        "box.get('c', 1), box.get('a'), box.setdefault('c', lib.ones(2))",
        "box.popitem(), list(reversed(box))",
        "box | lib.nn.ParameterDict({'c': None}), box.copy(), box.fromkeys('xy', lib.ones(1))",
        "setattr(box, 'a', lib.nn.Parameter(lib.ones(4))), box['a']",
    ],
    "ParameterList": [
        "box[0], box[-1], box[1:], list(box)",
        "box.append(lib.ones(1)).extend([lib.nn.Parameter(lib.ones(2), False)])",
        "box.__setitem__(-1, lib.ones(5))",
        "box.double()",
    ],
}


@pytest.mark.parametrize(("kind", "edit"), [(kind, edit) for kind in EDITS for edit in EDITS[kind]])
def test_is_edited_as_in_pytorch(torch, kind, edit):
    def outcome(lib):
        lib.manual_seed(0)
        box = MAKERS[kind](lib)
        result = eval(edit, {"lib": lib, "box": box})
        return repr(result), repr(box), len(box), list(box.state_dict().items())

    assert_same(outcome(tl), outcome(torch))


@pytest.mark.parametrize("kind", ["ModuleDict", "ParameterDict"])
@pytest.mark.parametrize("key", ["a.b", "", "train", "training", 3])
def test_a_bad_key_changes_nothing(kind, key):
    box = MAKERS[kind](tl)
    before = repr(box)
    with pytest.raises((KeyError, TypeError)):
        box[key] = box["a"]
    with pytest.raises(KeyError):
        box[key]
    assert repr(box) == before
    assert box.training is True


@pytest.mark.parametrize("kind", MAKERS)
def test_a_deep_copy_has_its_own_parameters(kind):
    box = MAKERS[kind](tl)
    twin = copy.deepcopy(box)
    assert repr(twin) == repr(box)
    assert set(twin.parameters()).isdisjoint(box.parameters())


def test_parameter_list_refuses_a_lone_tensor_and_a_bad_index():
    with pytest.raises(TypeError, match="single Tensor"):
        nn.ParameterList(tl.ones(2, 2))
    with pytest.raises(IndexError, match="out of range"):
        nn.ParameterList([tl.ones(2)])[1]
