"""One direction of one recurrent layer, as a plan of launches.

Only the product with the previous output has to wait for the previous step. The product with the
inputs, and each gradient of a weight, is a single large product outside the time loop.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.elementwise.symbols import traced
from tinygrad_lite.kernels.matmul.products import matmul
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rnn import recurrence_loops as loops
from tinygrad_lite.kernels.rnn.recurrence_loops import PANEL_BYTES
from tinygrad_lite.kernels.rows.sums import down_columns
from tinygrad_lite.kernels.runtime.memory import ceil_div
from tinygrad_lite.kernels.runtime.planner import Planner

_WORTH_A_THREAD = 1 << 18  # in multiply-adds
_MOST_ROWS = 48  # of a block, so that one step's gates stay in cache
_ROWS_PER_SPAN = 512  # without a backward pass, only so many rows of gates exist at once


class Inputs(NamedTuple):
    """The arguments of a recurrent op, with the weights in PyTorch's order.

    `x` is (steps, batch, features), or with `batch_sizes` the rows of each step in turn. Then a
    state is (1, batch, width). Any other `x` is a single step, and a state has its batch shape.
    """

    x: Any
    hidden: Any  # None means zeros
    memory: Any
    weight_ih: Any
    weight_hh: Any
    bias_ih: Any = None
    bias_hh: Any = None
    weight_hr: Any = None
    batch_sizes: tuple[int, ...] | None = None
    reverse: bool = False

    @property
    def is_step(self) -> bool:
        """Whether the outputs are just the new states. A sequence's outputs come before those."""
        return self.x.ndim < 3 and self.batch_sizes is None

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape of a state, without its width."""
        if self.is_step:
            return tuple(self.x.shape[:-1])
        return 1, self.x.shape[1] if self.batch_sizes is None else self.batch_sizes[0]


class Recurrence:
    """Runs a cell's pointwise formula along sequences.

    `values(*gates, state)` returns the output and, with `has_memory`, the new memory. `state` is
    the old memory, or else the old output. With `separate`, the formula gets the input's share of
    each gate and then the hidden state's share of each, and otherwise their sums.
    `gradients(*gates, state, d_output, d_memory)` returns the gradients of the gates and the state.
    """

    def __init__(
        self,
        values: Callable[..., Sequence[Any]],
        gradients: Callable[..., Sequence[Any]],
        gates: int,
        separate: bool,
        has_memory: bool,
    ) -> None:
        self._values, self._gradients = values, gradients
        self._gates, self._separate, self._has_memory = gates, separate, has_memory
        self._kernel = functools.cache(self._compile)

    def _compile(self, backward: bool, dtype: np.dtype[Any]) -> Any:
        count = self._gates * (1 + self._separate) + 1 + 2 * backward
        program = traced(self._gradients if backward else self._values, count, dtype)
        build = loops.backward if backward else loops.forward
        return build(program, self._gates, self._separate, self._has_memory, dtype)

    def plan(self, planner: Planner, wanted: Sequence[bool], *arguments: Any) -> Any:
        """Return the outputs and, if any gradient is wanted, what the time loop leaves per row."""
        inputs, keep = Inputs(*arguments), any(wanted)
        x, hidden, state, w_ih, w_hh, b_ih, b_hh, w_hr, _, reverse = inputs
        if not x.size or not w_hh.size:
            return None
        (all_gates, out_width), dtype = w_hh.shape, x.dtype
        width, rows, leading = all_gates // self._gates, _rows(x), inputs.batch_shape
        batch, grain, spans = _division(inputs, keep)

        def per_row(columns: int, needed: bool = True) -> Any:
            return planner.empty((spans[0].rows.stop, columns), dtype) if needed else None

        out = planner.empty((*x.shape[:-1], out_width), dtype)
        hidden = _own(planner, hidden, (*leading, out_width), x.dtype)
        state = _own(planner, state, (*leading, width), x.dtype) if self._has_memory else hidden
        old_hidden, old_memory = per_row(out_width, keep), per_row(width, keep and self._has_memory)
        if not self._separate and b_hh is not None:
            b_ih, b_hh = b_hh if b_ih is None else copies.add(copies.copy(b_ih), b_hh), None
        # A single step would not repay the packing.
        panels = _panels(planner, w_hh.T) if len(rows) > batch else None
        projection = None if w_hr is None else _panels(planner, w_hr.T)
        emitted = per_row(width, w_hr is not None)  # the formula's result, before its projection
        from_input = per_row(all_gates) if spans[1:] else matmul(rows, w_ih.T, b_ih)
        from_hidden = per_row(all_gates, self._separate and panels is not None)
        if panels is None:
            shared = None if self._separate else from_input
            product = matmul(hidden.reshape(batch, -1), w_hh.T, b_hh, shared)
            from_hidden = product if self._separate else None
        for span, starts in reversed(spans) if reverse else spans:
            result = out.reshape(-1, out_width)[span]
            if spans[1:]:
                gates = copies.write(from_input[: len(result)], 0 if b_ih is None else b_ih)
                matmul(rows[span], w_ih.T, None, gates)
            terms = from_input, _either(from_hidden, from_input)
            weights = panels, copies.contiguous(b_hh), projection
            states = hidden, state, old_hidden, _either(old_memory, old_hidden)
            arrays = terms, weights, (_either(emitted, result), result), states
            sizes = len(starts) - 1, reverse, width, out_width
            table = planner.constant(starts, np.int64)
            planner.launch(self._kernel(False, dtype), batch, grain, table, sizes, arrays)
        outputs = (out, hidden, state)[inputs.is_step : 2 + self._has_memory]
        residuals = from_input, from_hidden, emitted, old_hidden, old_memory
        return (outputs, *residuals) if keep else (outputs,)

    def plan_gradients(self, wanted: Sequence[bool], planner: Planner, *arguments: Any) -> Any:
        """Return the gradients of the `Inputs`. This overwrites the gates with theirs."""
        count = len(Inputs._fields)
        inputs, needs = Inputs(*arguments[-count:]), Inputs(*wanted)  # type: ignore[arg-type]
        *grads, d_input, d_gates, emitted, old_hidden, old_memory = arguments[:-count]
        d_out, d_hidden, d_memory = (*[None] * inputs.is_step, *grads, None)[:3]
        x, w_hh, w_hr, leading = inputs.x, inputs.weight_hh, inputs.weight_hr, inputs.batch_shape
        (rows, out_width), width = old_hidden.shape, len(w_hh) // self._gates
        batch, grain, ((_, starts),) = _division(inputs, True)
        d_gates = _either(d_gates, d_input)
        d_emitted = d_state = d_hidden = _own(planner, d_hidden, (*leading, out_width), x.dtype)
        if self._has_memory:
            d_state = _own(planner, d_memory, (*leading, width), x.dtype)
        projection = d_projected = None
        if w_hr is not None:
            projection = _panels(planner, w_hr)
            d_projected = planner.empty((rows, out_width), x.dtype)
            d_emitted = planner.empty(d_state.shape, x.dtype)

        panels = _panels(planner, w_hh) if rows > batch else None
        flowing = copies.contiguous(d_out), d_projected, d_hidden, d_emitted, d_state
        old_state = _either(old_memory, old_hidden)
        arrays = (d_input, d_gates), (panels, projection), (old_state,), flowing
        sizes = len(starts) - 1, inputs.reverse, width, out_width
        table = planner.constant(starts, np.int64)
        planner.launch(self._kernel(True, x.dtype), batch, grain, table, sizes, arrays)
        if panels is None and needs.hidden:
            direct = None if self._has_memory else d_hidden.reshape(batch, -1)
            d_hidden = matmul(d_gates, w_hh, None, direct).reshape(d_hidden.shape)

        d_bias = d_hidden_bias = down_columns(d_input) if needs.bias_ih or needs.bias_hh else None
        if needs.bias_hh and d_bias is not None:
            d_hidden_bias = down_columns(d_gates) if self._separate else copies.copy(d_bias)
        return (
            matmul(d_input, inputs.weight_ih).reshape(x.shape) if needs.x else None,
            d_hidden if needs.hidden else None,
            d_state if needs.memory else None,
            matmul(d_input.T, _rows(x)) if needs.weight_ih else None,
            matmul(d_gates.T, old_hidden) if needs.weight_hh else None,
            d_bias,
            d_hidden_bias,
            matmul(d_projected.T, emitted) if d_projected is not None and needs.weight_hr else None,
        )


class _Span(NamedTuple):
    """Steps that are taken in one launch. The first span has the most rows."""

    rows: slice
    starts: Any  # the row among those at which each step starts, and then their number


def _division(inputs: Inputs, keep: bool) -> tuple[int, int, list[_Span]]:
    """Return the number of sequences, how many make a block, and the spans."""
    batch = math.prod(inputs.batch_shape)
    sizes = inputs.batch_sizes or [batch] * (1 if inputs.is_step else len(inputs.x))
    length = len(sizes) if keep else min(len(sizes), _ROWS_PER_SPAN // batch + 1)
    least = _WORTH_A_THREAD // (length * inputs.weight_hh.size)
    grain = max(min(ceil_div(batch, settings.threads), _MOST_ROWS), least)
    starts = np.cumsum([0, *sizes])
    cuts = [starts[first : first + length + 1] for first in range(0, len(sizes), length)]
    return batch, grain, [_Span(slice(int(cut[0]), int(cut[-1])), cut - cut[0]) for cut in cuts]


def _either(first: Any, second: Any) -> Any:
    return second if first is None else first


def _own(planner: Planner, state: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """Return a copy that the time loop may overwrite. None gives zeros."""
    return copies.write(planner.empty(shape, dtype), _either(state, 0))


def _rows(x: Any) -> Any:
    return x if x.ndim == 2 else copies.contiguous(x).reshape(-1, x.shape[-1])


def _panels(planner: Planner, matrix: Any) -> Any:
    """Cut a product's right operand into contiguous blocks of columns, padded with zeros."""
    (depth, columns), width = matrix.shape, PANEL_BYTES // matrix.itemsize
    whole, rest = divmod(columns, width)
    panels = planner.empty((whole + (rest > 0), depth, width), matrix.dtype)
    if whole:
        blocks = matrix[:, : whole * width].reshape(depth, whole, width)
        copies.write(panels[:whole], blocks.transpose(1, 0, 2))
    if rest:
        copies.write(panels[whole], 0)
        copies.write(panels[whole, :, :rest], matrix[:, -rest:])
    return panels
