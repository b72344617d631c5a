import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import check_parity
from tinygrad_lite.nn import functional as F

GATES = {"rnn_tanh": 1, "rnn_relu": 1, "gru": 3, "lstm": 4}


def operands(name, input_shape, state_shape, biases):
    width, random = state_shape[-1], np.random.default_rng(0)
    rows = GATES[name] * width
    shapes = [input_shape, state_shape, state_shape, (rows, input_shape[-1]), (rows, width)]
    return [random.normal(size=shape) / 2 for shape in shapes + [(rows,)] * biases]


@pytest.mark.parametrize("name", GATES)
@pytest.mark.parametrize(("batch", "biases"), [(5, 2), (1, 0), (0, 2), (2, 1)])
def test_steps_match_pytorch(torch, kernels, name, batch, biases):
    def call(library, x, h, c, *weights):
        step = getattr(F if library is tl else library, f"{name}_cell")
        return step(x, step(x, (h, c) if name == "lstm" else h, *weights), *weights)

    arrays = operands(name, (batch, 3), (batch, 11), biases)
    check_parity(torch, call, *arrays)
    check_parity(torch, call, *arrays, order=2)


@pytest.mark.parametrize("name", ["RNNCell", "GRUCell", "LSTMCell"])
@pytest.mark.parametrize("shape", [(3,), (2, 3)])
def test_modules_start_from_zero(torch, kernels, name, shape):
    def call(library, x):
        library.manual_seed(0)
        cell = getattr(library.nn, name)(3, 4, dtype=library.float64)
        return cell(x, cell(x))

    check_parity(torch, call, np.random.default_rng(0).normal(size=shape))


@pytest.mark.parametrize("name", ["rnn_tanh", "gru", "lstm"])
def test_layer_functions_take_pytorchs_arguments(torch, name):
    def call(library, x, h, c, *weights):
        function = getattr(F if library is tl else library, name)
        hx = (h, c) if name == "lstm" else h
        return function(x, hx, weights, True, 1, 0.0, False, False, True)

    check_parity(torch, call, *operands(name, (2, 5, 3), (1, 2, 4), 2))


def test_a_wrong_number_of_parameters():
    with pytest.raises(RuntimeError, match="expected 4 params"):
        F.gru(tl.zeros(2, 1, 3), None, [tl.zeros(3, 3), tl.zeros(3, 1)])
