"""Float arguments that change, and the results of `.item()`."""

import json
import math
import warnings

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.compiler.twins import check_twins
from tinygrad_lite.compiler.compiled import Compiled

VALUES = [0.3, 0.7, 1.1, 1.9, 2.3, 0.2, 3.7, 0.1, 5.3, 0.6]


@pytest.mark.parametrize("dtype", [tl.float32, tl.float64])
def test_a_changing_float_is_an_input(dtype):
    def function(x, a, b):
        return (a * x + x * a - x / b + (1 - a) / x - b**2 + (x - a)).sum(), -a * 2, b

    def program(compile):
        compiled = compile(function)
        for value in [*VALUES * 5, 1e60, math.nan]:
            x = tl.rand(3, dtype=dtype, requires_grad=True)
            total, *numbers = compiled(x, value, b=value + 1)
            assert [*map(type, numbers)] == [float, float]
            yield total, numbers, tl.autograd.grad(total, x)

    (compiled,) = check_twins(program)
    assert len(compiled._replays) == 3


@pytest.mark.parametrize(
    "expression",
    [
        "x * math.exp(a)",
        "x * (2 if a > 1 else 3)",
        "x * max(a, 1.0)",
        "x * int(a)",
        "x * round(a, 0)",
        "x * np.sqrt(a)",
        "x * (np.float64(2) * a)",
        "x * len('%g' % (a * 10))",
        "x * a if type(a) is float else x",
        "x * a if isinstance(a, float) else x",
        "x * a.is_integer()",
        "x * 2**a",
        "x.abs() ** a",
        "x.clamp(max=a)",
        "x.long() * a",
        "x.half() * a",
        "x * tl.tensor([a, a, 1.0])",
        "x + tl.full((3,), a)",
        "tl.add(x, x, alpha=a)",
        "x > a",
        "x.clone().mul_(a)",
    ],
)
@pytest.mark.parametrize("source", ["given", "item"])
def test_any_use_of_a_number_gives_eager_results(expression, source):
    def program(compile):
        scope = {"math": math, "np": np, "tl": tl}
        first = "a = a.item()" if source == "item" else "pass"
        exec(f"def function(x, a):\n {first}\n return {expression}", scope)
        compiled = compile(scope["function"])
        for value in VALUES:
            yield compiled(tl.randn(3) * 3, tl.tensor(value) if source == "item" else value)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "compile: function runs eagerly")
        check_twins(program, fullgraph=False)


def test_only_a_float_that_is_returned_at_once_is_replayed():
    def helper(x):
        return float(x)

    for function in (lambda x: max(float(x), 1.0), lambda x: max(helper(x), 1.0), math.exp):
        compiled = tl.compile(function)
        with pytest.warns(UserWarning, match="reads a tensor's values"):
            results = [compiled(tl.tensor(value)) for value in VALUES[2:]]
        assert results == [function(tl.tensor(value)) for value in VALUES[2:]]


def test_a_rare_branch_stores_real_numbers():
    log = []

    def function(x):
        metrics = {"loss": x.item(), "pair": (x.item(), 1)}
        if metrics["loss"] > 0.5:
            log.append(metrics)

    compiled = tl.compile(function)
    with pytest.warns(UserWarning, match="reads a tensor's values"):
        [compiled(tl.tensor(value)) for value in (0.0, 1.0)]
    assert json.dumps(log) == '[{"loss": 1.0, "pair": [1.0, 1]}]'


def test_division_by_zero_raises_in_a_replay():
    compiled = tl.compile(lambda x, a: x * (1 / a), fullgraph=True)
    assert [compiled(tl.ones(()), 2.0**n).item() for n in range(5)] == [0.5**n for n in range(5)]
    with pytest.raises(ZeroDivisionError):
        compiled(tl.ones(()), 0.0)


@pytest.mark.parametrize("period", [1, 20])
def test_a_function_that_keeps_changing_is_soon_left_alone(period, monkeypatch):
    captures, capture = [], Compiled._capture
    monkeypatch.setattr(Compiled, "_capture", lambda *given: captures.append(1) or capture(*given))
    compiled, x = tl.compile(lambda x, n: x * n), tl.ones(())
    with pytest.warns(UserWarning, match="keeps changing"):
        assert all(compiled(x, n // period).item() == n // period for n in range(4000))
    assert (len(captures), compiled._replays) == (12, [])


def test_numbers_pass_through_inference_with_packed_weights():
    def program(compile):
        layer = tl.nn.Linear(256, 256).requires_grad_(False)
        compiled = compile(
            lambda x, a: ((layer(x) * a).relu().mean().item(), layer(x).max().item())
        )
        for value in VALUES * 2:
            yield compiled(tl.randn(4, 256), value)

    check_twins(program)
