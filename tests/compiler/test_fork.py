import os
import signal

import pytest

import tinygrad_lite as lite
from tinygrad_lite.compiler.runtime import replay


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_replays_though_its_parent_was_in_a_replay():
    double, x, before = lite.compile(lambda x: x * 2), lite.ones(2), set(replay._REPLAYS)
    for _ in range(3):
        double(x)
    (made,) = set(replay._REPLAYS) - before
    with made._lock:
        if not (child := os.fork()):
            status = 1
            try:
                signal.alarm(20)
                status = int(double(x).tolist() != [2, 2])
            finally:
                os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
