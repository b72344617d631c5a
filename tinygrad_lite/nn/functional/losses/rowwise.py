"""Losses that are one formula per example, which works along its row of classes.

The formula's steps are replayed twice over. On a batch of real rows they are the definition. On
symbols, differentiated by the ordinary engine, they yield the program of a row kernel.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.definitions import vjp
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.modes import mode
from tinygrad_lite.core.observers import observed_by
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels.elementwise.scaling import scaled_by_row
from tinygrad_lite.kernels.elementwise.symbols import BOOL, NotPointwiseError, Symbol, flatten
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rows import passes, symbols
from tinygrad_lite.kernels.rows.cross_entropy import plan_divisor
from tinygrad_lite.kernels.rows.symbols import LABEL, NUMBER, ROW, SINGLE
from tinygrad_lite.kernels.rows.walk import Rows
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.losses.class_targets import (
    checked_ignore_index,
    checked_labels,
    class_axis,
    kept_labels,
)
from tinygrad_lite.nn.functional.losses.reading import (
    Branch,
    Operand,
    Reader,
    Step,
    replay,
    stand_in,
)
from tinygrad_lite.nn.functional.losses.reduction import is_mask, reduced, widened
from tinygrad_lite.ops.indexing import PICK
from tinygrad_lite.ops.pointwise import unchanged

_MOST_CLASSES = 1 << 24  # a formula may compute with its label, as a float32
_ALLOWED = (
    "a row-wise formula may use elementwise operations, sum, mean, amax, amin, logsumexp, softmax, "
    "log_softmax and row[target]"
)


def _extreme(name: str, forward: Callable[[Any], Any]) -> Op:
    def rule(grad: Any, x: Any, out: Any) -> Any:
        return np.where(x == out, grad / symbols.total(x == out), 0)

    return Op(name, lambda x: forward(x), [rule])


# The ops on symbols. These have no shapes, so repeating a number along the row is an op too.
_SPREAD = Op("spread", lambda x: x + -0.0, [lambda grad: symbols.gradient_total(grad)])
_SUM = Op("sum", lambda x: symbols.total(x), [unchanged])
_AT_LABEL = Op("at_label", lambda x: +symbols.at_label(x), [lambda g: symbols.only_at_label(g)])
_MEAN = Op(
    "mean", lambda x: symbols.total(x) / symbols.CLASSES, [lambda grad: grad / symbols.CLASSES]
)
_AMAX = _extreme("amax", symbols.largest)
_AMIN = _extreme("amin", lambda x: -symbols.largest(-x))
_LOGSUMEXP = Op("logsumexp", symbols.logsumexp, [symbols.logsumexp_gradient])
_SOFTMAX = Op("softmax", symbols.softmax, [symbols.softmax_gradient])
_LOG_SOFTMAX = Op("log_softmax", symbols.log_softmax, [symbols.log_softmax_gradient])

_TO_NUMBER = (_SUM, _MEAN, _AMAX, _AMIN, _LOGSUMEXP)
_TO_ROW = (_SOFTMAX, _LOG_SOFTMAX)
_BY_NAME = {op.name: op for op in _TO_NUMBER + _TO_ROW} | {"max": _AMAX, "min": _AMIN}


class RowReader(Reader):
    """Reads a formula for one example. Every value in it is a row or a number."""

    def outside(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        """Refuse random numbers, which every example would share."""
        if op.draws:
            raise NotPointwiseError(f"a row-wise formula cannot draw random numbers, got {op.name}")
        return apply(op, *arguments)

    def examine(self, op: Op, arguments: Any, operands: Any) -> tuple[Step, Symbol, bool]:
        """Put the ops of this module in the place of those that work along the row."""
        row = self.root.symbol[0]
        shapes = [x._array.shape for x in arguments if isinstance(x, Tensor)]
        if odd := set(shapes) - {(), (1,), row.shape}:
            raise NotPointwiseError(
                f"a row-wise formula works on numbers and rows of shape {row.shape}, "
                f"and {op.name} got shape {odd.pop()}"
            )
        if op is PICK and operands[1] == Operand(1, False) and shapes[1] == ():
            own, operands = _AT_LABEL, operands[:2]
        elif op.name in _BY_NAME:
            own, operands = _BY_NAME[op.name], operands[:1]
        else:
            try:
                step, symbol, differentiable = super().examine(op, arguments, operands)
            except (TypeError, AttributeError, IndexError, RuntimeError) as error:
                raise NotPointwiseError(f"{_ALLOWED}, and got {op.name}") from error
            return step, stand_in(symbol.dtype, np.broadcast_shapes(*shapes)), differentiable
        if shapes[0] != row.shape:
            raise NotPointwiseError(f"{op.name} needs a row of shape {row.shape}, got {shapes[0]}")
        x = arguments[0]
        dtype = x._array.dtype if own is _AT_LABEL or x.is_floating_point() else row.dtype
        symbol = stand_in(dtype, row.shape if own in _TO_ROW else ())
        return (own, operands), symbol, x._requires_grad and mode.grad_enabled


def _on_batch(op: Op, x: Any, *others: Any) -> Any:
    """Take a step on rows of shape (N, C) and numbers of shape (N, 1)."""
    if op is _AT_LABEL:
        return x.expand(len(others[0]), x.shape[-1]).gather(1, others[0])
    if op in _TO_NUMBER:
        return getattr(widened(x), op.name)(-1, keepdim=True)
    return getattr(x, op.name)(-1) if op in _TO_ROW else apply(op, x, *others)


class RowwiseLoss:
    """The loss whose steps were read. Its op takes `(input, target, *given, (ignored, reduction))`.

    A mean divides by the labels' total weight, if `given[weight]` holds class weights.
    """

    def __init__(
        self, name: str, steps: tuple[Step, ...], result: Operand, weight: int | None = None
    ) -> None:
        self._steps, self._result, self._weight = steps, result, weight
        self._kernel = functools.cache(passes.compile_schedule)
        self._schedule = functools.cache(self._differentiate)
        self.op = Op(
            name,
            Routine(plan=self._plan, numbers=True),
            promotion=_promote,
            definition=self._definition,
            pullback=scaled_by_row,
            check=_check,
        )

    def _definition(self, input: Tensor, target: Tensor, *others: Any) -> Tensor:
        *given, (ignored, reduction) = others
        axis = class_axis(input)
        x = widened(input).movedim(axis, -1)
        shape, x = x.shape[:-1], x.flatten(0, -2) if x.ndim > 1 else x[None]
        kept = None
        if target.is_floating_point():
            y = widened(target).movedim(axis, -1).reshape(x.shape)
        else:
            # Dropped before the formula, where their values could make a gradient NaN.
            kept = kept_labels(input, axis, target, ignored)[0].reshape(-1)
            x, y = x[kept], target.reshape(-1)[kept][:, None]
        given = [each if is_mask(each) else widened(each) for each in given]
        losses = replay(self._steps, self._result, (x, y, *given), _on_batch)
        losses = losses.expand(len(x), 1)[:, 0]
        if reduction != "none":
            count = None if self._weight is None else given[self._weight][y].sum()
            return reduced(losses, reduction, count).to(input.dtype)
        if kept is not None:
            losses = losses.new_zeros(kept.shape).index_put((kept,), losses)
        return losses.reshape(shape).to(input.dtype)

    def _plan(self, planner: Planner, wanted: Wanted, x: Buffer, target: Any, *others: Any) -> Any:
        """Plan a launch for each wanted gradient. Any but the first two need the definition."""
        *given, (ignored, reduction) = others
        axis, labelled = min(x.ndim - 1, 1), target.dtype.kind != "f"
        if not x.size or any(wanted[2:]) or x.shape[axis] > _MOST_CLASSES:
            return None
        rows, target = Rows(x, axis), copies.contiguous(target) if labelled else target
        weight = None if self._weight is None else given[self._weight]
        count = plan_divisor(planner, x, target, weight, ignored)
        divisor = count if reduction == "mean" else None
        kinds = tuple(map(_kind, given))
        given = [copies.contiguous(g) if type(g) is Buffer else g for g in given]
        labels, soft = (target, None) if labelled else (None, target)
        options = passes.Options(labels, ignored, divisor, (*given, rows.classes))
        total = None if reduction == "none" else planner.empty((), x.dtype)
        gradients = []
        for position in tuple(itertools.compress((0, 1), wanted)) or (None,):
            schedule = self._schedule(x.dtype, labelled, kinds, position)
            if rows.steps * len(schedule.kept) > passes.KEPT_VECTORS:
                schedule = schedule._replace(kept=())
            kernel = self._kernel(schedule, x.dtype, labelled, kinds, rows.banded)
            wants = position is not None, total is None
            made = rows.launch(kernel, options, soft, *wants, total=total, divisor=divisor)
            gradients += [made.array] * wants[0]
        return made.values if total is None else total, *gradients

    def _differentiate(self, dtype: Any, labelled: bool, kinds: Any, position: Any) -> Any:
        """Schedule the value, and the gradient of the operand at `position` if there is one."""
        listed = enumerate([(ROW, dtype), (LABEL if labelled else ROW, dtype), *kinds])
        inputs = [symbols.named_input(kind, at, element) for at, (kind, element) in listed]
        rows: dict[int, Any] = {id(x): x for x in inputs if x.operands[0][0] == ROW}

        def is_row(operand: Any) -> bool:
            return id(getattr(operand, "_array", None)) in rows

        def spread(operand: Any) -> Any:
            repeats = getattr(operand, "_requires_grad", False) and not is_row(operand)
            return apply(_SPREAD, operand) if repeats else operand

        def run(op: Op, *operands: Any) -> Tensor:
            if op is _AT_LABEL or op in _TO_NUMBER:
                return apply(op, spread(operands[0]))
            if op not in _TO_ROW and not any(map(is_row, operands)):
                return apply(op, *operands)
            result = apply(op, *map(spread, operands))
            rows[id(result._array)] = result._array
            return result

        def formula(*operands: Tensor) -> Tensor:
            loss = replay(self._steps, self._result, operands, run)
            return apply(_SUM, loss) if is_row(loss) else loss  # a row of one class

        with observed_by():
            wanted = [position == 0, position == 1]
            loss, pullback = vjp(formula, list(map(wrap, inputs)), wanted)
            gradients = (
                [] if position is None else [pullback(symbols.SCALE.astype(dtype))[position]]
            )
        results = [loss._array, *(0.0 if x is None else x for x in gradients)]
        return passes.scheduled(flatten(results))


def built_in(name: str, formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Make a loss of `formula(input, label, weight, *numbers)`, whose options may be None.

    It is read only once for each choice of those. A mean divides by the labels' total `weight`.
    """

    @functools.cache
    def read(*absent: bool) -> tuple[Op, list[Any], list[int | None]]:
        row, label = stand_in(np.dtype(np.float32), (2,)), stand_in(np.dtype(np.int64), ())
        options = [
            None if missing else wrap(np.ones(() if position else row.shape, row.dtype))
            for position, missing in enumerate(absent)
        ]
        reader = RowReader(Branch((), [row, label]))
        result = reader.read(formula, options, {})
        positions = {id(option): position for position, option in enumerate(options)}
        sources = [positions.get(id(operand)) for operand in reader.given]
        weight = None if absent[0] else sources.index(0)
        loss = reader.loss_for(name, result, functools.partial(RowwiseLoss, weight=weight))
        return loss.op, reader.given, sources

    def loss(reduction: str, ignored: int, input: Tensor, labels: Tensor, *options: Any) -> Tensor:
        op, constants, sources = read(*[option is None for option in options])
        given = [x if at is None else options[at] for x, at in zip(constants, sources, strict=True)]
        return apply(op, input, labels, *given, (ignored, reduction))

    return loss


