import math

import hypothesis
import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import arrays, sample
from tests.support import check_parity
from tinygrad_lite.kernels import settings
from tinygrad_lite.nn import functional as F
from tinygrad_lite.testing import assert_close


def _given_statistics(F, x, weight, bias):
    mean = x.new_tensor(sample(x.shape[1]))
    return F.batch_norm(x, mean, mean.abs(), weight, bias)


NORMS = {
    "layer": lambda F, x, weight, bias: F.layer_norm(x, x.shape[1:], weight, bias),
    "rms": lambda F, x, weight, bias: F.rms_norm(x, x.shape[1:], weight),
    "group": lambda F, x, weight, bias: F.group_norm(x, math.gcd(x.shape[1], 2), weight, bias),
    "instance": lambda F, x, weight, bias: F.instance_norm(x, None, None, weight, bias),
    "batch": lambda F, x, weight, bias: F.batch_norm(x, None, None, weight, bias, True),
    "given statistics": _given_statistics,
}
# Around the widths of vectors, tiles, bands, pools and blocks.
SHAPES = [
    (70, 1), (600, 16), (67, 38), (35, 1100), (40, 6, 3), (70, 20, 4, 4), (33, 4, 7, 7),
    (3, 6, 2100), (2, 3, 17000),
]  # fmt: skip


def parameter_shape(name, shape):
    return shape[1:] if name in ("layer", "rms") else shape[1:2]


def results(name, x, affine=True):
    """Return the output and the gradients as arrays."""
    shape = parameter_shape(name, x.shape)
    leaves = [x, *(sample(shape, "float32", seed).astype(x.dtype) for seed in (1, 2))]
    leaves = [tl.from_numpy(array).requires_grad_() for array in leaves]
    out = NORMS[name](F, *(leaves if affine else [leaves[0], None, None]))
    out.backward(tl.from_numpy(sample(x.shape, "float32", 3).astype(x.dtype)))
    return [out.detach().numpy(), *(leaf.grad.numpy() for leaf in leaves if leaf.grad is not None)]


def assert_near(found, wanted, tolerance):
    for got, want in zip(found, wanted, strict=True):
        assert_close(got.astype(want.dtype), want, rtol=0, atol=tolerance * max(abs(want).max(), 1))


@pytest.mark.parametrize("name", NORMS)
@hypothesis.settings(max_examples=8)
@given(data=st.data())
def test_matches_pytorch_to_second_order(torch, kernels, name, data):
    shape = data.draw(
        st.sampled_from([(6, 12), (7, 3, 9), (2, 4, 3, 5), (1, 6, 2, 3, 3), (5, 1, 8)])
    )
    x = data.draw(arrays(shape, ties=False))
    parameters = arrays(parameter_shape(name, shape), [x.dtype.name], ties=False)
    has_weight, has_bias = data.draw(st.sampled_from([(1, 1), (1, 0), (0, 0)]))

    def call(library, x, weight, bias):
        weight, bias = weight if has_weight else None, bias if has_bias else None
        return NORMS[name](library.nn.functional, x, weight, bias)

    check_parity(torch, call, x, data.draw(parameters), data.draw(parameters), order=1)
    if x.dtype == np.float64:
        check_parity(torch, call, x, data.draw(parameters), data.draw(parameters), order=2)


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_kernels_match_the_definition_on_any_number_of_threads(monkeypatch, name, shape):
    shape = (*shape, 5) if name == "instance" and len(shape) == 2 else shape
    x = sample(shape, "float32") + (np.arange(shape[0]) % 3).astype("float32").reshape(
        -1, *[1] * (len(shape) - 1)
    )
    monkeypatch.setattr(settings, "threads", 1)
    single, double, plain = (
        results(name, x),
        results(name, x.astype(float)),
        results(name, x, False),
    )
    monkeypatch.setattr(settings, "threads", 3)
    assert_near(results(name, x), single, 0)
    monkeypatch.setattr(settings, "enabled", False)
    exact = results(name, x.astype(float))
    if math.prod(shape[1:]) > 1 or name == "batch":  # a lone element leaves only rounding errors
        assert_near(single, exact, 2e-6)
        assert_near(plain, results(name, x.astype(float), False), 2e-6)
    assert_near(double, exact, 1e-12)


