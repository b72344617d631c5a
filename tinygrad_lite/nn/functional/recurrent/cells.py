"""The recurrent cells, and single steps of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn.functional.recurrent.scan import Cell
from tinygrad_lite.ops.activations import relu, sigmoid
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


def _stepper(cell: Cell, doc: str) -> Callable[..., Any]:
    """Make the public function for one step of a cell."""

    def function(
        input: Tensor,
        hx: Tensor | Sequence[Tensor] | None,
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: Tensor | None = None,
        b_hh: Tensor | None = None,
    ) -> Any:
        if len(shape := array_of(input).shape) not in (1, 2):
            wanted = "(batch, features) or (features,)"
            raise ValueError(f"{cell.name}_cell expects an input of shape {wanted}, got {shape}")
        states = apply(cell.op, input, *cell.states(hx), w_ih, w_hh, b_ih, b_hh, None, None, False)
        return states if cell.has_memory else states[0]

    function.__name__ = function.__qualname__ = f"{cell.name}_cell"
    function.__doc__ = f"""{doc}

    `input` is (batch, features) or (features,), and `hx=None` means zeros.
    """
    return function


_SUM = "linear(input, w_ih, b_ih) + linear(hx, w_hh, b_hh)"
rnn_tanh_cell: Callable[..., Tensor] = _stepper(RNN_TANH, f"Return `tanh({_SUM})`.")
rnn_relu_cell: Callable[..., Tensor] = _stepper(RNN_RELU, f"Return `relu({_SUM})`.")
gru_cell: Callable[..., Tensor] = _stepper(
    GRU,
    """Return the next state of a gated recurrent unit (Cho et al., 2014).

    The weights hold the rows of the reset gate r, the update gate z and the new state n in turn.
    With `n = tanh(x_n + r * h_n)`, the result is `(1 - z) * n + z * hx`.""",
)
lstm_cell: Callable[..., tuple[Tensor, Tensor]] = _stepper(
    LSTM,
    """Return the next (h, c) of a long short-term memory (Hochreiter and Schmidhuber, 1997).

    The weights hold the rows of the input gate i, the forget gate f, the candidate g and the
    output gate o in turn. Then `c = f * c + i * g` and `h = o * tanh(c)`.""",
)
