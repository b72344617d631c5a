"""One direction of one recurrent layer, on arrays.

Only the product with the previous output has to wait for the previous step. The product with the
inputs, and each gradient of a weight, is a single large product outside the time loop.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.elementwise.symbols import Symbol, flatten
from tinygrad_lite.kernels.matmul.products import matmul
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.rnn import recurrence_loops as recurrence
from tinygrad_lite.kernels.rnn.recurrence_loops import PANEL_BYTES
from tinygrad_lite.kernels.rows import sums
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

_WORTH_A_THREAD = 1 << 18  # in multiply-adds
_MOST_ROWS = 48  # of a block, so that one step's gates stay in cache
_ROWS_PER_SPAN = 512  # without a backward pass, only so many rows of gates exist at once

_Sizes = tuple[int, ...] | None

_Tape = tuple[Any, ...]  # what the time loop was given, and what it left behind for each row


class Recurrence:
    """Runs a cell's pointwise formula along sequences.

    `values(*gates, state)` returns the output and, with `has_memory`, the new memory. `state` is
    the old memory, or else the old output. With `separate`, the formula gets the input's share of
    each gate and then the hidden state's share of each, and otherwise their sums.
    `slopes(*gates, state, d_output, d_memory)` returns the gradients of the gates and the state.
    """

    def __init__(
        self,
        values: Callable[..., Sequence[Any]],
        slopes: Callable[..., Sequence[Any]],
        gates: int,
        separate: bool,
        has_memory: bool,
    ) -> None:
        self._values, self._slopes = values, slopes
        self._gates, self._separate, self._has_memory = gates, separate, has_memory
        self._kernel = functools.cache(self._compile)

    def _compile(self, backward: bool, dtype: np.dtype[Any]) -> Callable[..., float]:
        count = self._gates * (1 + self._separate) + 1 + 2 * backward
        symbols = [Symbol("input", [place], dtype) for place in range(count)]
        program = flatten((self._slopes if backward else self._values)(*symbols))
        build = recurrence.backward if backward else recurrence.forward
        return build(program, self._gates, self._separate, self._has_memory, dtype)

    def run(
        self, arrays: Sequence[Any], batch_sizes: _Sizes, reverse: bool, keep: bool
    ) -> tuple[Array, _Tape]:
        """Return the outputs, the last outputs and the last memories, flat and end to end.

        `arrays` are the input, the first output and memory, and the weights in PyTorch's order.
        The input is (steps, batch, features), or has the rows of each step in turn if there are
        `batch_sizes`. Only with `keep` can the tape be pulled back.
        """
        x, first_hidden, first_memory, w_input, w_hidden, b_input, b_hidden, projection = arrays
        dtype, (all_gates, out_width) = x.dtype, w_hidden.shape
        width, rows = all_gates // self._gates, x.size // x.shape[-1]
        steps, batch = x.shape[:2] if batch_sizes is None else (len(batch_sizes), batch_sizes[0])
        grain, spans = _division(batch_sizes, steps, batch, w_hidden.size, settings.threads, keep)

        size = (rows + batch) * out_width + batch * width * self._has_memory
        joined = memory.empty((size,), dtype)
        out, hidden, state = self._parts(joined, rows, batch, out_width)
        hidden[...] = 0 if first_hidden is None else first_hidden
        if self._has_memory:
            state[...] = 0 if first_memory is None else first_memory
        old_hidden = old_state = memory.empty(out.shape, dtype) if keep else None
        if keep and self._has_memory:
            old_state = memory.empty((rows, width), dtype)

        if not self._separate and b_hidden is not None:
            b_input, b_hidden = b_hidden if b_input is None else b_input + b_hidden, None
        bias = None if b_hidden is None else copies.contiguous(b_hidden)
        panels = _panels(w_hidden.T) if steps > 1 else None  # one step would not repay packing
        projection = None if projection is None else _panels(projection.T)
        x = _rows(x)
        for span, starts in reversed(spans) if reverse else spans:
            from_input = from_hidden = matmul(x[span], w_input.T, b_input)
            if panels is None:
                shared = None if self._separate else from_input
                from_hidden = matmul(hidden, w_hidden.T, bias, shared)
            elif self._separate:
                from_hidden = memory.empty(from_input.shape, dtype)
            emitted = result = out[span]  # the formula's result, and its projection
            if projection is not None:
                emitted = memory.empty((len(result), width), dtype)
            schedule = (batch, grain, starts, (len(starts) - 1, reverse, width, out_width))
            buffers = (from_input, from_hidden, panels, bias, projection, emitted, result)
            self._kernel(False, dtype)(*schedule, (*buffers, hidden, state, old_hidden, old_state))
        return joined, (schedule, from_input, from_hidden, emitted, old_hidden, old_state)

    def pull_back(
        self, arrays: Sequence[Any], tape: _Tape, grad: Array, wanted: Sequence[bool]
    ) -> list[Array | None]:
        """Return a gradient for each of the `arrays` that is `wanted`. This uses up the tape."""
        x, _, _, w_input, w_hidden, _, _, projection = arrays
        schedule, d_input, d_gates, emitted, old_hidden, old_state = tape
        batch, (rows, out_width) = schedule[0], old_hidden.shape
        d_out, d_hidden, d_state = self._parts(copies.contiguous(grad), rows, batch, out_width)
        d_emitted = d_hidden = copies.copy(d_hidden)
        d_state = copies.copy(d_state) if self._has_memory else d_hidden
        d_projected: Any = None
        if projection is not None:
            projection, d_projected = _panels(projection), memory.empty(d_out.shape, x.dtype)
            d_emitted = memory.empty(d_state.shape, x.dtype)

        panels = _panels(w_hidden) if rows > batch else None
        buffers = (d_input, d_gates, panels, projection, old_state, None)
        gradients = (d_out, d_projected, d_hidden, d_emitted, d_state)
        self._kernel(True, x.dtype)(*schedule, buffers + gradients)
        if panels is None and wanted[1]:
            d_hidden = matmul(d_gates, w_hidden, None, None if self._has_memory else d_hidden)

        d_bias = d_hidden_bias = sums.down_columns(d_input) if wanted[5] or wanted[6] else None
        if wanted[6] and d_bias is not None:
            d_hidden_bias = sums.down_columns(d_gates) if self._separate else d_bias.copy()
        return [
            matmul(d_input, w_input).reshape(x.shape) if wanted[0] else None,
            d_hidden,
            d_state,
            matmul(d_input.T, _rows(x)) if wanted[3] else None,
            matmul(d_gates.T, old_hidden) if wanted[4] else None,
            d_bias,
            d_hidden_bias,
            matmul(d_projected.T, emitted) if wanted[7] else None,
        ]

    def _parts(self, joined: Array, rows: int, batch: int, width: int) -> tuple[Array, ...]:
        """Return views of the outputs, the last outputs and the formula's last state."""
        middle, end = rows * width, (rows + batch) * width
        hidden = joined[middle:end].reshape(batch, width)
        state = joined[end:].reshape(batch, -1) if self._has_memory else hidden
        return joined[:middle].reshape(rows, width), hidden, state


