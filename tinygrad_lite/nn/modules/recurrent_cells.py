"""Recurrent cells, which take one step at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.nn import init
from tinygrad_lite.nn.functional.recurrent import cells
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.ops.creation import empty

__all__ = ["GRUCell", "LSTMCell", "RNNCell", "RNNCellBase"]

_BY_NONLINEARITY = {"tanh": cells.rnn_tanh_cell, "relu": cells.rnn_relu_cell}


def check_nonlinearity(nonlinearity: str) -> None:
    """Raise unless a plain recurrent cell can use this."""
    if nonlinearity not in _BY_NONLINEARITY:
        raise ValueError(f"nonlinearity must be 'tanh' or 'relu', got {nonlinearity!r}")


class Recurrent(Module):
    """What cells and layers share: their sizes, initialisation and description."""

    # The options that `repr` shows, unless they have these values.
    _shown: tuple[tuple[str, Any], ...] = (("bias", True),)

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias

    def reset_parameters(self) -> None:
        """Draw every parameter afresh, uniform within ±1 / sqrt(hidden_size)."""
        bound = 1 / math.sqrt(self.hidden_size) if self.hidden_size else 0
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def extra_repr(self) -> str:
        changed = [name for name, usual in self._shown if getattr(self, name) != usual]
        options = "".join(f", {name}={getattr(self, name)}" for name in changed)
        return f"{self.input_size}, {self.hidden_size}{options}"


class RNNCellBase(Recurrent):
    """The parameters of a cell with `num_chunks` gates.

    A cell's input is (batch, input_size) or (input_size,). Its state has `hidden_size` in place
    of `input_size`, and is zero unless given.
    """

    weight_ih: Parameter
    weight_hh: Parameter
    bias_ih: Parameter | None
    bias_hh: Parameter | None

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        rows = num_chunks * hidden_size
        self.weight_ih = Parameter(empty(rows, input_size, device=device, dtype=dtype))
        self.weight_hh = Parameter(empty(rows, hidden_size, dtype=dtype))
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name, Parameter(empty(rows, dtype=dtype)) if bias else None)
        self.reset_parameters()


class RNNCell(RNNCellBase):
    """One step of an Elman network: `F.rnn_tanh_cell`, or `F.rnn_relu_cell` for "relu"."""

    _shown = (("bias", True), ("nonlinearity", "tanh"))

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        check_nonlinearity(nonlinearity)
        super().__init__(input_size, hidden_size, bias, cells.RNN_TANH.gates, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        step = _BY_NONLINEARITY[self.nonlinearity]
        return step(input, hx, self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)


class _GatedCell(RNNCellBase):
    _gates: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, self._gates, device, dtype)


class GRUCell(_GatedCell):
    """One step of a gated recurrent unit; see `F.gru_cell`."""

    _gates = cells.GRU.gates

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return cells.gru_cell(input, hx, self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)


class LSTMCell(_GatedCell):
    """One step of a long short-term memory, from (h, c) to the next (h, c); see `F.lstm_cell`."""

    _gates = cells.LSTM.gates

    def forward(self, input: Tensor, hx: Sequence[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        weights = self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh
        return cells.lstm_cell(input, hx, *weights)
