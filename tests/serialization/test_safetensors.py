import importlib
import stat
import sys

import pytest
from safetensors import SafetensorError, safe_open

import tinygrad_lite as tl
from tests.serialization.samples import assert_identical, everything
from tinygrad_lite.serialization import safetensors


@pytest.fixture
def theirs(real_torch):
    return importlib.import_module("safetensors.torch")


def weights(lib, *without):
    sample = everything(lib)
    tensors = sample["dtypes"] | {f"odd{i}": tensor for i, tensor in enumerate(sample["odd"])}
    return {name: tensors[name] for name in sorted(tensors) if name not in without}


@pytest.mark.parametrize("without", [(), ("bool",)])
def test_files_cross_both_ways(torch, theirs, tmp_path, without):
    path, want = tmp_path / "model.safetensors", weights(tl, *without)
    safetensors.save_file(want, path, {"format": "pt"})
    assert_identical(dict(sorted(theirs.load_file(path).items())), want)
    with safe_open(path, "np") as file:
        assert file.metadata() == {"format": "pt"}
    theirs.save_file(weights(torch, *without), path)
    back = safetensors.load_file(path)
    assert_identical(back, want)
    for tensor in back.values():
        tensor.zero_()
    assert_identical(safetensors.load_file(path), want)


def test_views_and_parameters_are_written_by_value():
    tensors = {str(place): view for place, view in enumerate(everything(tl)["views"])}
    assert_identical(safetensors.load(safetensors.save(tensors)), tensors)
    back = safetensors.load(safetensors.save({"p": tl.nn.Parameter(tl.ones(2))}))
    assert_identical(back, {"p": tl.ones(2)})


def test_half_precision_keeps_its_dtype(torch, theirs, tmp_path):
    values = torch.linspace(-3, 3, 6).reshape(2, 3)
    halves = {"a": values.bfloat16(), "b": values.half(), "c": values[0, 1].bfloat16()}
    theirs.save_file(halves, tmp_path / "half")
    for ours in (safetensors.load_file(tmp_path / "half"), safetensors.load(theirs.save(halves))):
        back = theirs.load(safetensors.save(ours))
        assert {name: str(x) for name, x in ours.items()} == {n: str(x) for n, x in halves.items()}
        torch.testing.assert_close(back, halves, rtol=0, atol=0)
    with pytest.raises(RuntimeError, match="C64"):
        safetensors.load(theirs.save({"a": values * 1j}))


def test_bad_input_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.safetensors"
    safetensors.save_file({"a": tl.ones(1)}, path)
    path.chmod(0o640)
    safetensors.save_file({"a": tl.ones(2)}, path)
    for bad in ([tl.ones(1)], {"a": 1}, {"__metadata__": tl.ones(1)}):
        with pytest.raises(ValueError, match=r"ensor"):
            safetensors.save_file(bad, path)
    with pytest.raises(TypeError):
        safetensors.save_file({"a": tl.ones(1)}, path, {"epoch": 3})
    assert safetensors.load_file(path)["a"].tolist() == [1, 1]
    assert (list(tmp_path.iterdir()), stat.S_IMODE(path.stat().st_mode)) == ([path], 0o640)
    with pytest.raises(RuntimeError, match="CPU only"):
        safetensors.load_file(path, device="cuda")
    with pytest.raises(SafetensorError):
        safetensors.load(path.read_bytes()[:-1])


def test_a_missing_library_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "safetensors", None)
    with pytest.raises(ModuleNotFoundError, match="needs the safetensors extra"):
        safetensors.load(b"")
