"""Floats that change, and the results of `.item()`."""

import json
import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.compiler.twins import check_twins
from tinygrad_lite.compiler.guards.watcher import Watcher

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
        "x * tl.tensor(np.ones(3, np.float32) * a)",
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


class Options:
    rate = 1.0


def holders():
    """Return ways to keep a float: how to read it, and how to set it and give the arguments."""
    options, table, scope, cell = Options(), {"a": 0.0}, {"a": 0.0}, 0.0

    def set_cell(value):
        nonlocal cell
        cell = value

    return {
        "attribute": (lambda: options.rate, lambda a: setattr(options, "rate", a)),
        "item": (lambda: table["a"], lambda a: table.update(a=a)),
        "global": (eval("lambda: a", scope), lambda a: scope.update(a=a)),
        "cell": (lambda: cell, set_cell),
        "dict argument": (lambda given: given["a"], lambda a: [{"a": a}]),
        "tuple argument": (lambda given: given[1][0], lambda a: [(1, (a, 2.0))]),
    }


@pytest.fixture
def captures(monkeypatch):
    made, run = [], Watcher.run
    monkeypatch.setattr(Watcher, "run", lambda *given: made.append(1) or run(*given))
    return made


@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize("holder", holders())
def test_a_float_is_an_input_wherever_it_is_kept(holder, fullgraph, captures):
    def program(compile):
        read, store = holders()[holder]
        compiled = compile(lambda x, *given: (x / read(*given), 1 - read(*given)))
        for value in VALUES * 2:
            given = store(value) or []
            yield compiled(tl.randn(3), *given)
            assert type(read(*given)) is float

    (compiled,) = check_twins(program, fullgraph)
    assert compiled._budget.replays == 20 - len(captures) >= 16


@pytest.mark.parametrize("holder", holders())
def test_a_kept_float_that_is_looked_at_gives_eager_results(holder):
    def program(compile):
        read, store = holders()[holder]
        compiled = compile(lambda x, *given: x * read(*given) if read(*given) > 1 else x.sin())
        for value in VALUES * 2:
            yield compiled(tl.randn(3), *(store(value) or []))

    check_twins(program)


def test_a_float_that_is_looked_at_leaves_the_others_free():
    def program(compile):
        layer = tl.nn.LeakyReLU()
        compiled = compile(lambda x, a: layer(x) * a)
        for layer.negative_slope in VALUES[:4]:
            for value in VALUES * 2:
                yield compiled(tl.randn(3), value)

    assert check_twins(program)[0]._budget.replays > 70


@pytest.mark.parametrize("change", [lambda a: a * 0.5, lambda a: 0.25])
def test_a_call_that_sets_a_changing_float_does_so_each_time(change):
    options = Options()

    def function(x):
        result = x * options.rate
        if x.ndim:
            options.rate = change(options.rate)
        return result

    compiled = tl.compile(function)
    for options.rate in VALUES * 60:
        compiled(tl.ones(()))

    def call(value):
        options.rate = value
        return compiled(tl.ones(1)).item(), options.rate

    values = [0.25, 0.25, *map(float, range(20))]
    with pytest.warns(UserWarning, match="changes a float"):
        results = [*map(call, values)]
    assert results == [(value, change(value)) for value in values]


def test_a_dict_that_is_both_given_and_reached_may_become_two():
    def program(compile):
        table = {"a": 0.0}
        compiled = compile(lambda x, given: x * given["a"] + table["a"])
        for table["a"] in VALUES:
            yield compiled(tl.ones(()), table)
        for value in VALUES:
            yield compiled(tl.ones(()), {"a": value})

    check_twins(program)


@pytest.mark.parametrize("fullgraph", [False, True])
def test_a_step_may_read_its_scheduled_learning_rate(fullgraph):
    def program(compile):
        w = tl.ones(2, requires_grad=True)
        optimizer = tl.optim.SGD([w], 0.1)

        @compile
        def step():
            optimizer.zero_grad()
            (w.square().sum() * optimizer.param_groups[0]["lr"]).backward()
            optimizer.step()

        for optimizer.param_groups[0]["lr"] in VALUES:
            step()
            yield w

    check_twins(program, fullgraph)


def test_an_error_leaves_a_real_float_behind():
    options = Options()
    compiled = tl.compile(lambda x: (x * options.rate).view(2), fullgraph=True)
    for options.rate in VALUES:
        compiled(tl.ones(2))
    with pytest.raises(RuntimeError):
        compiled(tl.ones(3))
    assert type(options.rate) is float


