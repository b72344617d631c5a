"""What `autocast` allows, and the state that it keeps."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import tinygrad_lite as tl
from tinygrad_lite import nn
from tinygrad_lite.nn import functional as F


def test_state_nests_and_belongs_to_one_thread():
    def state():
        return tl.is_autocast_enabled("cpu"), tl.get_autocast_dtype("cpu")

    with tl.autocast("cpu", tl.float16), ThreadPoolExecutor() as pool:
        assert tl.cpu.amp.autocast(enabled=False)(state)() == (False, tl.bfloat16)
        assert pool.submit(state).result() == (False, tl.bfloat16)
        assert state() == (True, tl.float16)
        assert not tl.is_autocast_enabled()
    assert state() == (False, tl.bfloat16)


@pytest.mark.parametrize(
    "make",
    [lambda: tl.autocast("cuda"), tl.cuda.amp.autocast, lambda: tl.autocast("cpu", tl.float32)],
)
def test_is_disabled_with_a_warning(make):
    with pytest.warns(UserWarning, match="Disabling autocast"):
        scope = make()
    with scope:
        assert not tl.is_autocast_enabled("cuda")
        assert not tl.is_autocast_enabled("cpu")


@pytest.mark.parametrize(
    "product",
    [
        lambda x, w: x @ w,
        F.linear,
        lambda x, w: F.conv1d(x[None], w[..., None]),
    ],
)
def test_mixed_operands_need_it_and_give_float32(product):
    x, w = tl.randn(4, 4).bfloat16().requires_grad_(), tl.randn(4, 4, requires_grad=True)
    with tl.autocast("cpu"):
        got = product(x, w)
    tl.testing.assert_close(got, product(x.float(), w), rtol=0, atol=0)
    got.sum().backward()
    assert x.grad.dtype is tl.bfloat16
    with pytest.raises(RuntimeError, match="bfloat16"):
        product(x, w)


@pytest.mark.filterwarnings("error")
def test_compile_follows_the_state():
    @tl.compile
    def forward(x):
        doubled = x * (2 if tl.is_autocast_enabled("cpu") else 1)
        with tl.autocast("cpu"):
            return doubled @ x.bfloat16()

    for enabled in [False, False, False, True, True, True, False]:
        with tl.autocast("cpu", enabled=enabled):
            assert forward(tl.ones(2)).item() == 2 + 2 * enabled


def test_attention_and_class_weights_mix_too():
    x, w, labels = tl.randn(1, 4, 4).bfloat16(), tl.rand(1, 4, 4), tl.arange(4)

    def results(x):
        attended = F.scaled_dot_product_attention(w, x, x, w > 0.1)
        return attended, F.cross_entropy(x[0], labels, w[0, 0])

    with tl.autocast("cpu"):
        tl.testing.assert_close(results(x), results(x.float()))


@pytest.mark.parametrize(
    "make",
    [lambda: nn.LSTM(4, 4), lambda: nn.GRUCell(4, 4), lambda: nn.TransformerEncoderLayer(4, 2, 8)],
)
def test_layers_take_half_precision(make):
    layer, x = make().eval(), tl.randn(3, 4).bfloat16()
    want = layer(x.float())[0]
    with tl.autocast("cpu"):
        tl.testing.assert_close(layer(x)[0], want, rtol=0, atol=0.05, check_dtype=False)
    tl.testing.assert_close(layer.to(tl.bfloat16)(x)[0], want.bfloat16(), rtol=0, atol=0.05)


@pytest.mark.parametrize(
    ("cast", "want"), [(None, [tl.bfloat16, True, True]), (tl.float32, [tl.float32, False, False])]
)
def test_custom_functions(cast, want):
    seen = []

    class Twice(tl.autograd.Function):
        @staticmethod
        @tl.amp.custom_fwd(device_type="cpu", cast_inputs=cast)
        def forward(ctx, x):
            seen.extend([x.dtype, tl.is_autocast_enabled("cpu")])
            return 2 * x

        @staticmethod
        @tl.amp.custom_bwd(device_type="cpu")
        def backward(ctx, grad):
            seen.append(tl.is_autocast_enabled("cpu"))
            return 2 * grad

    x = tl.ones((), dtype=tl.bfloat16, requires_grad=True)
    with tl.autocast("cpu"):
        y = Twice.apply(x)
    y.backward()
    assert (seen, x.grad.item(), x.grad.dtype) == (want, 2, tl.bfloat16)
