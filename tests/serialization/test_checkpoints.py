import argparse
import copy
import dataclasses
import io
import pickle
import random
import tracemalloc
import zipfile
from collections import defaultdict
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.serialization.samples import (
    assert_identical,
    assert_is_everything,
    both_formats,
    everything,
    loaded,
    rezipped,
    saved,
)
from tinygrad_lite import nn, optim
from tinygrad_lite.serialization import CheckpointError, safe_globals


@both_formats
@pytest.mark.parametrize("direction", ["ours", "to torch", "from torch"])
def test_everything_crosses(request, direction, zipped, tmp_path):
    other = tl if direction == "ours" else request.getfixturevalue("torch")
    writer, reader = (other, tl) if direction == "from torch" else (tl, other)
    writer.save(everything(writer), tmp_path / "é.pt", _use_new_zipfile_serialization=zipped)
    assert_is_everything(reader.load(str(tmp_path / "é.pt"), weights_only=True))


def test_pytorch_can_map_our_files(torch, tmp_path):
    tl.save(everything(tl), tmp_path / "a.pt")
    mapped = torch.load(tmp_path / "a.pt", mmap=True)
    assert {tensor.data_ptr() % 64 for tensor in mapped["dtypes"].values()} == {0}
    assert_is_everything(mapped)


@both_formats
def test_an_open_file_is_used_from_where_it_stands(torch, zipped):
    file = io.BytesIO()
    file.write(b"header")
    tl.save(tl.arange(3), file, _use_new_zipfile_serialization=zipped)
    for reader in (tl, torch):
        file.seek(6)
        assert reader.load(file).tolist() == [0, 1, 2]


def test_checkpoints_in_a_row_are_never_mistaken_for_each_other():
    file = io.BytesIO(saved(tl.tensor(1), zipped=False) + saved(tl.tensor(2), zipped=False))
    assert [tl.load(file).item(), tl.load(file).item()] == [1, 2]
    with pytest.raises(CheckpointError, match="several archives"):
        loaded(saved(1) + saved(2))


@given(st.lists(st.tuples(st.slices(4), st.slices(5), st.booleans()), min_size=1, max_size=4))
def test_any_views_keep_their_values_and_their_sharing(cuts):
    base = np.arange(20.0).reshape(4, 5)
    arrays = [
        base[rows, columns].T if flip else base[rows, columns] for rows, columns, flip in cuts
    ]
    back = [tensor.numpy() for tensor in loaded(saved([tl.from_numpy(a) for a in arrays]))]
    assert_identical(back, arrays)
    forward = [place for place, array in enumerate(arrays) if min(array.strides) >= 0]
    for i in forward:
        for j in forward:
            assert np.shares_memory(back[i], back[j]) == np.shares_memory(arrays[i], arrays[j])


def test_only_the_memory_in_use_is_written():
    big = tl.zeros(300, 300)
    for part in (big[7], big[:, 7], tl.ones(1).expand(1000, 1000)):
        assert len(saved(part)) < 2500
    assert len(saved([big, big.detach(), big.T])) < 1.01 * big.numel() * 4


def test_loaded_views_guard_writes_as_the_originals_did():
    base = tl.ones(3)
    first, second, expanded = loaded(saved([base, base[1:], base.expand(2, 3)]))
    total = (first * tl.ones(3, requires_grad=True)).sum()
    second.zero_()
    with pytest.raises(RuntimeError, match="modified"):
        total.backward()
    with pytest.raises(RuntimeError, match="expanded"):
        expanded.zero_()


def test_internal_bookkeeping_is_not_saved():
    hooked = tl.ones(2, requires_grad=True)
    hooked.register_hook(lambda grad: grad)
    plain = [tl.ones(2), tl.ones(2, requires_grad=True)]
    assert saved([copy.deepcopy(tl.ones(2)), hooked]) == saved(plain)


def test_a_loss_is_saved_without_its_history():
    back = loaded(saved(tl.ones(2, requires_grad=True).sum()))
    assert (back.item(), back.is_leaf, back.requires_grad) == (2, True, True)


