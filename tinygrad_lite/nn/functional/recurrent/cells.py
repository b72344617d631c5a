"""The recurrent cells, and single steps of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.recurrent.scan import Cell, Shape, Weights, last_states
from tinygrad_lite.ops.activations import relu, sigmoid
from tinygrad_lite.ops.products import LINEAR
from tinygrad_lite.ops.transcendental import tanh

__all__ = ["gru_cell", "lstm_cell", "rnn_relu_cell", "rnn_tanh_cell"]


def _lstm(
    admit: Tensor, forget: Tensor, candidate: Tensor, emit: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor]:
    memory = sigmoid(forget) * memory + sigmoid(admit) * tanh(candidate)
    return sigmoid(emit) * tanh(memory), memory


def _gru(*operands: Tensor) -> tuple[Tensor]:
    x_reset, x_update, x_new, h_reset, h_update, h_new, hidden = operands
    new = tanh(x_new + sigmoid(x_reset + h_reset) * h_new)
    return (new + sigmoid(x_update + h_update) * (hidden - new),)


RNN_TANH = Cell("rnn_tanh", lambda gate, hidden: (tanh(gate),), gates=1)
RNN_RELU = Cell("rnn_relu", lambda gate, hidden: (relu(gate),), gates=1)
GRU = Cell("gru", _gru, gates=3, separate=True)
LSTM = Cell("lstm", _lstm, gates=4, has_memory=True)


def checked_states(cell: Cell, hx: Any, shapes: list[Shape], input: Tensor) -> Sequence[Tensor]:
    """Return `hx` as a sequence of tensors, if they have these shapes and the input's dtype."""
    if cell.has_memory and not (isinstance(hx, tuple | list) and len(hx) == 2):
        given = f"{len(hx)} items" if isinstance(hx, tuple | list) else type(hx).__name__
        raise RuntimeError(f"{cell.name}: hx must be a pair (h_0, c_0), got {given}")
    states: Sequence[Tensor] = hx if cell.has_memory else (hx,)
    for name, state, shape in zip(("h_0", "c_0"), states, shapes, strict=False):
        array, dtype = array_of(state, name), input._array.dtype
        if array.shape != shape or array.dtype != dtype:
            raise RuntimeError(
                f"{cell.name}: expected {name} to be {dtype} of shape {shape}, "
                f"got {array.dtype} of shape {array.shape}"
            )
    return states


def _step(cell: Cell, input: Tensor, hx: Any, weights: Weights) -> list[Tensor]:
    shape = array_of(input).shape
    if len(shape) not in (1, 2):
        wanted = "(batch, features) or (features,)"
        raise ValueError(f"{cell.name}_cell expects an input of shape {wanted}, got {shape}")
    shapes = [(*shape[:-1], width) for width in cell.check(input, weights)]
    states = None if hx is None else checked_states(cell, hx, shapes, input)
    if cell.gates == 1:  # so few operations that a kernel would save nothing
        hidden = states[0] if states else input.new_zeros(shapes[0])
        from_input = apply(LINEAR, input, weights.weight_ih, weights.bias_ih)
        from_hidden = apply(LINEAR, hidden, weights.weight_hh, weights.bias_hh)
        return cell.advance(from_input, from_hidden, hidden)
    if len(shape) == 1:
        input, states = input.unsqueeze(0), states and [state.unsqueeze(0) for state in states]
    return last_states(cell.scan(input, states, weights, input._array.shape[:1]), shapes)


def rnn_tanh_cell(
    input: Tensor,
    hx: Tensor | None,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> Tensor:
    """Return `tanh(linear(input, w_ih, b_ih) + linear(hx, w_hh, b_hh))`.

    As for every cell, `input` is (batch, features) or (features,), and `hx=None` means zeros.
    """
    return _step(RNN_TANH, input, hx, Weights(w_ih, w_hh, b_ih, b_hh))[0]


def rnn_relu_cell(
    input: Tensor,
    hx: Tensor | None,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> Tensor:
    """Return `relu(linear(input, w_ih, b_ih) + linear(hx, w_hh, b_hh))`."""
    return _step(RNN_RELU, input, hx, Weights(w_ih, w_hh, b_ih, b_hh))[0]


def gru_cell(
    input: Tensor,
    hx: Tensor | None,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> Tensor:
    """Return the next state of a gated recurrent unit (Cho et al., 2014).

    The weights hold the rows of the reset gate r, the update gate z and the new state n in turn.
    With `n = tanh(x_n + r * h_n)`, the result is `(1 - z) * n + z * hx`.
    """
    return _step(GRU, input, hx, Weights(w_ih, w_hh, b_ih, b_hh))[0]


def lstm_cell(
    input: Tensor,
    hx: Sequence[Tensor] | None,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Return the next (h, c) of a long short-term memory (Hochreiter and Schmidhuber, 1997).

    The weights hold the rows of the input gate i, the forget gate f, the candidate g and the
    output gate o in turn. Then `c = f * c + i * g` and `h = o * tanh(c)`.
    """
    hidden, memory = _step(LSTM, input, hx, Weights(w_ih, w_hh, b_ih, b_hh))
    return hidden, memory
