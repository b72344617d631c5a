"""Files that are cut, damaged, foreign or not allowed."""

import io
import pickle
import struct
import tracemalloc

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.serialization.samples import assert_identical, both_formats, loaded, rezipped, saved
from tinygrad_lite.serialization import CheckpointError, pickling
from tinygrad_lite.serialization.pickling import Position

calls = []


def note_call():
    calls.append("called")


class Reduces:
    def __init__(self, *recipe):
        self.recipe = recipe

    def __reduce__(self):
        return self.recipe


def with_pickle(pickled):
    return rezipped(saved(tl.ones(6)), {"data.pkl": pickled})


def with_layout(monkeypatch, zipped, count=6, offset=0, shape=(6,), strides=(1,)):
    """Save six numbers, and describe them as told."""

    class Claimed:
        dtype = np.dtype("float32")

    Claimed.shape, layout = shape, pickling._layout
    place = Position(0, offset, strides)
    monkeypatch.setattr(pickling, "_layout", lambda *_: layout(Claimed, place, count, not zipped))
    return saved(tl.arange(6.0), zipped=zipped)


def assert_refused_cheaply(data, message):
    tracemalloc.start()
    try:
        with pytest.raises(CheckpointError, match=message):
            loaded(data)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("weights_only", [None, True, False])
def test_no_code_runs(weights_only):
    with pytest.raises(pickle.UnpicklingError, match=r"note_call.*allow-list"):
        loaded(with_pickle(pickle.dumps(Reduces(note_call, ()), 2)), weights_only=weights_only)
    assert calls == []


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ((bytearray, (1 << 28,)), "int where a str belongs"),
        ((np.ndarray, ((1 << 28,),)), "not allowed"),
        ((np.dtype, ("O",)), "NumPy data of type object"),
        ((np.dtype, ("f8",), (3, "<", None, None, None, -1, -1, 63)), "does not match"),
        ((*np.ones(1).__reduce__()[:2], (1, (1 << 28,), np.dtype("f8"), False, b"1")), "not match"),
        ((set, ((),), {"name": 1}), "sets the state of a set"),
    ],
)
def test_allowed_names_do_only_their_usual_job(recipe, message):
    assert_refused_cheaply(with_pickle(pickle.dumps(Reduces(*recipe), 2)), message)


@both_formats
@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"shape": (7,)}, "outside its storage"),
        ({"offset": 1}, "outside its storage"),
        ({"offset": 6, "shape": (), "strides": ()}, "outside its storage"),
        ({"strides": (2,)}, "outside its storage"),
        ({"shape": (5,), "strides": (1 << 62,)}, "outside its storage"),
        ({"offset": -1}, "non-negative"),
        ({"offset": 5, "strides": (-1,)}, "non-negative"),
        ({"shape": (-1,)}, "non-negative"),
        ({"shape": (2.0,)}, "non-negative integers"),
        ({"shape": (2, 3)}, "one stride for each size"),
        ({"count": -1}, "claims to have -1"),
        ({"count": 7}, "needs"),
        ({"count": 1 << 27}, "need"),
    ],
)
def test_layouts_are_checked_against_the_bytes(monkeypatch, zipped, claim, message):
    assert_refused_cheaply(with_layout(monkeypatch, zipped, **claim), message)


def test_a_directory_that_overstates_a_record(monkeypatch):
    data = bytearray(with_layout(monkeypatch, True, count=1 << 27))
    struct.pack_into("<II", data, data.rindex(b"PK\x01\x02") + 20, 1 << 29, 1 << 29)
    assert_refused_cheaply(data, "claims more bytes")


@both_formats
def test_every_cut_is_noticed(zipped):
    data = saved({"weight": tl.arange(5.0), "step": 3}, zipped=zipped)
    for length in range(len(data)):
        with pytest.raises(CheckpointError, match=r"cut short|empty"):
            loaded(data[:length])


def test_no_damaged_byte_of_an_archive_is_misread():
    original = {"weight": tl.arange(5.0), "step": 3}
    data = saved(original)
    for place in range(len(data)):
        try:
            back = loaded(data[:place] + bytes([data[place] ^ 0x41]) + data[place + 1 :])
        except CheckpointError:
            continue
        assert_identical(back, original)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"<!DOCTYPE html>", "not a PyTorch checkpoint.*DOCTYPE"),
        (pickle.dumps({"a": 1}), "not a PyTorch checkpoint"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b'\x10\0\0\0\0\0\0\0{"a":', "safetensors"),
        (rezipped(saved(1), {"data.pkl": None}), "zip archive but not a checkpoint"),
        (rezipped(saved(1), {"constants.pkl": b""}), "TorchScript"),
        (rezipped(saved(1), {"byteorder": b"middle"}), "byte order"),
        (rezipped(saved(tl.ones(1)), {"data/0": None}), "needs 4 bytes.*has none"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_foreign_files_are_named_and_described(tmp_path, data, message):
    (tmp_path / "odd.pt").write_bytes(data)
    with pytest.raises(RuntimeError, match=rf"odd\.pt: .*{message}"):
        tl.load(tmp_path / "odd.pt")


@both_formats
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("torch.nn.Linear(1, 1)", "weights_only=False"),
        ("torch.ones(2).to_sparse()", "sparse tensors"),
        ("torch.ones(2) * 1j", "complex tensors"),
        ("torch.ones(2, device='meta')", "meta tensors"),
        ("torch.ones(2)._neg_view()", "negated"),
        ("torch.ones(2).untyped_storage()", "outside any tensor"),
    ],
)
def test_what_is_not_supported_says_so(torch, zipped, source, message):
    with pytest.raises(CheckpointError, match=message):
        loaded(saved(eval(source), torch, zipped))


def test_a_failing_disk_is_not_blamed_on_the_file():
    class Failing(io.BytesIO):
        def readline(self):
            raise OSError(5, "Input/output error")

    with pytest.raises(OSError, match="Input/output"):
        tl.load(Failing(saved(tl.ones(1), zipped=False)))