def test_neither_direction_copies_the_weights(tmp_path):
    weights = tl.from_numpy(np.arange(1 << 22, dtype="int32").reshape(2048, -1).T)
    size = weights.numel() * 4
    tracemalloc.start()
    try:
        tl.save(weights, tmp_path / "a.pt")
        saving = tracemalloc.get_traced_memory()[1]
        back = tl.load(tmp_path / "a.pt")
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert saving < 0.1 * size
    assert loading < 1.2 * size
    assert_identical(back, weights)


@both_formats
@pytest.mark.parametrize("name", ["float16", "bfloat16", "uint16", "uint32"])
def test_narrow_dtypes_load_and_save_bit_for_bit(torch, name, zipped):
    bits = torch.arange(-(2**15), 2**15).short().repeat(3).view(getattr(torch, name))
    whole, part = loaded(saved([bits, bits[5::2]], torch, zipped))
    assert np.shares_memory(whole.numpy(), part.numpy())
    file = saved([whole, part], tl, zipped)
    pairs = {tl: loaded(file)}
    if zipped or "float" in name:  # PyTorch cannot read its own unsigned integers in the old format
        pairs[torch] = torch.load(io.BytesIO(file))
    for library, pair in pairs.items():
        for got, want in zip(pair, [bits, bits[5::2]], strict=True):
            assert got.dtype is getattr(library, name)
            got, want = got.contiguous().view(library.int16), want.contiguous().view(torch.int16)
            np.testing.assert_array_equal(got.numpy(), want.numpy())


def test_one_empty_storage_under_two_dtypes(torch):
    empty = torch.zeros(0)
    back = loaded(saved([empty, empty.view(torch.int32)], torch))
    assert [tensor.dtype for tensor in back] == [tl.float32, tl.int32]


@both_formats
def test_files_from_a_gpu_arrive_on_the_cpu(torch, monkeypatch, zipped):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
    data, seen = saved(torch.ones(2), torch, zipped), []
    functions = [lambda storage, _: storage.cpu(), lambda _, location: seen.append(location)]
    for where in (None, "cpu", tl.device("cpu"), {"cuda:0": "cpu"}, *functions):
        assert loaded(data, map_location=where).tolist() == [1, 1]
    assert seen == ["cuda:0"]
    for where in ("cuda", {"cuda:0": "cuda:1"}):
        with pytest.raises(RuntimeError, match="CPU only"):
            loaded(data, map_location=where)


@both_formats
@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_later_pickle_protocols_load(torch, protocol, zipped):
    assert_is_everything(loaded(saved(everything(torch), torch, zipped, pickle_protocol=protocol)))


def test_the_style_of_early_published_weights(torch):
    """Python 2 strings, pairs given to OrderedDict, and a storage that views another."""
    header = b"".join(pickle.dumps(each, 2) for each in (0x1950A86A20F9469CFC6C, 1001, {}))

    def entry(name, window):
        storage = b"(U\7storagectorch\nFloatStorage\nU\1kU\3cpuK\4" + window + b"tQ"
        tensor = b"ctorch._utils\n_rebuild_tensor\n(" + storage + b"K\1(K\2t(K\1ttR"
        return b"](U\1" + name + tensor + b"e"

    entries = entry(b"a", b"N") + entry(b"b", b"(U\1vK\1K\3t")
    body = b"\x80\2ccollections\nOrderedDict\n](" + entries + b"e\x85R.\x80\2]U\1ka."
    data = header + body + (4).to_bytes(8, "little") + np.arange(4, dtype="<f4").tobytes()
    assert loaded(data)["b"].tolist() == [2, 3]
    assert_identical(loaded(data), loaded(data, torch))


def test_tensor_types_as_values(torch):
    assert loaded(saved([torch.FloatTensor, torch.half], torch)) == [tl.FloatTensor, tl.float16]
    assert loaded(saved(tl.LongTensor), torch) is torch.LongTensor


def test_files_without_checksums_load(torch):
    torch.serialization.set_crc32_options(False)
    try:
        data = saved(everything(torch), torch)
    finally:
        torch.serialization.set_crc32_options(True)
    assert_is_everything(loaded(data))


def test_recompressed_and_big_endian_files_load():
    assert_is_everything(loaded(rezipped(saved(everything(tl)), {}, zipfile.ZIP_DEFLATED)))
    swapped = {"byteorder": b"big", "data/0": np.array([1, 2], ">f4").tobytes()}
    assert loaded(rezipped(saved(tl.zeros(2)), swapped)).tolist() == [1, 2]