@pytest.mark.parametrize("name", ["layer", "group", "instance", "batch"])
@pytest.mark.parametrize("shape", [(70, 40), (10, 4, 709)], ids=str)
@pytest.mark.parametrize(("dtype", "mean"), [("float32", 1e6), ("float64", 1e14)])
def test_a_large_mean_costs_no_digits(kernels, name, shape, dtype, mean):
    shape = (*shape, 11) if name == "instance" else shape
    x = (np.round(sample(shape) * 8) / 8).astype(dtype)  # so that adding the mean is exact
    assert_near(results(name, x + mean), results(name, x), 20 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ["layer", "rms", "group", "instance", "batch"])
def test_squares_may_overflow(kernels, name):
    x = sample((4, 2, 5), "float32")
    assert_near(results(name, x * 2.0**80)[:1], results(name, x * 2.0**20)[:1], 1e-6)


@pytest.mark.parametrize("name", NORMS)
def test_nan_stays_among_the_elements_that_share_its_statistics(torch, kernels, name):
    x = sample((3, 4, 5))
    x[1, 2, 3] = np.nan
    check_parity(torch, lambda lib, x: NORMS[name](lib.nn.functional, x, None, None), x, order=0)


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 4, 0), (2, 0, 3)], ids=str)
def test_empty_inputs(kernels, name, shape):
    out, *gradients = results(name, np.zeros(shape, "float32"))
    assert out.shape == gradients[0].shape == shape
    assert not any(gradient.any() for gradient in gradients)


def test_batch_norm_keeps_channels_last():
    x = sample((3, 5, 4, 20), "float32").transpose(0, 3, 1, 2)
    found = results("batch", x)
    assert found[0].strides == x.strides
    assert_near(found, results("batch", x.copy()), 1e-6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: F.layer_norm(x, (3,)), RuntimeError, r"got \(3,\) for an input of shape"),
        (lambda x: F.layer_norm(x, ()), RuntimeError, "one or more"),
        (lambda x: F.layer_norm(x, (1, 2, 3, 4)), RuntimeError, "one or more"),
        (lambda x: F.layer_norm(x, 4), TypeError, "must be a tuple"),
        (lambda x: F.layer_norm(x, (4,), tl.ones(3)), RuntimeError, r"weight must .* \(4,\)"),
        (lambda x: F.layer_norm(x, (4,), None, [0] * 4), TypeError, "'bias' must be a Tensor"),
        (lambda x: F.layer_norm(x.double(), (4,), tl.ones(4)), RuntimeError, "got float32"),
        (lambda x: F.rms_norm(x.long(), (4,)), RuntimeError, "floating point"),
        (lambda x: F.group_norm(x, 2), RuntimeError, "divide the number of channels"),
        (lambda x: F.group_norm(x, 0), RuntimeError, "must be positive"),
        (lambda x: F.group_norm(x[:1, :, 0], 3), ValueError, "more than 1 value"),
        (lambda x: F.group_norm(x[0, 0], 1), RuntimeError, r"\(N, C, ...\)"),
        (lambda x: F.batch_norm(x, None, None), RuntimeError, "in evaluation mode"),
        (lambda x: F.batch_norm(x, tl.ones(3), None, training=True), ValueError, "or neither"),
        (lambda x: F.batch_norm(x, tl.ones(3), tl.ones(4)), RuntimeError, "running_var must"),
        (lambda x: F.batch_norm(x, None, None, training=True, eps=0), ValueError, "eps"),
        (lambda x: F.batch_norm(x, *tl.ones(2, 3, requires_grad=True)), RuntimeError, "require"),
        (lambda x: F.instance_norm(x[:, :, :1]), ValueError, "more than 1 spatial"),
    ],
)
def test_bad_arguments_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call(tl.ones(2, 3, 4))


@pytest.mark.parametrize("norm", [F.batch_norm, F.instance_norm])
def test_neither_statistic_moves_unless_both_can(norm):
    mean = tl.zeros(3)
    with pytest.raises(RuntimeError, match="cannot write"):
        norm(tl.randn(2, 3, 4), mean, tl.ones(1).expand(3), None, None, True)
    assert not mean.any()


@pytest.mark.parametrize("shape", [(70, 20), (70, 3, 50)], ids=str)
def test_running_statistics_keep_their_digits(kernels, shape):
    x, (mean, var) = sample(shape, "float32") + 1e5, tl.zeros(shape[1], 2).T
    F.batch_norm(tl.from_numpy(x), mean, var, training=True, momentum=1)
    wide, axes = x.astype(float), (0, *range(2, x.ndim))
    assert_near([mean.numpy()], [wide.mean(axes)], 1e-7)
    assert_near([var.numpy()], [wide.var(axes, ddof=1)], 5e-7)
