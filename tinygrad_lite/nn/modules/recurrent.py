"""Recurrent cells, which take one step at a time, and layers, which take whole sequences."""

from __future__ import annotations

import math
import numbers
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn import init
from tinygrad_lite.nn.functional.recurrent import cells, layers
from tinygrad_lite.nn.functional.recurrent.cells import Cell
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.nn.utils.rnn import PackedSequence
from tinygrad_lite.ops.creation import empty
from tinygrad_lite.ops.half_precision import can_mix

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

_BY_NONLINEARITY = {"tanh": cells.rnn_tanh_cell, "relu": cells.rnn_relu_cell}


def _check_nonlinearity(nonlinearity: str) -> None:
    """Raise unless a plain recurrent cell can use this."""
    if nonlinearity not in _BY_NONLINEARITY:
        raise ValueError(f"nonlinearity must be 'tanh' or 'relu', got {nonlinearity!r}")


class _Recurrent(Module):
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


class RNNCellBase(_Recurrent):
    """A cell takes an input and the last state, which is zero unless given, to the next state.

    Its weights and biases have `hidden_size` rows for each gate, and start uniform within
    ±1 / sqrt(hidden_size).

    Shapes: input ([N,] input_size) and state ([N,] hidden_size) -> ([N,] hidden_size).

    >>> nn.RNNCellBase(3, 8, bias=True, num_chunks=4).weight_ih.shape  # for a cell with 4 gates
    torch.Size([32, 3])
    """

    weight_ih: Parameter
    weight_hh: Parameter
    bias_ih: Parameter | Any
    bias_hh: Parameter | Any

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
        self.weight_hh = Parameter(empty(rows, hidden_size, device=device, dtype=dtype))
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(
                name, Parameter(empty(rows, device=device, dtype=dtype)) if bias else None
            )
        self.reset_parameters()


@explained_by(RNNCellBase, cells.rnn_tanh_cell)
class RNNCell(RNNCellBase):
    """One step of an Elman network. `nonlinearity="relu"` puts that in place of tanh.

    >>> nn.RNNCell(3, 8)(torch.ones(4, 3)).shape
    torch.Size([4, 8])
    """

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
        _check_nonlinearity(nonlinearity)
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


@explained_by(RNNCellBase, cells.gru_cell)
class GRUCell(_GatedCell):
    """One step of a `GRU`, for a loop that you write yourself.

    >>> nn.GRUCell(3, 8)(torch.ones(4, 3), torch.zeros(4, 8)).shape
    torch.Size([4, 8])
    """

    _gates = cells.GRU.gates

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return cells.gru_cell(input, hx, self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)


@explained_by(RNNCellBase, cells.lstm_cell)
class LSTMCell(_GatedCell):
    """One step of an `LSTM`, for a loop that you write yourself. Its state is a pair (h, c).

    >>> h, c = nn.LSTMCell(3, 8)(torch.ones(4, 3))
    >>> h.shape, c.shape
    (torch.Size([4, 8]), torch.Size([4, 8]))
    """

    _gates = cells.LSTM.gates

    def forward(self, input: Tensor, hx: Sequence[Tensor] | None = None) -> tuple[Tensor, Tensor]:
        weights = self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh
        return cells.lstm_cell(input, hx, *weights)


_MODES: dict[str, tuple[Cell, Callable[..., tuple[Any, ...]]]] = {
    "RNN_TANH": (cells.RNN_TANH, layers.rnn_tanh),
    "RNN_RELU": (cells.RNN_RELU, layers.rnn_relu),
    "GRU": (cells.GRU, layers.gru),
    "LSTM": (cells.LSTM, layers.lstm),
}


