"""Stacks of recurrent layers, in one direction or both."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.rnn.recurrence import Inputs
from tinygrad_lite.nn.functional.dropout import dropout as drop
from tinygrad_lite.nn.functional.recurrent import cells
from tinygrad_lite.nn.functional.recurrent.cells import Cell, Shape
from tinygrad_lite.nn.utils.rnn import PackedSequence, step_sizes
from tinygrad_lite.ops.joining import cat

__all__ = ["gru", "lstm", "rnn_relu", "rnn_tanh"]


def _grouped(cell: Cell, params: Sequence[Tensor], has_biases: bool, count: int) -> list[Any]:
    """Return the five weights, or Nones, of each direction of each layer."""
    least = 4 if has_biases else 2
    if count < 1 or len(params) not in (count * least, count * (least + cell.has_memory)):
        raise RuntimeError(
            f"{cell.name}: expected {least} params for each of {count} layers and directions, "
            f"got {len(params)} in all"
        )
    size, absent = len(params) // count, () if has_biases else (None, None)
    groups = [params[start : start + size] for start in range(0, len(params), size)]
    return [(*group[:2], *absent, *group[2:], None)[:5] for group in groups]


def _stacked(cell: Cell, doc: str) -> Callable[..., tuple[Any, ...]]:
    """Make the public function for a cell."""

    def function(
        input: Tensor | PackedSequence,
        hx: Tensor | Sequence[Tensor] | None,
        params: Sequence[Tensor],
        has_biases: bool = True,
        num_layers: int = 1,
        dropout: float = 0.0,
        train: bool = False,
        bidirectional: bool = False,
        batch_first: bool = False,
    ) -> tuple[Any, ...]:
        directions = 2 if bidirectional else 1
        weights = _grouped(cell, params, has_biases, num_layers * directions)
        x, sizes, batch = _time_first(cell, input, batch_first)
        states = cell.states(hx)
        firsts: Any = [states] * len(weights)
        if hx is not None and (len(weights) > 1 or sizes or not batch):
            cell.check(Inputs(x, *states, *weights[0]), (len(weights), *batch))
            states = states[: 1 + cell.has_memory]
            if not batch:
                states = [state.unsqueeze(1) for state in states]
            elif isinstance(input, PackedSequence):
                states = _reordered(states, input.sorted_indices)
            firsts = [(*own, None)[:2] for own in zip(*(s.split(1) for s in states), strict=True)]

        finals = []
        for layer in range(num_layers):
            x = drop(x, dropout, train) if layer else x
            outputs = []
            for at in range(layer * directions, (layer + 1) * directions):
                arguments: Any = x, *firsts[at], *weights[at], sizes, at % directions > 0
                if sizes:
                    cell.check(Inputs(*arguments), (1, *batch))
                output, *last = apply(cell.packed_op if sizes else cell.op, *arguments)
                outputs.append(output)
                finals.append(last)
            x = cat(outputs, -1) if bidirectional else outputs[0]
        states = [cat(each) for each in zip(*finals, strict=True)] if finals[1:] else finals[0]

        if isinstance(input, PackedSequence):
            return input._replace(data=x), *_reordered(states, input.unsorted_indices)
        if not batch:
            return x.squeeze(1), *[state.squeeze(1) for state in states]
        return x.transpose(0, 1) if batch_first else x, *states

    function.__name__ = function.__qualname__ = cell.name
    function.__doc__ = f"""{doc}

    `input` is (steps, batch, features), (batch, steps, features) if `batch_first`,
    (steps, features), or a `PackedSequence`. A state is (layers * directions, batch, width),
    without the batch if the input has none; `hx=None` means zeros. `params` lists weight_ih,
    weight_hh and, if `has_biases`, bias_ih and bias_hh, for each direction of each layer.
    If `train`, `dropout` applies between the layers.
    """
    return function


def _time_first(
    cell: Cell, input: Tensor | PackedSequence, batch_first: bool
) -> tuple[Tensor, Shape | None, Shape]:
    """Return the input as `Cell.op` takes it, a packed one's batch sizes, and the batch shape."""
    if isinstance(input, PackedSequence):
        sizes, shape = step_sizes(input), input.data._array.shape
        if len(shape) != 2:
            raise RuntimeError(f"{cell.name}: packed data must be (rows, features), got {shape}")
        return input.data, sizes, sizes[:1]
    shape = array_of(input).shape
    if len(shape) not in (2, 3):
        raise ValueError(f"{cell.name} expects a 2-d or 3-d input, got shape {shape}")
    x = input.unsqueeze(1) if len(shape) == 2 else input.transpose(0, 1) if batch_first else input
    if not len(x._array):
        raise RuntimeError(f"{cell.name} expects at least one step, got an input of shape {shape}")
    return x, None, x._array.shape[1 : len(shape) - 1]


def _reordered(states: Sequence[Tensor], order: Tensor | None) -> Sequence[Tensor]:
    return states if order is None else [state.index_select(1, order) for state in states]


rnn_tanh = _stacked(cells.RNN_TANH, "Run layers of `rnn_tanh_cell`, and return (output, h_n).")
rnn_relu = _stacked(cells.RNN_RELU, "Run layers of `rnn_relu_cell`, and return (output, h_n).")
gru = _stacked(cells.GRU, "Run layers of `gru_cell`, and return (output, h_n).")
lstm = _stacked(
    cells.LSTM,
    """Run layers of `lstm_cell` from `hx=(h_0, c_0)`, and return (output, h_n, c_n).

    Each direction's parameters may end with weight_hr, which projects its output.""",
)
