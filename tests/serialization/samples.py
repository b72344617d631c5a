"""Checkpoints to test with, and exact comparison of them."""

import io
import zipfile
from collections import Counter, OrderedDict

import numpy as np
import pytest

import tinygrad_lite as tl

DTYPES = ["float32", "float64", "int8", "int16", "int32", "int64", "uint8", "bool"]
both_formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])


def everything(lib):
    """One of each thing that both libraries can save. The committed fixture holds it too."""
    base = lib.from_numpy(np.arange(12, dtype="float32").reshape(3, 4))
    tagged, parameter = lib.ones(2), lib.nn.Parameter(lib.ones(2), requires_grad=False)
    tagged.note = parameter.note = "kept"
    return {
        "model": OrderedDict(weight=base, bias=lib.tensor([float("nan"), -0.0, float("inf")])),
        "views": [base[1], base.T, base[:, 1::2], base[2, 3], base[0].expand(2, 4), base],
        "dtypes": {name: lib.from_numpy(np.arange(-1, 2).astype(name)) for name in DTYPES},
        "odd": (lib.zeros(0, 3), lib.zeros(0).long(), lib.tensor(7), lib.ones(1, 2, 1)),
        "grad": [lib.ones(2, requires_grad=True), lib.nn.Parameter(lib.ones(2))],
        "attributes": [tagged, parameter],
        "types": [lib.Size([2, 3]), lib.float64, lib.bool, lib.device("cuda:1")],
        "plain": [None, True, 2**70, -0.1, "é", b"\xff", bytearray(b"a"), 1j, {1}, Counter("aab")],
    }


def assert_identical(got, want):
    """Compare nests bit for bit. Either side may come from either library."""
    assert type(got).__name__ == type(want).__name__
    if hasattr(want, "detach"):
        assert got.requires_grad == want.requires_grad
        assert getattr(got, "note", None) == getattr(want, "note", None)
        assert_identical(got.detach().numpy(), want.detach().numpy())
    elif isinstance(want, np.ndarray):
        assert (got.shape, got.dtype, got.tobytes()) == (want.shape, want.dtype, want.tobytes())
    elif isinstance(want, dict):
        assert_identical(list(got.items()), list(want.items()))
    elif isinstance(want, list | tuple):
        for pair in zip(got, want, strict=True):
            assert_identical(*pair)
    else:
        assert repr(got) == repr(want)


def assert_is_everything(loaded):
    assert_identical(loaded, everything(tl))
    assert loaded["views"][-1] is loaded["model"]["weight"]
    loaded["model"]["weight"].fill_(-1)
    assert all((view == -1).all() for view in loaded["views"])


def saved(obj, lib=tl, zipped=True, **options):
    file = io.BytesIO()
    lib.save(obj, file, _use_new_zipfile_serialization=zipped, **options)
    return file.getvalue()


def loaded(data, lib=tl, **options):
    return lib.load(io.BytesIO(data), **options)


def rezipped(data, changes, compression=zipfile.ZIP_STORED):
    """Write an archive again, with some records replaced, added, or (for None) left out."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w", compression) as new:
        records = {name.partition("/")[2]: old.read(name) for name in old.namelist()}
        for name, content in (records | changes).items():
            if content is not None:
                new.writestr(f"model/{name}", content)
    return file.getvalue()
