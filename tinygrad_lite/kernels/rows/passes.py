"""The machine code of a formula on a row: as few passes along it as its sums and maxima allow.

A pass does every reduction whose operand is known by then, and a last one writes the gradient.
Cheap arithmetic is repeated in each pass that needs it. Costly results are kept.

Whatever is one number for a row, such as a sum or its logarithm, is worked out for several rows at
once, in neighbouring lanes. So are the passes, unless the rows are a band: then a pass goes along
each row in turn.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels.elementwise.loop import perform
from tinygrad_lite.kernels.elementwise.symbols import PREDICATES, Program
from tinygrad_lite.kernels.rows.symbols import AT_LABEL, IS_LABEL, LABEL, NUMBER, REDUCTIONS, ROW
from tinygrad_lite.kernels.rows.walk import CHUNK, Walk, band_kernel, gradient_scale, row_kernel
from tinygrad_lite.kernels.runtime.launch import Kernel
from tinygrad_lite.kernels.simd.elementary import multiply_add
from tinygrad_lite.kernels.simd.lanes import BIT, INT64, LANES, VECTOR_BYTES, Pointer
from tinygrad_lite.kernels.simd.language import inline
from tinygrad_lite.kernels.simd.running_sums import added, empty_sum, finished
from tinygrad_lite.kernels.simd.transposes import fold_rows
from tinygrad_lite.kernels.simd.vectors import (
    filled,
    first_lanes,
    gather,
    lane_numbers,
    larger,
    load,
    on_stack,
    prefetch,
    read,
    reserve,
    store,
    where,
    write,
)

KEPT_VECTORS = (1 << 19) // VECTOR_BYTES  # a row that needs more repeats its work instead
_kept_scratch = reserve(KEPT_VECTORS)
_square_scratch = reserve(LANES)
_BAND_CHUNK = CHUNK - 4  # as adding up the lanes rounds four times more
_CHEAP = frozenset(
    {"input", "+", "positive", "negative", "absolute", "add", "subtract", "multiply", "square"}
    | {"maximum", "minimum", "where", *PREDICATES}
)


class Schedule(NamedTuple):
    """When each instruction of a program runs. Its results are a value, and perhaps a gradient."""

    program: Program
    varies: tuple[bool, ...]  # along the row
    stages: tuple[int, ...]  # how many passes come first
    kept: tuple[tuple[int, int], ...]  # indices, each with the pass that stores it

    def operands(self, index: int) -> Sequence[int]:
        """Return the indices that an instruction reads."""
        operation, *indices = self.program.instructions[index]
        return () if operation in ("input", "constant") else indices

    def reductions(self, stage: int, kinds: Sequence[str] = REDUCTIONS) -> list[int]:
        """Return the indices of the reductions in one pass."""
        listed = enumerate(self.program.instructions)
        return [at for at, (name, *_) in listed if name in kinds and self.stages[at] == stage + 1]


def scheduled(program: Program) -> Schedule:
    """Divide a program into passes, and choose what to keep between them."""
    varies: list[bool] = []
    stages: list[int] = []
    for operation, *indices in program.instructions:
        leaf, reduces = operation in ("input", "constant"), operation in REDUCTIONS
        if leaf:
            varies.append(operation == "input" and indices[0][0] in (ROW, IS_LABEL))
        else:
            varies.append(not reduces and any(varies[index] for index in indices))
        stages.append(0 if leaf else max(stages[index] for index in indices) + reduces)
    schedule = Schedule(program, tuple(varies), tuple(stages), ())

    passes = [[schedule.operands(x)[0] for x in schedule.reductions(k)] for k in range(max(stages))]
    first: dict[int, int] = {}
    kept: dict[int, int] = {}
    for stage, pending in enumerate([*passes, list(program.results[1:])]):
        seen = set()
        while pending:
            if varies[index := pending.pop()] and index not in seen:
                seen.add(index)
                costly = program.instructions[index][0] not in _CHEAP
                if first.setdefault(index, stage) < stage and costly:
                    kept[index] = first[index]
                else:
                    pending += schedule.operands(index)
    return schedule._replace(kept=tuple(kept.items()))


class Options(NamedTuple):
    """What the kernel takes besides its rows. Labels are in range, or equal to `ignored`."""

    labels: Any
    ignored: Any
    divisor: Any  # of the gradient, in a float64 array, or None
    others: Any  # the operands after the target, and then the number of classes


class _Group(NamedTuple):
    """What is known of the rows that are being worked on."""

    schedule: Schedule
    operands: list[Any]
    walk: Walk
    rows: Any
    out: Pointer
    label: Any  # in int64 lanes
    counted: Any  # which lanes belong to a row that is not ignored
    scratch: Pointer  # for the results that are kept between passes
    known: dict[int, Any]  # the values that do not vary along a row
    count: Any = None  # of the elements in this step: a Python int if it is a whole vector


def _at_label(group: _Group, position: int) -> Any:
    index, walk = group.label, group.walk
    if position < 2:
        row = lane_numbers(index).to(INT64)
        index = index + row * walk.valid if walk.along_row else index * walk.stride + row
    return filled(group.scratch, 0).like(gather(group.operands[position], index, group.counted))


def _step_of(group: _Group, position: int, step: Any) -> Any:
    row, walk, zero = group.operands[position], group.walk, filled(group.scratch, 0)
    if position < 2 or walk.along_row:
        return zero.like(load(row + step * walk.stride, group.count, zero))
    return zero.like(row[step])  # all rows share the operands after the target


def _input(group: _Group, step: Any, kind: str, position: int) -> Any:
    operand, walk, zero = group.operands[position], group.walk, filled(group.scratch, 0)
    if kind == ROW:
        return _step_of(group, position, step)
    if kind == IS_LABEL:
        lanes = lane_numbers(zero)
        offset = lanes.like(group.label) - lanes if walk.along_row else lanes.like(group.label)
        return offset == lanes.like(step * (walk.shrink or 1))
    if kind == AT_LABEL:
        return _at_label(group, position)
    return zero.like(group.label if kind == LABEL else operand if kind == NUMBER else operand[0])


def _value(group: _Group, index: int, values: dict[int, Any], stage: int, step: Any = None) -> Any:
    """Write whatever a value needs that is not yet among `values`."""
    if index in values:
        return values[index]
    schedule, zero = group.schedule, filled(group.scratch, 0)
    operation, *details = schedule.program.instructions[index]
    stored_in, slot = dict(schedule.kept).get(index, math.inf), group.scratch
    if stored_in <= stage:
        slot += (step * len(schedule.kept) + schedule.kept.index((index, stored_in))) * zero.count
    if stored_in < stage:
        value = read(slot)
    elif operation == "input":
        value = _input(group, step, *details[0])
    elif operation == "constant":
        value = zero.like(float.fromhex(details[0]))
    else:
        value = perform(operation, [_value(group, x, values, stage, step) for x in details], zero)
    if stored_in == stage:
        write(slot, value)
    values[index] = value
    return value


def _if_inside(group: _Group, value: Any, otherwise: Any) -> Any:
    whole = isinstance(group.count, int)
    return value if whole else where(first_lanes(value, group.count), value, otherwise)


@inline
def _sweep(group: _Group, start: int, stop: int, take: Any, state: Any) -> Any:
    """Fold `take(group, step, state)` over some steps. Whole vectors get code without masks."""
    walk, lanes = group.walk, group.counted.count
    whole = walk.valid // lanes if walk.along_row else walk.steps * (walk.valid == lanes)
    for step in range(start, min(stop, whole)):
        state = take(group._replace(count=lanes), step, state)
    if not walk.along_row:
        for step in range(max(start, whole), stop):
            state = take(group._replace(count=walk.valid), step, state)
    elif stop > whole:
        state = take(group._replace(count=walk.valid % lanes), whole, state)
    return state


def _folded(stage: int, group: _Group, step: Any, state: Any) -> tuple[Any, Any]:
    """Take one step of a pass into its sums and maxima."""
    schedule, values, zero = group.schedule, dict(group.known), filled(group.scratch, 0)
    walk, (sums, tops) = group.walk, state
    if stage == 1 or max(schedule.stages) == 1:  # the next rows arrive during the slow pass
        for position in (0, 1):
            if ("input", (ROW, position)) in schedule.program.instructions:
                ahead = walk.valid * group.rows if walk.along_row else walk.valid
                prefetch(group.operands[position] + (step * walk.stride + ahead))

    def terms(kind: str) -> list[Any]:
        indices = [schedule.operands(index)[0] for index in schedule.reductions(stage, [kind])]
        return [_value(group, index, values, stage, step) for index in indices]

    def plus(total: Any, x: Any) -> Any:
        new = where(x, total + 1, total) if x.element == BIT else total + x
        return _if_inside(group, new, total)

    pairs = zip(tops, map(zero.like, terms("max")), strict=True)
    tops = tuple(_if_inside(group, larger(x, top), top) for top, x in pairs)
    return tuple(map(plus, sums, terms("sum"))), tops


@inline
def _reduce(stage: int, summed: int, maxima: int, group: _Group) -> Any:
    walk, zero = group.walk, filled(group.scratch, 0)
    totals, tops = (empty_sum(),) * summed, (zero.like(-math.inf),) * maxima
    sums, take = (zero,) * summed, partial(_folded, stage)
    afresh = sums, tops  # so that a chunk need not wait for the one before
    length = _BAND_CHUNK if walk.along_row else CHUNK
    if walk.along_row and walk.steps <= length:
        sums, tops = _sweep(group, 0, walk.steps, take, afresh)
    else:
        for chunk in range(0, walk.steps, length):
            sums, peaks = _sweep(group, chunk, min(chunk + length, walk.steps), take, afresh)
            totals, tops = tuple(map(added, totals, sums)), tuple(map(larger, peaks, tops))
        sums = tuple([zero.like(finished(total, zero)) for total in totals])
    return sums + tops


def _row_of(band: _Group, stored: dict[int, Pointer], label: Any, counted: Any, row: Any) -> _Group:
    """Single out a row of a band, with each of its numbers in every lane."""
    zero, walk = filled(band.scratch, 0), band.walk
    known = {index: band.known[index].like(lanes[row]) for index, lanes in stored.items()}
    return band._replace(
        operands=[*(x + row * walk.valid for x in band.operands[:2]), *band.operands[2:]],
        out=band.out + row * walk.valid,
        label=band.label.like(label[row]),
        counted=zero.like(counted[row]) != 0,
        scratch=band.scratch + row * walk.steps * (len(band.schedule.kept) * zero.count),
        known=known,
    )


@inline
def _for_each_row(group: _Group, folds: Sequence[Any], make_pass: Any) -> Any:
    """Make a pass, which returns vectors. In a band, `folds` combine the lanes of each."""
    if not group.walk.along_row:
        return make_pass(group)
    zero, instructions = filled(group.scratch, 0), group.schedule.program.instructions
    variables = [index for index in group.known if instructions[index][0] != "constant"]
    stored = {index: on_stack(zero.like(group.known[index])) for index in variables}
    label, counted = on_stack(group.label), on_stack(zero.like(group.counted))
    squares = [_square_scratch(group.scratch) for _ in folds]
    for row in range(zero.count):
        vectors = (zero,) * len(folds)
        if row < group.rows:
            vectors = make_pass(_row_of(group, stored, label, counted, row))
        for square, vector in zip(squares, vectors, strict=True):
            write(square + row * zero.count, vector)
    return list(map(fold_rows, squares, folds))


def _write_gradient(group: _Group, step: Any, flaws: Any) -> Any:
    """Store one step of the gradient. `flaws` stays 0 for as long as that is finite."""
    zero, index = flaws.like(0), group.schedule.program.results[1]
    stage = max(group.schedule.stages)
    gradient = zero.like(_value(group, index, dict(group.known), stage, step))
    gradient = where(group.counted, gradient, 0)
    store(group.out + step * group.walk.stride, group.count, gradient)
    return _if_inside(group, multiply_add(gradient, zero, flaws), flaws)


def _gradient_pass(group: _Group) -> tuple[Any]:
    return (_sweep(group, 0, group.walk.steps, _write_gradient, filled(group.scratch, 0)),)


def compile_schedule(
    schedule: Schedule, dtype: np.dtype[Any], labelled: bool, others: Sequence[Any], banded: bool
) -> Kernel:
    """Build a row kernel, given the kind and the dtype of each operand after the target."""

    def formula(
        x: Pointer, y: Pointer, out: Pointer, walk: Walk, position: int, rows: int, options: Options
    ) -> Any:
        zero = filled(x, 0)
        walk = walk if banded else walk._replace(shrink=0)  # which leaves out the other case's code
        label, counted = zero.to(INT64), first_lanes(zero, rows)
        if labelled:
            label = load(options.labels + position, rows, label)
            counted &= label != options.ignored
        operands = [x, y, *options.others, gradient_scale(options.divisor)]
        known: dict[int, Any] = {}
        group = _Group(schedule, operands, walk, rows, out, label, counted, _kept_scratch(x), known)
        for stage in range(max(schedule.stages) + 1):
            for index, varies in enumerate(schedule.varies):
                if schedule.stages[index] == stage and not varies:
                    _value(group, index, known, stage)
            sums, tops = (schedule.reductions(stage, [kind]) for kind in REDUCTIONS)
            if sums or tops:
                reduce = partial(_reduce, stage, len(sums), len(tops))
                folds = [operator.add] * len(sums) + [larger] * len(tops)
                results = _for_each_row(group, folds, reduce)
                known.update(zip(sums + tops, results, strict=True))
        value = zero.like(known[schedule.program.results[0]])
        if schedule.program.results[1:]:
            value += _for_each_row(group, [operator.add], _gradient_pass)[0]
        return where(counted, value, 0)

    kinds = [*(float if kind == NUMBER else element for kind, element in others), float]
    option_kinds = Options(np.dtype(np.int64), int, np.dtype(np.float64), kinds)
    return (band_kernel if banded else row_kernel)(formula, dtype, option_kinds)
