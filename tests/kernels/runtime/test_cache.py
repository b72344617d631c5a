import shutil

import pytest

from tests.support import ROOT, run_python

# The two formulas differ only in a constant, so a mix-up in the cache would show.
PROBE = """
    import numpy as np
    from tinygrad_lite.kernels.compiled import cache
    from tinygrad_lite.kernels.pointwise import Loop

    x = np.ones(3, np.float32)
    results = [Loop(lambda x: [x * factor])([x])[1][0].item(0) for factor in {factors}]
    hits = sum(len(dispatcher.stats.cache_hits) for _, dispatcher in cache._entry_points.values())
    print(results, hits)
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package with nothing compiled."""
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "tinygrad_lite", tmp_path / "tinygrad_lite", ignore=ignored)


def probe(package, factors):
    home = str(package.parent / "home")
    folders = {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    return run_python(PROBE.format(factors=factors), cwd=package.parent, **folders)


def test_a_second_process_loads_kernels_until_a_helper_is_edited(package):
    assert probe(package, [2]) == "[2.0] 0"
    assert probe(package, [3, 2]) == "[3.0, 2.0] 1"
    before = set(package.rglob("*.nb[ic]"))
    assert len(before) == 4  # an index and the code, for each formula

    helper = package / "kernels" / "compiled" / "lanes.py"
    helper.write_text(helper.read_text().replace('"fmul"', '"fdiv"'))
    assert probe(package, [2]) == "[0.5] 0"
    after = set(package.rglob("*.nb[ic]"))
    assert len(after) == 2
    assert not after & before


def test_a_kernel_whose_code_was_deleted_is_compiled_again(package):
    probe(package, [2])
    (code,) = package.rglob("*.nbc")
    code.unlink()
    assert probe(package, [2]) == "[2.0] 0"


def test_kernels_run_where_no_cache_can_be_written(package):
    # Permissions do not stop root, but a file where a folder should be does.
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    (package.parent / "home").touch()
    assert probe(package, [2]) == "[2.0] 0"
    assert not list(package.parent.rglob("*.nbi"))