@functools.lru_cache(maxsize=64)
def _division(
    sizes: _Sizes, steps: int, batch: int, work: int, threads: int, keep: bool
) -> tuple[int, list[tuple[slice, Array]]]:
    """Return how many sequences make a block, and the spans of steps to take at a time.

    A span is given by its rows, and by the one among them at which each step starts.
    """
    length = steps if keep else min(steps, _ROWS_PER_SPAN // batch + 1)
    grain = max(min(-(-batch // threads), _MOST_ROWS), _WORTH_A_THREAD // (length * work))
    starts = np.cumsum([0, *(sizes or [batch] * steps)], dtype=np.int64)
    parts = [starts[first : first + length + 1] for first in range(0, steps, length)]
    return grain, [(slice(int(part[0]), int(part[-1])), part - part[0]) for part in parts]


def _rows(x: Array) -> Array:
    return x if x.ndim == 2 else copies.contiguous(x).reshape(-1, x.shape[-1])


def _panels(matrix: Array) -> Array:
    """Cut a product's right operand into contiguous strips of columns, padded with zeros."""
    (depth, columns), width = matrix.shape, PANEL_BYTES // matrix.itemsize
    whole, rest = divmod(columns, width)
    panels = memory.empty((whole + (rest > 0), depth, width), matrix.dtype)
    if whole:
        strips = matrix[:, : whole * width].reshape(depth, whole, width)
        copies.write(panels[:whole], strips.swapaxes(0, 1))
    if rest:
        panels[whole, :, :rest], panels[whole, :, rest:] = matrix[:, -rest:], 0
    return panels
