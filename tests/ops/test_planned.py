import pytest

import tinygrad_lite as tl
from tinygrad_lite import nn
from tinygrad_lite.core import definitions
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.runtime import plans
from tinygrad_lite.nn import functional as F
from tinygrad_lite.testing import assert_close


def applied(layer, pick=lambda out: out):
    return lambda x: pick(layer(x))


def packed(layer):
    return lambda x: layer(nn.utils.rnn.pack_padded_sequence(x, [3, 2, 2, 1]))[0].data


def self_attending(layer):
    return lambda x: layer(x, x, x, need_weights=False)[0]


LAYERS = {
    "layer_norm": lambda: nn.LayerNorm(6),
    "group_norm": lambda: nn.GroupNorm(2, 4),
    "batch_norm": lambda: nn.BatchNorm1d(4),
    "frozen_batch_norm": lambda: nn.BatchNorm1d(4).eval(),
    "glu": lambda: nn.GLU(1),
    "attention": lambda: lambda x: F.scaled_dot_product_attention(x, x, x),
    "multi_head": lambda: self_attending(nn.MultiheadAttention(6, 2)),
    "gru": lambda: applied(nn.GRU(6, 5, bidirectional=True), lambda out: out[0]),
    "lstm_memory_alone": lambda: applied(nn.LSTM(6, 5, proj_size=2), lambda out: out[1][1]),
    "packed_lstm": lambda: packed(nn.LSTM(6, 5)),
    "lstm_cell": lambda: lambda x, cell=nn.LSTMCell(6, 5): cell(x[0])[0],  # noqa: B008
}


def gradient(out, x):
    return tl.autograd.grad(out, x, tl.arange(out.numel()).cos().reshape(out.shape))[0]


@pytest.fixture(params=LAYERS)
def case(request, monkeypatch):
    monkeypatch.setattr(settings, "enabled", True)
    tl.manual_seed(0)
    return LAYERS[request.param](), tl.randn(6, 4, 3).permute(2, 1, 0).requires_grad_()


def test_ordinary_inputs_never_reach_the_definition(case, monkeypatch):
    layer, x = case
    plans.clear()
    with monkeypatch.context() as patch:
        patch.setattr(definitions, "vjp", None)
        found = gradient(layer(x), x)
    monkeypatch.setattr(settings, "enabled", False)
    assert_close(found, gradient(layer(x), x), atol=1e-5, rtol=1e-4)


def test_kernels_may_be_turned_off_between_the_passes(case, monkeypatch):
    layer, x = case
    expected, out = gradient(layer(x), x), layer(x)
    monkeypatch.setattr(settings, "enabled", False)
    assert_close(gradient(out, x), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:compile.*runs eagerly")  # packing reads the lengths
def test_compiled_calls_give_the_eager_gradient(case):
    layer, x = case
    compiled = tl.compile(lambda x: layer(x))
    for _ in range(4):
        x = tl.randn_like(x).requires_grad_()
        assert_close(gradient(compiled(x), x), gradient(layer(x), x))
