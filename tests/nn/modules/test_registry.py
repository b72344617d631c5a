import copy
import inspect
import pickle
import typing
import weakref

import pytest

import tinygrad_lite as tl
from tinygrad_lite import nn

COPIES = {
    "itself": lambda module: module,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda module: pickle.loads(pickle.dumps(module)),
}
WRITES = [
    "m.NAME = new", "del m.NAME", "m.TABLE['NAME'] = new", "m.TABLE['other'] = new",
    "m.TABLE['NAME'] = None", "del m.TABLE['NAME']", "m.TABLE.pop('NAME')", "m.TABLE.popitem()",
    "m.TABLE.clear()", "m.TABLE.update(NAME=new)", "m.TABLE.setdefault('other', new)",
    "m.TABLE |= {'NAME': new}", "m.TABLE = {'other': new}",
    "m.TABLE = m.TABLE.copy(); m.TABLE['NAME'] = new", "del m.TABLE['NAME']; m.NAME = 3",
    "m._buffers['weight'] = m.weight.data + 1; del m._parameters['weight']",
]  # fmt: skip
NAMES = {"_parameters": "weight", "_buffers": "mean", "_modules": "child"}


def member(lib, table, value):
    if table == "_modules":
        return lib.nn.PReLU(init=value)
    tensor = lib.full((1,), value)
    return lib.nn.Parameter(tensor) if table == "_parameters" else tensor


@pytest.mark.parametrize("how", COPIES)
@pytest.mark.parametrize("write", WRITES)
def test_attributes_and_state_dict_follow_every_write(torch, how, write):
    def outcome(lib, table):
        original = lib.nn.Module()
        original.weight, original.child = (member(lib, t, 1.0) for t in ("_parameters", "_modules"))
        original.register_buffer("mean", member(lib, "_buffers", 1.0))
        m = COPIES[how](original)
        source = write.replace("TABLE", table).replace("NAME", NAMES[table])
        exec(source, {"m": m, "new": member(lib, table, 5.0)})
        found = []
        for module in (m, original):
            found.append({key: x.item() for key, x in module.state_dict().items()})
            for name in (*NAMES.values(), "other"):
                value = getattr(module, name, "missing")
                value = getattr(value, "weight", value)
                found.append(value.item() if isinstance(value, lib.Tensor) else value)
        return found

    for table in NAMES:
        assert outcome(tl, table) == outcome(torch, table)


def test_forward_uses_the_registered_parameter():
    layer = nn.Linear(1, 1, bias=False)
    layer._parameters["weight"] = tl.full((1, 1), 5.0)
    assert layer(tl.ones(1)).item() == 5


def test_a_dropped_model_is_freed_at_once():
    weight = weakref.ref(nn.Sequential(nn.Linear(1, 1))[0].weight)
    assert weight() is None


def test_type_hints_of_every_module_resolve():
    class Net(nn.Module):
        width: int

    assert typing.get_type_hints(Net)["width"] is int
    for _, kind in inspect.getmembers(nn, inspect.isclass):
        if issubclass(kind, nn.Module):
            assert typing.get_type_hints(kind)["training"] is bool
            for _, method in inspect.getmembers(kind, inspect.isfunction):
                typing.get_type_hints(method)


def test_a_vector_of_one_element_loads_into_a_scalar():
    norm = nn.BatchNorm1d(2)
    norm.load_state_dict(norm.state_dict() | {"num_batches_tracked": tl.tensor([4])})
    assert norm.num_batches_tracked.tolist() == 4
    with pytest.raises(RuntimeError, match="size mismatch"):
        norm.load_state_dict(norm.state_dict() | {"num_batches_tracked": tl.tensor([4, 5])})
