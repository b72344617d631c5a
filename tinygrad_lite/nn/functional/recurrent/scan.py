"""Running a recurrent cell along sequences.

A cell is one pointwise formula, written on tensors. In a Python loop over the steps it is the
layer's definition. Run on symbols, and differentiated by the ordinary engine, it yields the
expressions that the compiled time loops evaluate.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.builtin_ops import Scattered
from tinygrad_lite.core.definitions import vjp
from tinygrad_lite.core.observers import observed_by
from tinygrad_lite.core.op import KernelResult, Op, apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.rnn.recurrence import Recurrence
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.ops.joining import cat
from tinygrad_lite.ops.products import linear

Shape = tuple[int, ...]

# A copy, so that a state which is kept does not keep all the outputs alive.
_PIECE = Op(
    "slice_copy",
    lambda x, index, shape: x[index].reshape(shape).copy(),
    [lambda grad, index: Scattered(grad.reshape(-1), index)],
)


class Weights(NamedTuple):
    """The parameters of one direction of one layer."""

    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor | None = None
    bias_hh: Tensor | None = None
    weight_hr: Tensor | None = None


class Cell:
    """A recurrent cell, given by `formula(*gates, state)`.

    The gates are equal slices of `linear(input) + linear(hidden)`. With `separate`, the formula
    gets the slices of the first term and then those of the second. With `has_memory`, `state` is
    the memory and the formula returns (output, memory). Otherwise it is the previous output, and
    the formula returns (output,).
    """

    def __init__(
        self,
        name: str,
        formula: Callable[..., tuple[Tensor, ...]],
        gates: int,
        separate: bool = False,
        has_memory: bool = False,
    ) -> None:
        self.name, self.gates, self.has_memory = name, gates, has_memory
        self._formula, self._separate = formula, separate
        self._recurrence = Recurrence(self._values, self._slopes, gates, separate, has_memory)
        self._fused = Op(name, Routine(driver=self._kernel), definition=self._definition)
        self._widths = functools.lru_cache(maxsize=256)(self._check_layouts)

    def check(self, input: Tensor, weights: Weights) -> Shape:
        """Raise unless the weights fit each other and the input. Return the states' widths."""
        layouts = [
            None if weight is None else (array_of(weight, "a weight").shape, weight._array.dtype)
            for weight in weights
        ]
        return self._widths(input._array.shape[-1], input._array.dtype, *layouts)

    def _check_layouts(self, features: int, dtype: Any, *layouts: Any) -> Shape:
        if None in layouts[:2] or len(shape := layouts[1][0]) != 2 or shape[0] % self.gates:
            wanted_rows = f"{self.gates} * hidden_size rows"
            raise RuntimeError(
                f"{self.name}: weight_ih and weight_hh must be matrices of {wanted_rows}, "
                f"got shapes {[layout and layout[0] for layout in layouts[:2]]}"
            )
        rows, width = shape[0], shape[0] // self.gates
        out_width = width if layouts[4] is None else shape[1]
        shapes = (rows, features), (rows, out_width), (rows,), (rows,), (out_width, width)
        for name, layout, wanted in zip(Weights._fields, layouts, shapes, strict=True):
            if layout is not None and layout[0] != wanted:
                raise RuntimeError(
                    f"{self.name}: for an input of {features} features and hidden_size={width}, "
                    f"{name} must have shape {wanted}, got {layout[0]}"
                )
            if layout is not None and (layout[1] != dtype or dtype.kind != "f"):
                raise RuntimeError(
                    f"{self.name}: input and {name} must have one floating dtype, "
                    f"got {dtype} and {layout[1]}"
                )
        return (out_width, width) if self.has_memory else (out_width,)

    def scan(
        self,
        input: Tensor,
        states: Sequence[Tensor] | None,
        weights: Weights,
        batch_sizes: Shape | None = None,
        reverse: bool = False,
    ) -> Tensor:
        """Return the outputs and then each last state, flat and end to end. Nothing is checked.

        `input` is (steps, batch, features), or the rows of each step in turn with `batch_sizes`.
        """
        hidden, cell_memory = (*(states or ()), None, None)[:2]
        return apply(self._fused, input, hidden, cell_memory, *weights, batch_sizes, reverse)

    def advance(self, from_input: Tensor, from_hidden: Tensor, state: Tensor) -> list[Tensor]:
        """Finish one step in ordinary operations, given its two products."""
        gates = [from_input, from_hidden] if self._separate else [from_input + from_hidden]
        if self.gates > 1:
            gates = [gate for part in gates for gate in part.chunk(self.gates, -1)]
        return list(self._formula(*gates, state))

    def _definition(self, *arguments: Any) -> Tensor:
        input, hidden, cell_memory, w_ih, w_hh, b_ih, b_hh, w_hr, batch_sizes, reverse = arguments
        from_inputs = linear(input, w_ih, b_ih)
        steps = from_inputs.unbind() if batch_sizes is None else from_inputs.split(batch_sizes)
        batch, width = len(steps[0]), len(w_hh) // self.gates
        states = [input.new_zeros(batch, w_hh.shape[1]) if hidden is None else hidden]
        if self.has_memory:
            states.append(input.new_zeros(batch, width) if cell_memory is None else cell_memory)

        outputs = []
        for from_input in steps[:: -1 if reverse else 1]:
            rows = len(from_input)
            active = states if rows == batch else [state[:rows] for state in states]
            new = self.advance(from_input, linear(active[0], w_hh, b_hh), active[-1])
            if w_hr is not None:
                new[0] = linear(new[0], w_hr)
            outputs.append(new[0])
            if rows < batch:  # the other sequences have ended, or have yet to start
                new = [cat([head, state[rows:]]) for head, state in zip(new, states, strict=True)]
            states = new
        return cat([part.flatten() for part in (cat(outputs[:: -1 if reverse else 1]), *states)])

    def _kernel(self, wanted: Wanted, *arguments: Any) -> KernelResult:
        *arrays, batch_sizes, reverse = arguments
        if not arrays[0].size or not arrays[4].size:
            return None
        joined, tape = self._recurrence.run(arrays, batch_sizes, reverse, any(wanted))

        def pullback(grad: Any) -> Sequence[Any]:
            return self._recurrence.pull_back(arrays, tape, grad, wanted)

        return joined, pullback

    def _values(self, *symbols: Any) -> list[Any]:
        with observed_by():
            return [result._array for result in self._formula(*map(wrap, symbols))]

    def _slopes(self, *symbols: Any) -> list[Any]:
        inputs = [*map(wrap, symbols[:-2])]
        with observed_by():
            found = vjp(self._formula, inputs, [True] * len(inputs))[1](symbols[-2:])
        return [0.0 if gradient is None else gradient for gradient in found]


def last_states(joined: Tensor, shapes: Sequence[Shape]) -> list[Tensor]:
    """Return the states at the end of what `Cell.scan` gave, in these shapes."""
    states: list[Tensor] = []
    stop = joined._array.size
    for shape in reversed(shapes):
        start = stop - math.prod(shape)
        states.insert(0, apply(_PIECE, joined, (slice(start, stop),), shape))
        stop = start
    return states
