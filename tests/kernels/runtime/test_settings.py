import os

import pytest

import tinygrad_lite as tl
from tests.support import run_python
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.runtime.settings import MAX_THREADS, _default_thread_count


def test_set_and_get_num_threads(monkeypatch):
    monkeypatch.setattr(settings, "threads", 1)
    tl.set_num_threads(3)
    for count in (0, -1, MAX_THREADS + 1):
        with pytest.raises(RuntimeError, match=f"got {count}"):
            tl.set_num_threads(count)
    with pytest.raises(TypeError):
        tl.set_num_threads(2.0)
    assert tl.get_num_threads() == 3


@pytest.mark.parametrize(("text", "count"), [("5", 5), (" 4,2", 4)])
def test_omp_num_threads_is_the_default(monkeypatch, text, count):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    assert _default_thread_count() == count


@pytest.mark.parametrize("text", ["", "0", "-1", "many"])
def test_unusable_omp_num_threads_gives_the_available_cores(monkeypatch, text):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 5}, raising=False)
    assert _default_thread_count() == 3


def test_import_is_light_and_reads_the_environment():
    code = """
        import sys, threading, tinygrad_lite as tl
        heavy = {"llvmlite", "scipy", "torch"} & set(sys.modules)
        print(sorted(heavy), tl.get_num_threads(), threading.active_count())
    """
    assert run_python(code, OMP_NUM_THREADS="3", TINYGRAD_LITE_KERNELS="1") == "[] 3 1"


def test_training_with_kernels_off_never_imports_llvm():
    code = """
        import sys
        from tests.kernels.training import new_model, train
        losses = train(*new_model())[0]
        print(losses[-1] < losses[0], "llvmlite" in sys.modules)
    """
    assert run_python(code, TINYGRAD_LITE_KERNELS="0") == "True False"
