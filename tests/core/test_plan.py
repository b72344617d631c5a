"""A plan never outlives what it assumed, and plans take bounded memory."""

import contextlib
import gc
import itertools
import sys
import tracemalloc
import weakref

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.kernels.layouts import LAYOUTS
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.kernels import settings as kernel_settings
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import plans
from tinygrad_lite.kernels.runtime.buffers import UnplannableError
from tinygrad_lite.kernels.runtime.routine import Routine

CALLS = [
    "x + y", "x * n", "n - x", "x / n", "x ** n", "x.add(y, alpha=n)", "x.clone().mul_(n)",
    "x.clone().add_(y)", "x.clamp(max=n)", "x.masked_fill(y > 0, n)", "tl.where(y > 0, n, 0)",
    "x.sigmoid() * y", "x > n", "x @ y.mT", "F.linear(x, y, y[:, 0])", "x.sum(n)",
    "x.mean(n, True)",
    "x.softmax(n)", "x.logsumexp(n)", "x.amax(n)", "x.std(n)", "x.cumsum(n)", "x.reshape(n, -1)",
    "x.transpose(0, n)", "x[n]", "tl.cat([x, y], n)", "tl.stack([x, y], n)", "x.to(y.dtype)",
    "F.mse_loss(x, y)", "F.huber_loss(x, y, 'none', n)", "F.layer_norm(x, x.shape[1:], eps=n)",
    "F.cross_entropy(x, y.argmax(1), label_smoothing=n)", "F.leaky_relu(x, n)",
    "F.cross_entropy(x, y.argmax(1), ignore_index=n)", "F.pad(x, (1, n), value=n)",
]  # fmt: skip

operands = st.tuples(
    st.sampled_from(["float32", "float32", "float64", "int64"]),
    st.sampled_from(list(LAYOUTS)),
    st.booleans(),
)
circumstances = st.fixed_dictionaries({
    "shape": st.sampled_from([(2, 3), (3, 2), (1, 3), (6, 1)]),
    "x": operands,
    "y": operands,
    "n": st.sampled_from([1, 1.0, True, 0, 0.0, -0.0, False, -1, 0.5, 2, 1e300, np.float32(1)]),
    "grad_enabled": st.booleans(),
    "default": st.sampled_from([tl.float32, tl.float64]),
    "threads": st.sampled_from([1, 2]),
    "kernels": st.booleans(),
})  # fmt: skip


@contextlib.contextmanager
def switches(default, threads, kernels):
    before = tl.get_default_dtype(), tl.get_num_threads(), kernel_settings.enabled
    tl.set_default_dtype(default), tl.set_num_threads(threads)
    kernel_settings.enabled = kernels
    try:
        yield
    finally:
        tl.set_default_dtype(before[0]), tl.set_num_threads(before[1])
        kernel_settings.enabled = before[2]


def outcome(call, case):
    """Return the bits, layouts and gradients that a call gives, or the kind of its error."""
    names = {"tl": tl, "F": F, "n": case["n"]}
    for seed, name in enumerate("xy"):
        dtype, layout, wanted = case[name]
        values = (3 * np.random.default_rng(seed).normal(size=case["shape"])).astype(dtype)
        names[name] = tl.from_numpy(LAYOUTS[layout](values))
        names[name].requires_grad_(wanted and dtype != "int64")
    try:
        with tl.set_grad_enabled(case["grad_enabled"]):
            result = eval(call, names)
        if result.requires_grad:
            result.backward(tl.ones_like(result))
    except (RuntimeError, TypeError, ValueError, IndexError, OverflowError) as error:
        return type(error)
    found = [x for x in (result, names["x"].grad, names["y"].grad) if x is not None]
    assert all(x.shape == x.numpy(force=True).shape for x in found)
    return [(x.dtype, x.shape, x.stride(), x.numpy(force=True).tobytes()) for x in found]


