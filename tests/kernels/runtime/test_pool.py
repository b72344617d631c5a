import os
import threading

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.kernels.loops import run_loop
from tests.kernels.training import new_model, train
from tests.support import run_python
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.kernels.matmul.products import matmul
from tinygrad_lite.kernels.rows.sums import total


def test_results_are_identical_for_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(settings, "enabled", True)
    monkeypatch.setattr(settings, "threads", 1)
    x = np.random.default_rng(0).normal(size=(803, 611)).astype(np.float32)
    loop, results = Loop(lambda x: [x, -x], summed=True), []
    for threads in (1, 2, 3, 7):
        tl.set_num_threads(threads)
        arrays = [matmul(x, x.T), *(total(x, axes) for axes in [(0,), (1,), (0, 1)])]
        results.append(
            [run_loop(loop, [x])[0], train(*new_model()), *(array.tobytes() for array in arrays)]
        )
        if threads > 1:
            workers = [t for t in threading.enumerate() if t.name.startswith("tinygrad_lite")]
            assert len(workers) == threads - 1
    assert all(result == results[0] for result in results)


# These run in their own process, so that a hang or an abort fails one test only.


def test_training_from_several_threads_while_the_pool_is_resized():
    code = """
        from concurrent.futures import ThreadPoolExecutor, wait
        import tinygrad_lite as tl
        from tests.kernels.training import new_model, train

        models = [new_model() for _ in range(12)]
        with ThreadPoolExecutor(4) as executor:
            runs = [executor.submit(train, *model) for model in models]
            while wait(runs, timeout=0.02).not_done:
                tl.set_num_threads(tl.get_num_threads() % 3 + 1)
        alone = train(*new_model())
        print(all(run.result() == alone for run in runs))
    """
    assert run_python(code, OMP_NUM_THREADS="3", TINYGRAD_LITE_KERNELS="1") == "True"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_training_in_forked_children_while_the_parent_is_idle_or_training():
    code = """
        import os, signal
        from concurrent.futures import ThreadPoolExecutor
        from tests.kernels.training import new_model, train

        def child_agrees():
            if os.fork() == 0:
                signal.alarm(100)  # a child that hangs must not outlive the test
                os._exit(train(*new_model()) != alone)
            return os.wait()[1] == 0

        alone = train(*new_model())
        after_training = child_agrees()
        models = [new_model() for _ in range(8)]
        with ThreadPoolExecutor(1) as executor:
            runs = [executor.submit(train, *model) for model in models]
            during_training = all(child_agrees() for _ in range(3))
        print(after_training, during_training, all(run.result() == alone for run in runs))
    """
    assert run_python(code, OMP_NUM_THREADS="3", TINYGRAD_LITE_KERNELS="1") == "True True True"