@pytest.mark.filterwarnings("ignore:compile")
@pytest.mark.parametrize(
    ("build", "read"),
    [
        (lambda a: [[[[[a]]]]], lambda x: x[0][0][0][0][0]),
        (lambda a: SimpleNamespace(pair=(a, 1), a=a), lambda x: x.a),
        (lambda a: {a: 1, "last": 2}, lambda x: next(iter(x))),
        (lambda a: slice(a), lambda x: x.stop),
    ],
)
def test_a_result_holds_the_real_float_of_its_own_call(build, read):
    compiled = tl.compile(lambda x, a: (x * a, build(a)))
    for value in VALUES:
        found = read(compiled(tl.ones(()), value)[1])
        assert (type(found), found) == (float, value)


@pytest.mark.filterwarnings("ignore:compile")
def test_a_float_that_is_stored_in_an_optimizer_stays_real():
    w, options = tl.ones(2, requires_grad=True), Options()
    optimizer = tl.optim.SGD([w], 0.1)
    group = optimizer.param_groups[0]

    @tl.compile
    def step():
        group["lr"] = options.rate
        w.sum().backward()
        optimizer.step()

    for value in VALUES:
        group["lr"] = options.rate = value
        step()
        assert type(group["lr"]) is float


def test_another_thread_never_meets_a_stand_in(monkeypatch):
    options, seen, run = Options(), set(), Watcher.run
    monkeypatch.setattr(Watcher, "run", lambda *x: seen.add(type(options.rate)) or run(*x))
    compiled = tl.compile(lambda x: x * options.rate, fullgraph=True)
    with ThreadPoolExecutor(1) as pool:
        for options.rate in VALUES:
            assert pool.submit(compiled, tl.ones(())).result() == options.rate
    assert seen == {float}


@pytest.mark.parametrize("period", [1, 20])
def test_a_function_that_keeps_changing_is_soon_left_alone(period, captures):
    compiled, x = tl.compile(lambda x, n: x * n), tl.ones(())
    with pytest.warns(UserWarning, match="keeps changing"):
        assert all(compiled(x, n // period).item() == n // period for n in range(3000))
    assert len(captures) == 5
    assert all(compiled(x, -1).item() == -1 for _ in range(1600))
    assert len(captures) == 6
    assert compiled._budget.replays > 400


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("batches", [2, 10, 100])
def test_a_few_kinds_of_call_that_recur_are_all_replayed(batches):
    model = tl.nn.Sequential(tl.nn.Linear(2, 2), tl.nn.Dropout())
    compiled = tl.compile(model)
    for _ in range(4):
        misses = compiled._compiled._budget.misses
        for training, last in ((True, 3), (False, 2)):
            with tl.set_grad_enabled(training):
                for size in [4] * batches + [last]:
                    compiled.train(training)(tl.ones(size, 2))
        compiled.eval()(tl.ones(1, 2))
    assert compiled._compiled._budget.misses == misses


def test_short_batches_are_replayed_in_a_step_that_returns_a_number():
    compiled = tl.compile(lambda x: x.sum().item())
    for _ in range(4):
        misses = compiled._budget.misses
        for size in [8] * 10 + [5] + [16] * 3 + [3]:
            assert compiled(tl.ones(size)) == size
    assert compiled._budget.misses == misses


def test_replays_begin_soon_after_a_warm_up():
    compiled = tl.compile(lambda x, n: x * n)
    assert all(compiled(tl.ones(()), min(n, 100)) == min(n, 100) for n in range(300))
    assert compiled._budget.replays > 150


@pytest.mark.parametrize("function", [lambda x: x.tolist(), tl.nn.Module()])
def test_the_warning_points_at_the_users_call(function):
    if isinstance(function, tl.nn.Module):
        function.forward = lambda x: x.tolist()
    with pytest.warns(UserWarning, match="runs eagerly") as caught:
        tl.compile(function)(tl.ones(()))
    assert caught[0].filename == __file__


def test_numbers_pass_through_inference_with_packed_weights():
    def program(compile):
        layer = tl.nn.Linear(256, 256).requires_grad_(False)
        compiled = compile(
            lambda x, a: ((layer(x) * a).relu().mean().item(), layer(x).max().item())
        )
        for value in VALUES * 2:
            yield compiled(tl.randn(4, 256), value)

    check_twins(program)
