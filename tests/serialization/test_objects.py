"""Whole modules, dataclasses and enums load without any of their code running."""

import argparse
import dataclasses
import enum
import io
import pickle
import zipfile

import numpy as np
import pytest

import tinygrad_lite as tl
from tinygrad_lite import nn
from tinygrad_lite.serialization import CheckpointError, safe_globals

CALLS = []


class Speed(enum.Enum):
    FAST = "fast"


class Helper:
    pass


@dataclasses.dataclass(frozen=True)
class Options:
    speed: Speed
    helper: object = None


class Net(nn.Module):
    def __init__(self):
        CALLS.append("init")
        super().__init__()
        self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2)
        self.second.weight, self.act = self.first.weight, nn.functional.relu
        self.options = Options(Speed.FAST)

    def __len__(self):
        CALLS.append("len")
        return 1

    def __setattr__(self, name, value):
        CALLS.append("setattr")
        super().__setattr__(name, value)

    def forward(self, x):
        return self.second(self.act(self.first(x)))


class Restoring(nn.Identity):
    def __setstate__(self, state):
        super().__setstate__(state)
        self.restored = True


def saved(value, lib=tl):
    lib.save(value, file := io.BytesIO())
    file.seek(0)
    return file


def test_a_model_comes_back_without_being_called():
    file, x = saved(model := Net()), tl.randn(3, 2)
    CALLS.clear()
    loaded = tl.load(file, weights_only=False)
    assert CALLS == []
    assert tl.equal(loaded(x), model(x))
    assert loaded.first.weight is loaded.second._parameters["weight"]
    assert loaded.options == Options(Speed.FAST)
    with pytest.raises(CheckpointError, match="weights_only=False"):
        tl.load(saved(model))


LAYERS = """Linear(4,2) Conv1d(4,2,2) Conv2d(2,2,3,padding=1,padding_mode='reflect')
    ConvTranspose1d(4,2,2) BatchNorm1d(4) InstanceNorm1d(4) LayerNorm(4) GroupNorm(2,4) RMSNorm(4)
    Sequential(nn.ReLU(),nn.Dropout(),nn.Flatten(),nn.GELU(),nn.Softmax(1),nn.PReLU())
    MaxPool2d(2) AvgPool2d(2) AdaptiveAvgPool2d(1) Upsample(scale_factor=2) LeakyReLU(0.3)
    ZeroPad2d(1) LSTM(4,3,2) GRU(4,3,bidirectional=True) RNN(4,3,nonlinearity='relu')
    TransformerEncoderLayer(4,2,8,activation='gelu') ReLU6() Hardtanh() Dropout1d()
    TransformerEncoder(nn.TransformerEncoderLayer(4,2,8,batch_first=True),2)""".split()  # noqa: SIM905


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("ours_writes", [False, True])
def test_layers_cross_between_the_libraries(real_torch, layer, ours_writes):
    writer, reader = (tl, real_torch) if ours_writes else (real_torch, tl)
    model = eval(f"nn.{layer}", {"nn": writer.nn}).eval()
    loaded = reader.load(saved(model, writer), weights_only=False)
    x = np.random.default_rng(0).normal(size=(2, 4, 4)).astype("float32")
    outputs = model(writer.tensor(x)), loaded(reader.tensor(x))
    first, second = ((y[0] if isinstance(y, tuple) else y).tolist() for y in outputs)
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_loading_onto_the_meta_device():
    weight = tl.load(saved(Net()), "meta", weights_only=False).first.weight
    assert (weight.is_meta, weight.shape, weight.requires_grad) == (True, (2, 2), True)


def test_setstate_runs_only_if_allowed():
    with pytest.raises(TypeError, match="__setstate__"):
        saved(Restoring())
    with safe_globals([Restoring]):
        assert tl.load(saved(Restoring())).restored
        file = saved(Restoring())
    with pytest.raises(CheckpointError, match="__setstate__"):
        tl.load(file, weights_only=False)


def test_hooks_are_refused_and_not_dropped(real_torch):
    ours, theirs = nn.ReLU(), real_torch.nn.ReLU()
    ours.register_forward_hook(print)
    theirs.register_forward_hook(real_torch.nn.ReLU())
    with pytest.raises(TypeError, match="hooks"):
        saved(ours)
    with pytest.raises(CheckpointError, match="hooks"):
        tl.load(saved(theirs, real_torch), weights_only=False)


def test_other_objects_in_a_dataclass_load_once_allowed():
    options = Options(Speed.FAST, Helper())
    with pytest.raises(CheckpointError, match="Helper"):
        tl.load(saved(options), weights_only=False)
    file = saved(options)
    with safe_globals([Helper]):
        assert type(tl.load(file, weights_only=False).helper) is Helper


@pytest.mark.parametrize(
    ("name", "then"), [("__setstate__", b"}b"), ("append", b"Na"), ("items", b"2b")]
)
def test_a_file_cannot_plant_a_class_where_pickle_calls(name, then):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        pickled = pickle.dumps(argparse.Namespace(**{name: Net}), 2)
        archive.writestr("archive/data.pkl", pickled[:-1] + then + pickle.STOP)
    file.seek(0)
    with pytest.raises(CheckpointError, match=r"special attribute|puts items|attributes belong"):
        tl.load(file, weights_only=False)


def test_a_module_keeps_either_spelling_of_an_activation(real_torch, tmp_path):
    def activations(library):
        homes = library, library.nn.functional
        return [getattr(home, name) for home in homes for name in ("relu", "tanh", "softmax")]

    layer = tl.nn.Linear(1, 1)
    layer.activations = activations(tl)
    tl.save(layer, tmp_path / "layer.pt")
    for library in (tl, real_torch):
        loaded = library.load(tmp_path / "layer.pt", weights_only=False)
        x = library.tensor([-1.0, 2.0])
        for got, wanted in zip(loaded.activations, activations(library), strict=True):
            dim = [0] * (wanted.__name__ == "softmax")
            assert got(x, *dim).tolist() == wanted(x, *dim).tolist()
