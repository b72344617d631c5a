import numpy as np
import pytest

from tinygrad_lite.benchmark.case import OURS, Case
from tinygrad_lite.benchmark.runner import Result, check_agreement

CASE = Case("group", "name", {OURS: None, "torch": None})


@pytest.mark.parametrize("theirs", [[1.0, 2.1], [1.0, np.nan], [1.0]])
def test_a_peer_with_another_result_stops_the_run(theirs):
    with pytest.raises(RuntimeError, match="torch got"):
        check_agreement(CASE, {OURS: [np.array([1.0, 2.0])], "torch": [np.array(theirs)]})


def test_the_speedup_is_over_the_fastest_peer_and_ignores_references():
    seconds = {OURS: 1.0, "torch": 4.0, "jax.jit": 3.0, "NumPy copy": 0.5}
    assert Result("group", "name", seconds, ["torch", "jax.jit"]).speedup == 3
