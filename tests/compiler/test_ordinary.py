import warnings

import pytest

import tinygrad_lite as tl
from tests.compiler.ordinary import STEPS, USES
from tests.compiler.twins import check_twins
from tinygrad_lite.compiler.runtime.program import Program

CASES = STEPS | {f"module_{name}": make for name, make in USES.items()}
# They change Python's state, or branch on a tensor's values.
EAGER = {"warm_up", "scheduler", "history", "skips_bad_batches"}


@pytest.mark.parametrize("name", CASES)
def test_ordinary_code_is_replayed_and_gives_eager_results(name, monkeypatch):
    runs, run = [], Program.run
    monkeypatch.setattr(Program, "run", lambda *given: runs.append(1) or run(*given))
    replayed = []

    def program(compile):
        model, step = CASES[name](compile)
        for number in range(9):
            before = len(runs)
            yield step(tl.randn(4, 8), tl.randint(0, 3, (4,)), number)
            replayed.append(len(runs) > before)
        yield [*model.state_dict().values()]

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_twins(program, fullgraph=False, tolerance=1e-4)
    assert all(replayed[-3:]) == (name not in EAGER), " ".join(str(x.message) for x in caught)
