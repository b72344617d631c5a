"""What needs only one rank. `tests/distributed` runs jobs of several."""

import pytest

from tests.support import run_python

COPY = """
import copy, pickle
import tinygrad_lite as tl
tl.distributed.init_process_group()
model, x = tl.nn.parallel.DistributedDataParallel(tl.nn.Linear(2, 3)), tl.ones(2)
model.compile()
for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
    assert not twin._call_hooks
    assert twin(x).equal(model.module(x))
"""


def test_copies_of_a_compiled_model_are_not_compiled():
    pytest.importorskip("mpi4py")
    run_python(COPY)