class RNNBase(_Recurrent):
    """A recurrent layer runs its cell along each sequence, from a state that is zero unless given.

    The output is the last layer's at every step, and the state returned is each layer's last.
    `dropout` acts between the `num_layers` layers. `bidirectional` gives each a second cell that
    runs backward, and puts their outputs side by side. All parameters start uniform within
    ±1 / sqrt(hidden_size).

    Shapes: (L, N, input_size) -> (L, N, directions · hidden_size), for L steps. N comes first with
    `batch_first`, and may be left out. A `PackedSequence` gives another. A state is
    (num_layers · directions, N, hidden_size), whatever `batch_first` is.

    >>> nn.RNNBase("GRU", 3, 8).weight_ih_l0.shape  # or "RNN_TANH", "RNN_RELU" or "LSTM"
    torch.Size([24, 3])
    """

    _shown = (
        ("proj_size", 0),
        ("num_layers", 1),
        ("bias", True),
        ("batch_first", False),
        ("dropout", 0),
        ("bidirectional", False),
    )

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self.mode, self.num_layers, self.batch_first = mode, num_layers, batch_first
        self.dropout, self.bidirectional, self.proj_size = dropout, bidirectional, proj_size
        self._check_options()
        self.dropout = float(dropout)

        rows, out_width = _MODES[mode][0].gates * hidden_size, proj_size or hidden_size
        suffixes = ["", "_reverse"] if bidirectional else [""]
        self._all_weights: list[list[str]] = []
        for layer in range(num_layers):
            shapes: dict[str, tuple[int, ...]] = {
                "weight_ih": (rows, out_width * len(suffixes) if layer else input_size),
                "weight_hh": (rows, out_width),
            }
            if bias:
                shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)}
            if proj_size:
                shapes["weight_hr"] = (proj_size, hidden_size)
            for suffix in suffixes:
                self._all_weights.append([f"{kind}_l{layer}{suffix}" for kind in shapes])
                for name, shape in zip(self._all_weights[-1], shapes.values(), strict=True):
                    setattr(self, name, Parameter(empty(shape, device=device, dtype=dtype)))
        self.reset_parameters()

    def _check_options(self) -> None:
        if self.mode not in _MODES:
            raise ValueError(f"mode must be one of {list(_MODES)}, got {self.mode!r}")
        for name in ("bias", "batch_first"):
            if not isinstance(value := getattr(self, name), bool):
                raise TypeError(f"{name} must be a bool, got {value!r}")
        for name in ("input_size", "hidden_size", "num_layers"):
            if not isinstance(value := getattr(self, name), numbers.Integral):
                raise TypeError(f"{name} must be an int, got {value!r}")
            if value <= 0:
                raise ValueError(f"{name} must be greater than zero, got {value}")
        if self.proj_size and self.mode != "LSTM":
            raise ValueError("proj_size is only supported for LSTM, not RNN or GRU")
        if not 0 <= self.proj_size < self.hidden_size:
            wanted = f"at least 0 and smaller than hidden_size={self.hidden_size}"
            raise ValueError(f"proj_size must be {wanted}, got {self.proj_size}")
        p: Any = self.dropout
        if isinstance(p, bool) or not isinstance(p, numbers.Real) or not 0 <= float(p) <= 1:
            raise ValueError(f"dropout must be a probability between 0 and 1, got {p!r}")
        if p and self.num_layers == 1:
            message = f"dropout acts between layers, so dropout={p} does nothing with num_layers=1"
            warnings.warn(message, stacklevel=4)

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """The parameters of each direction of each layer."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    @property
    def _flat_weights_names(self) -> list[str]:
        # Private in PyTorch too, but programs initialise their layers through it.
        return [name for names in self._all_weights for name in names]

    def flatten_parameters(self) -> None:
        """Do nothing. In PyTorch this is a speed hint that matters only on a GPU."""

    def _run(self, input: Tensor | PackedSequence, hx: Any) -> tuple[Any, ...]:
        params = [getattr(self, name) for names in self._all_weights for name in names]
        given = array_of(input.data if isinstance(input, PackedSequence) else input)
        if given.dtype != (dtype := params[0]._array.dtype) and not can_mix(given.dtype, dtype):
            raise ValueError(
                f"the input is {given.dtype} but the weights are {dtype}; convert one with .to()"
            )
        if given.ndim in (2, 3) and given.shape[-1] != self.input_size:
            raise RuntimeError(
                f"input.size(-1) must be equal to input_size={self.input_size}, "
                f"got shape {given.shape}"
            )
        options = (self.num_layers, self.dropout, self.training, self.bidirectional)
        return _MODES[self.mode][1](input, hx, params, self.bias, *options, self.batch_first)


@explained_by(RNNBase, cells.rnn_tanh_cell)
class RNN(RNNBase):
    """An Elman network, with tanh or "relu". Takes (input, h_0), and returns (output, h_n).

    >>> output, h_n = nn.RNN(3, 8, batch_first=True)(torch.ones(4, 5, 3))
    >>> output.shape, h_n.shape
    (torch.Size([4, 5, 8]), torch.Size([1, 4, 8]))
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        _check_nonlinearity(nonlinearity)
        mode = f"RNN_{nonlinearity.upper()}"
        options = num_layers, bias, batch_first, dropout, bidirectional, proj_size
        super().__init__(mode, input_size, hidden_size, *options, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(
        self, input: Tensor | PackedSequence, hx: Tensor | None = None
    ) -> tuple[Any, Tensor]:
        return self._run(input, hx)


class _GatedLayers(RNNBase):
    _mode: str

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        options = num_layers, bias, batch_first, dropout, bidirectional, proj_size
        super().__init__(self._mode, input_size, hidden_size, *options, device, dtype)


@explained_by(RNNBase, cells.gru_cell)
class GRU(_GatedLayers):
    """Layers of gated recurrent units. Takes (input, h_0), and returns (output, h_n).

    >>> output, h_n = nn.GRU(3, 8, bidirectional=True)(torch.ones(5, 4, 3))
    >>> output.shape, h_n.shape
    (torch.Size([5, 4, 16]), torch.Size([2, 4, 8]))
    """

    _mode = "GRU"

    def forward(
        self, input: Tensor | PackedSequence, hx: Tensor | None = None
    ) -> tuple[Any, Tensor]:
        return self._run(input, hx)


@explained_by(RNNBase, cells.lstm_cell)
class LSTM(_GatedLayers):
    """Layers of long short-term memory. Takes (input, (h_0, c_0)), returns (output, (h_n, c_n)).

    With `proj_size`, h and the output are projected to that width (Sak et al., 2014), while c
    keeps `hidden_size`.

    >>> output, (h_n, c_n) = nn.LSTM(3, 8, num_layers=2)(torch.ones(5, 4, 3))
    >>> output.shape, h_n.shape
    (torch.Size([5, 4, 8]), torch.Size([2, 4, 8]))
    """

    _mode = "LSTM"

    def forward(
        self, input: Tensor | PackedSequence, hx: Sequence[Tensor] | None = None
    ) -> tuple[Any, tuple[Tensor, Tensor]]:
        output, hidden, memory = self._run(input, hx)
        return output, (hidden, memory)
