"""These run in their own process, so that each has a first kernel, and a hang fails one test."""

import os

import pytest

from tests.support import run_python

PRELUDE = """
    import os, signal, sys, threading
    import numpy as np
    import tinygrad_lite as tl

    a = tl.from_numpy(np.ones((300, 300), "f4"))
"""


def test_ctrl_c_during_first_kernels_interrupts_and_leaves_them_usable(tmp_path):
    code = """
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupted(moment, work):
        def press(frame, event, argument):
            if event == "call" and moment in f"{frame.f_code.co_filename} {frame.f_code.co_name}":
                sys.setprofile(None)
                signal.raise_signal(signal.SIGINT)

        try:
            sys.setprofile(press)
            work()
        except KeyboardInterrupt:
            return work()[0, 0].item()

    print(
        interrupted("executionengine.py <module>", lambda: a + a),
        interrupted("language.py for_loop", lambda: a @ a),
        interrupted("ffi.py __del__", lambda: a * a),
        interrupted("cache.py _prune", lambda: a - a),
        interrupted("finalize_object", lambda: a / a),
        tl.set_num_threads(3) or interrupted("threading.py start", lambda: a + a),
        threading.active_count(),
        signal.getsignal(signal.SIGINT) is signal.default_int_handler,
    )
    """
    output = run_python(PRELUDE + code, NUMBA_CACHE_DIR=str(tmp_path), TINYGRAD_LITE_KERNELS="1")
    assert output == "2.0 300.0 1.0 0.0 1.0 2.0 3 True"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_during_the_first_kernel_of_another_thread(tmp_path):
    code = """
    threading.Thread(target=lambda: a @ a).start()
    while "llvmlite" not in sys.modules:
        os.sched_yield()
    if os.fork() == 0:
        signal.alarm(100)  # a child that hangs must not outlive the test
        os._exit((a @ a)[0, 0].item() != 300)
    print(os.wait()[1])
    """
    output = run_python(PRELUDE + code, NUMBA_CACHE_DIR=str(tmp_path), TINYGRAD_LITE_KERNELS="1")
    assert output == "0"


def test_kernels_compile_and_run_on_threads_with_small_stacks(tmp_path):
    code = """
    def work():
        image, weight = tl.ones(2, 64, 16, 16), tl.ones(64, 64, 3, 3)
        print((a.T @ a)[0, 0].item(), tl.nn.functional.conv2d(image, weight)[0, 0, 0, 0].item())

    threading.stack_size(256 * 1024)  # the pool's workers inherit it
    threading.Thread(target=work).start()
    """
    options = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "1", "OMP_NUM_THREADS": "2"}
    assert run_python(PRELUDE + code, **options) == "300.0 576.0"
