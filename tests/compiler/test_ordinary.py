import warnings

import pytest

import tinygrad_lite as tl
from tests.compiler.ordinary import STEPS, USES
from tests.compiler.twins import check_twins
from tinygrad_lite.compiler.runtime.program import Program

EAGER = set()


@pytest.mark.parametrize(
    ("name", "make"), [*STEPS.items(), *((f"module_{name}", x) for name, x in USES.items())]
)
def test_ordinary_code_is_replayed_and_gives_eager_results(name, make, monkeypatch):
    runs, run = [], Program.run
    monkeypatch.setattr(Program, "run", lambda *given: runs.append(1) or run(*given))
    replayed = []

    def program(compile):
        model, step = make(compile)
        for number in range(9):
            before = len(runs)
            yield step(tl.randn(4, 8), tl.randint(0, 3, (4,)), number)
            replayed.append(len(runs) > before)
        yield [*model.state_dict().values()]

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_twins(program, fullgraph=False, tolerance=1e-4)
    assert all(replayed[-3:]) == (name not in EAGER), " ".join(str(x.message) for x in caught)
