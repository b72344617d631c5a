import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pytest

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.runtime import calls, pool
from tinygrad_lite.kernels.runtime.launch import kernel, table_function, table_runner
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.vectors import given, reserve

F32, F64 = np.dtype(np.float32), np.dtype(np.float64)
LITERAL, NOTHING = -1, (-1, 0)


@inline
def _scale(start, stop, x, options):
    (factor, offset), out = options
    total = 0.0
    for at in range(start, stop):
        total += x[at] * factor + offset
        if given(out):
            out[at] = x[at] * factor + offset
    return total


@pytest.fixture(scope="module")
def scale():
    return kernel(_scale, [F64, [[float, int], F64]])


def row(scale, count, x, factor, out, total=NOTHING, divisor=NOTHING, itemsize=8, grain=16):
    pairs = [total, divisor, x, factor, (LITERAL, 1), out]
    return [scale.address, count, grain, itemsize, 4, *np.ravel(pairs)]


def table(*rows, release=0):
    return np.array([len(rows), release, *(word for each in rows for word in each)], np.int64)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("count", [0, 1, 16, 17, 50_000])
def test_a_call_sums_the_blocks(scale, count, threads, monkeypatch):
    monkeypatch.setattr(settings, "threads", threads)
    x, out = np.arange(float(count)), np.zeros(count)
    assert scale(count, 16, x, ((2, np.int32(-1)), out)) == (2 * x - 1).sum()
    assert out.tolist() == (2 * x - 1).tolist()
    assert scale(count, 16, x, ((-1.0, np.True_), None)) == (1 - x).sum()
    assert scale.kinds == (F64, float, int, F64)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((np.ones(1),), TypeError),
        (([1.0], ((1.0, 0), None)), TypeError),
        ((np.ones(1), ((1.0,), None)), TypeError),
        ((np.ones(1), (1.0, None)), TypeError),
        ((np.ones(1), (("1", 0), None)), TypeError),
        ((np.ones(1), ((1.0, None), None)), TypeError),
        ((np.ones(1), ((1.0, 2**64), None)), OverflowError),
    ],
)
def test_bad_arguments_are_refused(scale, arguments, error):
    with pytest.raises(error):
        scale(1, 1, *arguments)


def test_named_tuples_keep_their_fields():
    class Axis(NamedTuple):
        size: int
        step: float

    class Grid(NamedTuple):
        rows: Axis
        columns: Axis

    @inline
    def body(start, stop, grid):
        for _ in range(start, stop):
            grid = Grid(grid.columns, grid.rows._replace(size=grid.rows.size + 1))
        return grid.rows.size * grid.columns.step

    swap = kernel(body, [Grid(Axis(int, float), Axis(int, float))])
    grid = Grid(Axis(2, 0.5), Axis(7, 10.0))
    assert [swap(turns, 9, grid) for turns in (1, 2)] == [3.5, 30.0]


def test_threads_have_their_own_scratch_space(monkeypatch):
    monkeypatch.setattr(settings, "threads", 3)
    room = reserve(4096)

    @inline
    def body(start, stop, x, mark):
        space, faults = room(x), 0
        for at in range(32768):
            space[at] = mark + start
        for at in range(32768):
            faults += space[at] != mark + start
        return faults + space.address() % 64

    check = kernel(body, [F64, int])
    with ThreadPoolExecutor(4) as executor:
        assert not any(executor.map(lambda mark: check(32, 1, None, 100 * mark), range(16)))
    with pytest.raises(ValueError, match="may reserve"):
        kernel(lambda start, stop, x: reserve(1 << 20)(x)[0], [F64])


@pytest.mark.parametrize("release", [0, 1])
def test_a_table_runs_its_launches_in_order(scale, release, monkeypatch):
    monkeypatch.setattr(settings, "threads", 2)
    x, out, sums, mean = np.arange(101.0), np.zeros(100), np.zeros(2), np.zeros(2, F32)
    launches = table(
        row(scale, 100, x=(0, 8), factor=(1, 0), out=(2, 0), total=(3, 8)),
        row(scale, 100, (2, 0), (1, 0), out=(5, 8), total=(4, 0), divisor=(3, 8), itemsize=4),
        release=release,
    )
    operands = x, np.float32(2), out, sums, mean, None, "unused"
    assert table_runner()(pool.shared_state(), launches, *operands) == -1
    assert out.tolist() == (2 * x[1:] + 1).tolist()
    assert sums.tolist() == [0, out.sum()]
    assert mean.tolist() == [np.float32((2 * out + 1).sum() / out.sum()), 0]


def test_a_table_stops_at_a_total_that_is_not_finite(scale):
    launches = table(*(row(scale, 1, (0, 0), (1 + n, 0), (4, 8 * n)) for n in range(3)))
    out = np.zeros(3)
    assert table_runner()(None, launches, np.ones(1), 1, np.inf, 1, out) == 1
    assert out.tolist() == [2, np.inf, 0]


def test_a_table_refuses_bad_operands_before_it_writes(scale):
    launches = table(*(row(scale, 1, (0, 0), (1 + n, 0), (0, 0)) for n in range(2)))
    x = np.ones(1)
    for operands in [(x, 1.0, "two"), (x, 1.0)]:
        with pytest.raises(TypeError):
            table_runner()(None, launches, *operands)
    assert x[0] == 1


def test_a_table_may_be_of_any_length(scale):
    count, x = calls.MOST_WORDS + 1, np.zeros(1)
    launches = table(*(row(scale, 1, (0, 0), (1 + n, 0), (0, 0)) for n in range(count)))
    assert table_runner()(None, launches, x, *[1.0] * count) == -1
    assert x[0] == count


def test_a_table_function_makes_its_outputs_and_leaks_nothing(scale):
    launches = table(row(scale, 6, (0, 0), (1, 0), out=(2, 0), total=(3, 0), itemsize=4))
    outputs, x = [((2, 3), F64), ((), F32)], np.arange(6.0)
    one, both = table_function(launches, outputs, 2), table_function(launches, outputs, (3, 2))
    total, out = both(x, 2)
    assert (total.shape, total.dtype, total) == ((), F32, 36)
    assert out.tolist() == one(x, 2).tolist() == [[1, 3, 5], [7, 9, 11]]
    assert out.flags.owndata
    plain = np.empty(1)
    assert sys.getrefcount(out) == sys.getrefcount(plain)

    before = sys.getrefcount(F32), sys.getrefcount(x)
    for _ in range(100):
        one(x, 2), both(x, 2)
        assert both(x, np.nan) is None
        with pytest.raises(TypeError):
            both(x, "two")
    assert (sys.getrefcount(F32), sys.getrefcount(x)) == before