def _kind(operand: Any) -> tuple[str, np.dtype[Any]]:
    if type(operand) is not Buffer:
        return NUMBER, np.dtype(np.float32)
    return ROW if operand.size > 1 else SINGLE, operand.dtype


def _check(input: Tensor, target: Tensor, *others: Any) -> None:
    axis, shape = class_axis(input), input._array.shape
    checked_ignore_index(others[-1][0])
    if not target.is_floating_point():
        checked_labels(shape, axis, target)
    elif target._array.shape != shape:
        raise RuntimeError(
            f"a floating point target must have the input's shape {shape}, got "
            f"{target._array.shape}; class indices must be int64"
        )
    elif others[-1][0] >= 0:
        raise RuntimeError(f"ignore_index={others[-1][0]} needs class indices, got a row")


def _promote(values: list[Any]) -> bool:
    """Give labels int64, and every other array that is not a mask the dtype of the rows."""
    labelled = values[1].dtype.kind not in FLOATING
    dtype = values[0].dtype if labelled else np.promote_types(values[0].dtype, values[1].dtype)
    for position, value in enumerate(values[:-1]):
        if not isinstance(value, np.ndarray):
            values[position] = float(value)
        elif value.dtype != BOOL:
            own = np.int64 if labelled and position == 1 else dtype
            values[position] = value.astype(own, copy=False)
    return True
