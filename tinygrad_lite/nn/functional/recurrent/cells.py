"""The recurrent cells, and running them for one step or along sequences.

A cell is one pointwise formula, written on tensors. In a Python loop over the steps it is the
layer's definition. Run on symbols, and differentiated by the ordinary engine, it yields the
expressions that the compiled time loops evaluate.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.definitions import vjp
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.observers import observed_by
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.rnn.recurrence import Inputs, Recurrence
from tinygrad_lite.ops.activations import relu, sigmoid
from tinygrad_lite.ops.joining import cat
from tinygrad_lite.ops.planned import planned_op
from tinygrad_lite.ops.products import linear
from tinygrad_lite.ops.transcendental import tanh

__all__ = ["gru_cell", "lstm_cell", "rnn_relu_cell", "rnn_tanh_cell"]
Shape = tuple[int, ...]

_WEIGHTS = "weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"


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
        kernels = Recurrence(self._values, self._gradients, gates, separate, has_memory)
        # Takes `Inputs` to the outputs, unless it is a single step, and then each last state.
        functions = self._definition, kernels.plan, kernels.plan_gradients
        self.op = planned_op(name, *functions, self._check)
        # Few packed batches have the same sizes. The caller of this one checks the arguments.
        self.packed_op = planned_op(name, *functions, kept=False)

    def states(self, hx: Any) -> Sequence[Any]:
        """Return the first output and memory, with None for what `hx` does not give."""
        if hx is None or not self.has_memory:
            return hx, None
        if not (isinstance(hx, (tuple, list)) and len(hx) == 2):
            found = f"{len(hx)} items" if isinstance(hx, (tuple, list)) else type(hx).__name__
            raise RuntimeError(f"{self.name}: hx must be a pair (h_0, c_0), got {found}")
        array_of(hx[0], "h_0"), array_of(hx[1], "c_0")  # neither may be None
        return hx

    def _check(self, *arguments: Any) -> None:
        inputs = Inputs(*arguments)
        self.check(inputs, inputs.batch_shape)

    def check(self, inputs: Inputs, batch_shape: Shape) -> None:
        """Raise unless the weights and the states fit each other and the input."""
        x, matrices = array_of(inputs.x), (inputs.weight_ih, inputs.weight_hh)
        found: Any = [None if w is None else array_of(w, "a weight").shape for w in matrices]
        if None in found or len(shape := found[1]) != 2 or shape[0] % self.gates:
            raise RuntimeError(
                f"{self.name}: weight_ih and weight_hh must be matrices of "
                f"{self.gates} * hidden_size rows, got shapes {found}"
            )
        rows, width, features = shape[0], shape[0] // self.gates, x.shape[-1]
        out_width = width if inputs.weight_hr is None else shape[1]
        shapes = (rows, features), (rows, out_width), (rows,), (rows,), (out_width, width)
        for name, wanted in zip(_WEIGHTS, shapes, strict=True):
            if (weight := getattr(inputs, name)) is None:
                continue
            if (array := array_of(weight, "a weight")).shape != wanted:
                raise RuntimeError(
                    f"{self.name}: for an input of {features} features and hidden_size={width}, "
                    f"{name} must have shape {wanted}, got {array.shape}"
                )
            if array.dtype != x.dtype or x.dtype.kind not in FLOATING:
                raise RuntimeError(
                    f"{self.name}: input and {name} must have one floating dtype, "
                    f"got {x.dtype} and {array.dtype}"
                )
        for name, state, size in ("h_0", inputs.hidden, out_width), ("c_0", inputs.memory, width):
            if state is not None:
                array, shape = array_of(state, name), (*batch_shape, size)
                if array.shape != shape or array.dtype != x.dtype:
                    raise RuntimeError(
                        f"{self.name}: expected {name} to be {x.dtype} of shape {shape}, "
                        f"got {array.dtype} of shape {array.shape}"
                    )

    def _advance(self, from_input: Tensor, states: list[Tensor], inputs: Inputs) -> list[Tensor]:
        from_hidden = linear(states[0], inputs.weight_hh, inputs.bias_hh)
        terms = [from_input, from_hidden] if self._separate else [from_input + from_hidden]
        gates = [gate for term in terms for gate in term.tensor_split(self.gates, -1)]
        output, *memory = self._formula(*gates, states[-1])
        return [output if inputs.weight_hr is None else linear(output, inputs.weight_hr), *memory]

    def _definition(self, *arguments: Any) -> tuple[Tensor, ...]:
        inputs = Inputs(*arguments)
        x, sizes, (all_gates, out_width) = inputs.x, inputs.batch_sizes, inputs.weight_hh.shape
        firsts = (inputs.hidden, out_width), (inputs.memory, all_gates // self.gates)
        states = [
            x.new_zeros(*inputs.batch_shape, width) if state is None else state
            for state, width in firsts[: 1 + self.has_memory]
        ]
        from_inputs = linear(x, inputs.weight_ih, inputs.bias_ih)
        if inputs.is_step:
            return tuple(self._advance(from_inputs, states, inputs))

        steps = from_inputs.unbind() if sizes is None else from_inputs.split(sizes)
        states, outputs, order = [state[0] for state in states], [], -1 if inputs.reverse else 1
        for from_input in steps[::order]:
            rows, batch = len(from_input), len(states[0])
            active = states if rows == batch else [state[:rows] for state in states]
            new = self._advance(from_input, active, inputs)
            outputs.append(new[0])
            if rows < batch:  # the other sequences have ended, or have yet to start
                new = [cat([head, state[rows:]]) for head, state in zip(new, states, strict=True)]
            states = new
        out = cat(outputs[::order]).reshape(*x.shape[:-1], out_width)
        return out, *(state[None] for state in states)

    def _values(self, *symbols: Any) -> list[Any]:
        with observed_by():
            return [result._array for result in self._formula(*map(wrap, symbols))]

    def _gradients(self, *symbols: Any) -> list[Any]:
        inputs = [*map(wrap, symbols[:-2])]
        with observed_by():
            found = vjp(self._formula, inputs, [True] * len(inputs))[1](symbols[-2:])
        return [0.0 if gradient is None else gradient for gradient in found]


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

    Shapes: input ([N,] features) and state ([N,] hidden) -> ([N,] hidden). `hx=None` means zeros.
    """
    return function


_SUM = "linear(input, w_ih, b_ih) + linear(hx, w_hh, b_hh)"
rnn_tanh_cell: Callable[..., Tensor] = _stepper(RNN_TANH, f"Return `tanh({_SUM})`.")
rnn_relu_cell: Callable[..., Tensor] = _stepper(RNN_RELU, f"Return `relu({_SUM})`.")
gru_cell: Callable[..., Tensor] = _stepper(
    GRU,
    """Return the next state of a gated recurrent unit (Cho et al., 2014).

    Cut `x = linear(input, w_ih, b_ih)` and `h = linear(hx, w_hh, b_hh)` each in three:

        r = sigmoid(x[0] + h[0])    the reset gate
        z = sigmoid(x[1] + h[1])    the update gate
        n = tanh(x[2] + r * h[2])   the candidate

    The result is `(1 - z) * n + z * hx`.""",
)
lstm_cell: Callable[..., tuple[Tensor, Tensor]] = _stepper(
    LSTM,
    """Return the next (h, c) of a long short-term memory (Hochreiter and Schmidhuber, 1997).

    Cut `linear(input, w_ih, b_ih) + linear(h, w_hh, b_hh)` in four: the input gate i, the forget
    gate f, the candidate g and the output gate o. Then:

        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)""",
)