def test_values_that_often_lie_beside_weights(torch):
    extras = [
        argparse.Namespace(rate=0.1, folder=Path("runs")),
        defaultdict(list, loss=[np.float64(0.5), np.int32(3), np.bool_(True)]),
        np.random.RandomState(0).get_state(),
        random.Random(0).getstate(),
        [np.arange(6).reshape(2, 3).T, np.array(["cat", "dog"]), np.zeros(0), np.dtype(">i2")],
        [b"", frozenset({2})],
    ]
    assert_identical(loaded(saved(extras)), extras)
    assert_identical(loaded(saved(extras, torch), weights_only=False), extras)
    assert_identical(loaded(saved(extras), torch, weights_only=False), extras)


@pytest.mark.parametrize("module", ["pathlib", "pathlib._local"])
@pytest.mark.parametrize(
    ("name", "parts", "wanted"),
    [
        ("PosixPath", ("/", "runs", "a"), Path("/runs/a")),
        ("WindowsPath", ("runs", "a"), Path("runs/a")),
        ("WindowsPath", ("runs\\a",), Path("runs/a")),
        ("WindowsPath", ("C:\\", "runs"), PureWindowsPath("C:/runs")),
        ("PurePosixPath", ("runs",), PurePosixPath("runs")),
        ("PureWindowsPath", ("runs",), PureWindowsPath("runs")),
    ],
)
def test_paths_from_any_python_and_system(module, name, parts, wanted):
    pickled = f"c{module}\n{name}\n".encode() + pickle.dumps(parts, 2)[2:-1] + b"R."
    for data in (rezipped(saved(0), {"data.pkl": pickled}), saved(wanted)):
        assert (type(loaded(data)), loaded(data)) == (type(wanted), wanted)


@both_formats
def test_arrays_in_protocol_5(torch, zipped):
    cube = np.arange(24.0).reshape(2, 3, 4)
    arrays = [cube, cube.T, cube.transpose(1, 0, 2), cube[:, ::2], np.zeros((0, 2)), np.array(3)]
    arrays += [np.array(["a", "bc"]), np.frombuffer(b"ab", "u1"), np.arange(2, dtype=">i4")]
    for back, array in zip(
        loaded(saved(arrays, torch, zipped, pickle_protocol=5)), arrays, strict=True
    ):
        np.testing.assert_array_equal(back, array, strict=True)


@dataclasses.dataclass
class Config:
    width: int


def test_a_dataclass_loads_by_default_only_if_allowed():
    with safe_globals([Config]):
        data = saved(Config(3))
        assert loaded(data) == Config(3)
    with pytest.raises(CheckpointError, match=r"Config.*weights_only=False"):
        loaded(data)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (nn.LazyLinear(1), "still lazy.*state_dict"),
        (optim.SGD([tl.ones(1, requires_grad=True)]), "a SGD.*state_dict"),
        (nn.Linear(1, 1).state_dict, "cannot save .*state_dict"),
        (defaultdict(lambda: 0), "lambda"),
        (np.array([None]), "type object"),
        (np.ma.array([1]), "MaskedArray"),
        (range(3), "a range"),
    ],
)
def test_what_would_not_load_is_not_written(value, message):
    file = io.BytesIO()
    with pytest.raises(TypeError, match=message):
        tl.save({"weights": tl.ones(1), "other": value}, file)
    assert file.getvalue() == b""


def test_wrong_arguments(tmp_path):
    with pytest.raises(FileNotFoundError):
        tl.load(tmp_path / "missing.pt")
    with pytest.raises(TypeError, match="binary file"):
        tl.save("model.pt", {"arguments": "swapped"})
    with pytest.raises(TypeError, match="binary file"):
        tl.load(io.StringIO())
    with pytest.raises(TypeError, match="map_locaton"):
        loaded(saved(1), map_locaton="cpu")
    with pytest.raises(TypeError, match="map_location must be"):
        loaded(saved(1), map_location=0)
    with pytest.raises(ValueError, match="pickle_module"):
        loaded(saved(1), pickle_module=io)
    assert loaded(saved(1, pickle_module=pickle), pickle_module=pickle) == 1