@pytest.mark.parametrize("call", CALLS)
@settings(max_examples=10)
@given(first=circumstances, changes=st.lists(st.tuples(circumstances, st.data()), max_size=6))
def test_a_warm_plan_gives_what_a_fresh_one_does(call, first, changes):
    cases = [first]
    for other, data in changes:  # one thing changes at a time, which is when a key could miss it
        name = data.draw(st.sampled_from(["n", "n", *other]))
        cases.append(cases[-1] | {name: other[name]})
    warm = []
    with contextlib.ExitStack() as stack:
        for case in cases:
            stack.enter_context(switches(case["default"], case["threads"], case["kernels"]))
            warm.append([outcome(call, case), outcome(call, case)])
    for case, found in zip(cases, warm, strict=True):
        with switches(case["default"], case["threads"], case["kernels"]):
            plans.clear()
            assert found == [outcome(call, case)] * 2, case


def test_options_are_told_apart_by_type_and_sign():
    seen = []
    op = Op("look", lambda x, option: x, check=lambda x, option: seen.append(option))
    options = [1, 1.0, True, 0.0, -0.0, (1,), (1.0,), [1], ((True,),), ((1,),), slice(1), None]
    for option in options * 2:
        apply(op, tl.ones(1), option)
    assert list(map(repr, seen)) == list(map(repr, options))


def test_a_number_that_changes_makes_no_new_plan():
    x = tl.ones(3)
    x * 0.5, x.add_(x * 0.5, alpha=0.5)
    used = plans._used
    for step in range(100):
        x * (step + 0.5), x.add_(x * 0.5, alpha=step + 0.5)
    assert plans._used == used


def test_new_data_gets_a_new_plan():
    x = tl.ones(2, 3)
    x * 2
    x.data = tl.ones(50, 70, dtype=tl.float64).t()
    assert (x * 2).sum() == 7000
    assert x.t_().shape == (x * 2).shape == (50, 70)


def test_memory_stays_bounded_over_100_000_shapes(monkeypatch):
    monkeypatch.setattr(plans, "BUDGET", 1 << 20)
    whole = tl.ones(400, 250, requires_grad=True)

    def blocks_after(rows):
        for row, columns in itertools.product(rows, range(1, 251)):
            part = whole[:row, :columns].t()
            if columns % 50 == 0:
                (part * 2).sum().backward()
        gc.collect()
        return sys.getallocatedblocks()

    assert -blocks_after(range(1, 11)) + blocks_after(range(11, 401)) < plans.BUDGET / 64


def test_the_budget_counts_what_plans_take():
    (tl.ones(2, 2, requires_grad=True) * 2).sum(0).sum().backward()
    plans.clear()
    tracemalloc.start()
    try:
        for rows in range(1, 300):
            (tl.ones(rows, 2, requires_grad=True) * 2).sum(0).sum().backward()
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < plans._used
    finally:
        tracemalloc.stop()


def test_a_plan_cannot_read_or_write_values():
    def doubled(planner, x):
        with pytest.raises(UnplannableError):
            np.asarray(x)
        with pytest.raises(UnplannableError):
            np.add(x, x, out=x)
        tried.append(x.shape)
        return bool(x)

    tried, routine = [], Routine(lambda x: x * 2, plan=doubled)
    assert [routine(np.ones(2)).tolist() for _ in range(2)] == [[2, 2]] * 2
    assert tried == [(2,)]


def test_a_plan_keeps_its_constants_when_the_others_are_dropped(monkeypatch):
    monkeypatch.setattr(plans, "BUDGET", 0)
    held = []

    def plan(planner, x):
        held.append(weakref.ref((ones := planner.constant(np.ones(x.shape), x.dtype))._array))
        return copies.copy(ones)

    for size in (3, 1 << 18):
        run = Routine(plan=plan).choose([x := np.zeros(size, np.float32)])
        gc.collect()
        assert held[-1]() is not None
        assert run(x).sum() == size
