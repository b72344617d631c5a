import os
import time

import pytest

import tinygrad_lite as tl
import tinygrad_lite.multiprocessing as mp

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def test_each_process_gets_its_index():
    results = mp.get_context("fork").SimpleQueue()
    mp.spawn(lambda index, x: results.put(x + index), (tl.ones(1),), 2, start_method="fork")
    assert sorted(results.get().item() for _ in range(2)) == [1, 2]


@pytest.mark.parametrize(
    ("fail", "kind", "message"),
    [
        (lambda: 1 / 0, mp.ProcessRaisedException, "ZeroDivisionError"),
        (lambda: os._exit(4), mp.ProcessExitedException, "exit code 4"),
    ],
)
def test_one_failure_ends_them_all(fail, kind, message):
    with pytest.raises(kind, match=message) as caught:
        mp.spawn(lambda index: fail() if index else time.sleep(60), nprocs=2, start_method="fork")
    assert caught.value.error_index == 1
    assert not mp.active_children()


def test_shared_memory_is_refused():
    for share in (tl.ones(1).share_memory_, tl.nn.Linear(1, 1).share_memory):
        with pytest.raises(NotImplementedError, match="no shared memory"):
            share()
