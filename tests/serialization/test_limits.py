"""Small files that describe vast or deep values, and large honest ones."""

import argparse
import pickle
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.serialization.samples import both_formats, loaded, rezipped, saved
from tinygrad_lite.serialization import CheckpointError, limits

DOUBLED = b")" + b"2\x86" * 60  # a tuple with 2**60 leaves
DEEP = b")" + b"\x85" * 5000
TEXT = b"X" + (50_000).to_bytes(4, "little") + b"a" * 50_000
NUMBERS = b"](" + b"".join(b"M" + n.to_bytes(2, "little") for n in range(5000)) + b"e"
COLLIDING = [pickle.dumps(n * sys.hash_info.modulus, 2)[2:-1] for n in range(5000)]
STORAGE = b"(U\7storagectorch\nFloatStorage\n"


def repeated(name, argument):
    return b"c" + name + b"\nq\0" + argument + b"\x85q\1" + b"h\0h\1R" * 1000


BOMBS = {
    "deep key": b"}" + DEEP + b"Ns",
    "deep tuple": DEEP,
    "deep list": b"]" * 5000 + b"a" * 4999,
    "deep list, from the top": b"]q\0q\1" + b"]q\2a0h\2" * 5000 + b"h\0",
    "deep dict": b"}N" * 5000 + b"N" + b"s" * 5000,
    "deep attributes": b"cargparse\nNamespace\n)\x81}U\1a" * 2000 + b"N" + b"sb" * 2000,
    "marks": b"(" * 5000 + b"N",
    "shared key": b"}" + DOUBLED + b"Ns",
    "shared keys": b"}(" + DOUBLED + b"Nu",
    "shared member": b"\x8f(" + DOUBLED + b"\x90",
    "shared frozen member": b"(" + DOUBLED + b"\x91",
    "shared argument of set": b"cbuiltins\nset\n" + DOUBLED + b"\x85R",
    "shared argument of Counter": b"ccollections\nCounter\n" + DOUBLED + b"\x85R",
    "shared argument of OrderedDict": b"ccollections\nOrderedDict\n" + DOUBLED + b"\x85R",
    "colliding keys": b"\x8f(" + b"".join(COLLIDING) + b"\x90",
    "empty sets": b"\x8f" * 100_000,
    "empty lists": b"]" * 100_000,
    "copies of text": repeated(b"builtins\nbytearray", TEXT),
    "copies of a path": repeated(b"pathlib\nPosixPath", TEXT),
    "copies of a list": repeated(b"builtins\nset", NUMBERS),
    "copies of a size": repeated(b"torch\nSize", NUMBERS),
}
# These would be hashed or printed on the way to an error.
MISPLACED = {
    "function": DOUBLED + b")R",
    "class": DOUBLED + b")\x81",
    "storage key": STORAGE + DOUBLED + b"U\3cpuK\1tQ",
    "storage size": STORAGE + b"U\1kU\3cpu" + DOUBLED + b"tQ",
    "encoding": b"c_codecs\nencode\nU\1a" + DOUBLED + b"\x86R",
    "device": b"ctorch\ndevice\nU\3cpu" + DOUBLED + b"\x86R",
    "dtype": b"cnumpy\ndtype\n" + TEXT + b"\x85R",
    "size": b"ctorch\nSize\n" + DOUBLED + b"\x85R",
    "path": b"cpathlib\nPosixPath\n" + DOUBLED + b"R",
    "namespace": b"ctypes\nSimpleNamespace\n" + DOUBLED + b"\x85R",
    "tensor class": b"ctorch._tensor\n_rebuild_from_type_v2\n(N" + DOUBLED + b"NNtR",
}


@pytest.fixture
def no_allowance(monkeypatch):
    """Leave little but the part of the limit that grows with the file."""
    monkeypatch.setattr(limits, "VALUES", limits.VALUES._replace(mib=1))


def holding(body, zipped):
    if zipped:
        return rezipped(saved(None), {"data.pkl": b"\x80\2" + body + b"."})
    return saved(None, zipped=False).replace(b"\x80\2N.", b"\x80\2" + body + b".")


@both_formats
@pytest.mark.parametrize("name", BOMBS)
@pytest.mark.usefixtures("no_allowance")
def test_bombs_are_refused(name, zipped):
    with pytest.raises(CheckpointError, match="past the limit"):
        loaded(holding(BOMBS[name], zipped))


@both_formats
@pytest.mark.parametrize("name", MISPLACED)
def test_vast_values_in_the_wrong_place_are_refused(name, zipped):
    with pytest.raises(CheckpointError):
        loaded(holding(MISPLACED[name], zipped))


def test_compression_is_limited(monkeypatch):
    with pytest.raises(CheckpointError, match="compressed pickle"):
        loaded(rezipped(saved(0), {"data.pkl": b"N" * (10 << 20)}, zipfile.ZIP_DEFLATED))
    data = rezipped(saved(tl.from_numpy(np.zeros(1 << 20, "f4"))), {}, zipfile.ZIP_DEFLATED)
    assert loaded(data).shape == (1 << 20,)
    monkeypatch.setattr(limits, "RECORDS", limits.RECORDS._replace(mib=1))
    with pytest.raises(CheckpointError, match="compressed records"):
        loaded(data)


def test_a_record_is_not_inflated_past_the_size_that_it_claims():
    data = bytearray(rezipped(saved(0), {"data.pkl": b"N" * (10 << 20)}, zipfile.ZIP_DEFLATED))
    place = data.index(b"PK\x01\x02") + 24
    data[place : place + 4] = (9).to_bytes(4, "little")
    tracemalloc.start()
    try:
        with pytest.raises(CheckpointError, match="damaged"):
            loaded(data)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.usefixtures("no_allowance")
@pytest.mark.parametrize(
    "make",
    [
        lambda n: {"epoch": n, "best": None, "done": True},
        lambda n: {(n, -1): [], (n, -2): {}},
        lambda n: {n, 0.5},
        lambda n: np.float32(n),
        lambda n: argparse.Namespace(rate=n),
        lambda n: tl.tensor(n),
    ],
)
def test_honest_values_are_paid_for_by_their_bytes(make):
    values = [make(n) for n in range(3000)]
    assert loaded(saved(values, zipped=False)) == values


def test_sharing_and_cycles_are_no_expansion():
    value = cycle = []
    cycle.append(cycle)
    for _ in range(60):
        value = [value, value]
    back = loaded(saved(value))
    assert back[0] is back[1]


def test_nesting_that_would_not_load_is_not_saved():
    value, before = [], sys.getrecursionlimit()
    for _ in range(limits.MOST_LEVELS - 1):
        value = [value]
    sys.setrecursionlimit(10_000)
    try:
        assert len(loaded(saved(value))) == 1
        with pytest.raises(ValueError, match="1000 levels"):
            saved([value])
    finally:
        sys.setrecursionlimit(before)
