import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest

from tests.support import ROOT, run_python
from tinygrad_lite.kernels.runtime import cache

COUNTING = """
    import numpy as np
    from tinygrad_lite.kernels.runtime import linker

    compiled, compile = [], linker._Llvm.compile
    linker._llvm().compile = lambda text: compiled.append(text) or compile(linker._llvm(), text)
"""
# The formulas differ only in a constant, so a mix-up in the cache would show.
LOOPS = """
    from tinygrad_lite.kernels.elementwise.formula import Formula

    x = np.ones(3, np.float32)
    results = [Formula(lambda x: abs(-abs(x)) * factor + 0)(x).item(0) for factor in {factors}]
    print(results, len(compiled))
"""


def probe(factors, folder, **options):
    code = COUNTING + LOOPS.format(factors=factors)
    return run_python(code, NUMBA_CACHE_DIR=str(folder), **options)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return tmp_path / "tinygrad_lite"


def test_a_second_process_compiles_nothing_and_gives_the_same_bits(tmp_path):
    code = """
    import tinygrad_lite as tl
    from tinygrad_lite import nn

    tl.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.Flatten(2), nn.LSTM(36, 8))
    loss = nn.functional.cross_entropy(model(tl.randn(4, 2, 8, 8))[0], tl.zeros(4, 8).long())
    loss.backward()
    print(model[0].weight.grad.numpy().tobytes().hex(), len(compiled))
    """
    first, second = (
        run_python(COUNTING + code, NUMBA_CACHE_DIR=str(tmp_path), PYTHONHASHSEED=seed).split()
        for seed in "12"
    )
    assert int(first[1]) > 0
    assert second == [first[0], "0"]
    assert max(len(path.name) for path in tmp_path.rglob("*")) < 40


def test_an_edit_recompiles_only_what_depends_on_it(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(ROOT / "tinygrad_lite", tmp_path / "tinygrad_lite", ignore=ignored)
    options = {"folder": "", "cwd": tmp_path, "PYTHONDONTWRITEBYTECODE": "1"}

    def edit(old, new):
        (path,) = [each for each in package.rglob("*.py") if old in each.read_text("utf-8")]
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")

    assert probe([2], **options) == "[2.0] 2"  # the loop, and the builtins that call it
    assert len([*package.rglob("*.kernel")]) == 2
    edit("_LABELS_PER_BLOCK = 1 << 16", "_LABELS_PER_BLOCK = 1 << 17")
    assert probe([3, 2], **options) == "[3.0, 2.0] 1"
    edit('"multiply": operator.mul', '"multiply": operator.truediv')
    assert probe([2], **options) == "[0.5] 1"
    edit('_operator("fdiv"', '_operator("fadd"')
    assert probe([2], **options) == "[3.0] 2"


def test_a_key_follows_globals_closures_defaults_and_classes():
    source = """
class Options:
    def get(self): return 1
LIMIT = 2
def helper(x, scale=3): return [x * scale + LIMIT + Options().get() for _ in {"a", "b"}]
def build(offset): return lambda x: helper(x) + offset + 4
"""

    def key(text, offset=5):
        exec(text, namespace := {"__name__": "example"})
        return cache.key(namespace["build"](offset))

    assert key(source) == key("# A comment.\n" + source + "UNUSED = 1")
    keys = [key(source.replace(digit, "9")) for digit in "1234"]
    pairs = [NamedTuple("Pair", [(name, int)])(5) for name in "xy"]
    offsets = [5, 5.0, 0.0, -0.0, 1, True, (5,), *pairs, np.zeros(2000), np.eye(1, 2000, 900)[0]]
    keys += [key(source, offset) for offset in offsets]
    opaque = object()
    keys += [key(source, opaque), key(source, opaque)]
    assert len(set(keys)) == len(keys)


@pytest.mark.parametrize(
    "damage",
    [lambda x: b"", lambda x: x[: len(x) // 2], lambda x: x[:99] + bytes(99) + x[198:]],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_file_is_a_miss_and_is_replaced(folder, damage):
    cache.write("name", content := bytes(range(256)))
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cache.read("name") is None
    cache.write("name", content)
    assert cache.read("name") == content


def test_a_file_under_another_name_is_a_miss(folder):
    cache.write("name", b"code")
    (folder / "name.kernel").rename(folder / "other.kernel")
    assert cache.read("other") is None


def test_kernels_run_with_a_damaged_or_unreadable_cache(tmp_path):
    probe([2], tmp_path)
    first, second = tmp_path.rglob("*.kernel")
    first.write_bytes(first.read_bytes()[:-100])
    second.unlink()
    second.mkdir()  # permissions do not stop root, but this does
    assert probe([2], tmp_path) == "[2.0] 2"
    assert probe([2], tmp_path) == "[2.0] 1"
    assert len([*tmp_path.rglob("*.kernel")]) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_kernels_run_on_a_full_disk(tmp_path):
    limit = """
    import resource, sys
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))
    """
    code = limit + COUNTING + LOOPS.format(factors=[2])
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "[2.0] 2"
    assert not [*tmp_path.rglob("*.kernel")]


def test_the_next_folder_is_used_if_one_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(cache, "_folders", lambda: [tmp_path / "file" / "a", tmp_path / "b"])
    cache.write("name", b"code")
    assert cache.read("name") == b"code"


def test_the_oldest_code_makes_room_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3500)
    folder.mkdir()
    (folder / "notes.txt").write_bytes(bytes(9000))
    for number in range(6):
        cache.write(str(number), bytes(1000))
        os.utime(folder / f"{number}.kernel", (number, number))
    assert sorted(path.stem for path in folder.iterdir()) == ["3", "4", "5", "notes"]


def test_two_kinds_of_processor_fill_one_cache_at_once(tmp_path):
    code = """
    import tinygrad_lite as tl
    from tinygrad_lite.kernels import settings

    tl.manual_seed(0)
    lstm, x = tl.nn.LSTM(8, 64), tl.rand(5, 3, 8)
    with tl.no_grad():
        fast = lstm(x)[0]
        settings.enabled = False
        print((fast - lstm(x)[0]).abs().max().item() < 1e-5, len(compiled))
    """

    def run(avx512):
        options = {"NUMBA_CACHE_DIR": str(tmp_path), "TINYGRAD_LITE_AVX512": avx512}
        return run_python(COUNTING + code, **options)

    with ThreadPoolExecutor(2) as executor:
        assert all(output.startswith("True") for output in executor.map(run, "01"))
    assert [run("0"), run("1")] == ["True 0", "True 0"]


def test_code_for_other_features_is_never_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("TINYGRAD_LITE_AVX512", "1")  # or the target is a fixed one, not the host
    other = """
    from llvmlite import binding
    features = binding.get_host_cpu_features()
    name = "popcnt" if "popcnt" in features else "crc"
    features[name] = not features.get(name)
    binding.get_host_cpu_features = lambda: features
    """
    probe([2], tmp_path)
    code = other + COUNTING + LOOPS.format(factors=[2])
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "[2.0] 2"
