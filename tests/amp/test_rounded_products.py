"""Products that round their operands to bfloat16, against that definition in float64."""

import contextlib
import functools
import tracemalloc

import pytest

import tinygrad_lite as tl
from tinygrad_lite import nn
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.simd import pairs
from tinygrad_lite.nn import functional as F


def rounds():
    return settings.enabled and pairs.available()


def operand(x):
    return (x.detach().bfloat16() if rounds() else x.detach()).double()


@contextlib.contextmanager
def medium():
    tl.set_float32_matmul_precision("medium")
    try:
        yield
    finally:
        tl.set_float32_matmul_precision("highest")


def autocast():
    return tl.autocast("cpu")


def results(function, inputs, grad, scope=contextlib.nullcontext):
    inputs = [x.detach().requires_grad_() for x in inputs]
    with scope():
        out = function(*inputs)
    return out.detach(), *tl.autograd.grad(out, inputs, grad)


@pytest.mark.parametrize("scope", [autocast, medium])
@pytest.mark.parametrize(
    ("function", "left", "right"),
    [
        (tl.mm, (131, 67), (67, 209)),
        (lambda a, b: a.T @ b.T, (1061, 65), (79, 1061)),
        (F.linear, (3, 45, 129), (250, 129)),
        (tl.bmm, (2, 100, 111), (2, 111, 113)),
        (tl.matmul, (2, 1, 100, 111), (3, 111, 113)),
        (lambda x, w: F.conv2d(x, w, None, 2, 1), (3, 15, 14, 14), (129, 15, 3, 3)),
        (lambda x, w: F.conv_transpose1d(x, w, None, 2), (2, 130, 70), (130, 33, 4)),
    ],
)
def test_forward_and_backward_follow_the_definition(function, left, right, scope):
    tl.manual_seed(0)
    inputs = tl.randn(left), tl.randn(right)
    grad = tl.randn_like(function(*inputs))
    wanted = results(function, map(operand, inputs), operand(grad))
    for got, exact in zip(results(function, inputs, grad, scope), wanted, strict=True):
        tl.testing.assert_close(got, exact.float(), rtol=1e-5, atol=2e-4)


@pytest.mark.parametrize(("channels", "filters"), [(64, 64), (67, 97)])
def test_winograd_rounds_its_components(channels, filters):
    """Operands are whole numbers, so that nothing else is rounded before the sums."""
    tl.manual_seed(0)
    x = tl.randint(-999, 999, (5, channels, 8, 8)).float()
    weight = tl.randint(500, (filters, channels, 3, 3)) * 2.0 - 499
    grad = tl.randint(-999, 999, (5, filters, 6, 6)).float()
    of_inputs = tl.tensor([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]]).double()
    of_taps = tl.tensor([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]).double() / 2
    of_outputs = tl.tensor([[1, 0], [1, 1], [1, -1], [0, -1]]).double()

    def components(matrix, squares):
        return operand(matrix @ squares.double() @ matrix.T)

    def tiles(matrix, x):
        side = matrix.shape[1]
        return components(matrix, x.unfold(2, side, 2).unfold(3, side, 2))

    def convolve(x, weight):
        sums = tl.einsum("ncyxij,fcij->nfyxij", tiles(of_inputs, x), components(of_taps, weight))
        return (of_outputs.T @ sums @ of_outputs).transpose(3, 4).flatten(4).flatten(2, 3)

    sums = tl.einsum("ncyxij,nfyxij->fcij", tiles(of_inputs, x), tiles(of_outputs, grad))
    flipped = weight.flip(2, 3).transpose(0, 1)
    wanted = (
        convolve(x, weight),
        convolve(F.pad(grad, [2] * 4), flipped),
        of_taps.T @ sums @ of_taps,
    )
    for got, exact in zip(results(F.conv2d, (x, weight), grad, autocast), wanted, strict=True):
        assert (got - exact).abs().max() < 1e-5 * exact.abs().max()


@pytest.mark.parametrize("dtype", [tl.bfloat16, tl.float16])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("rows", "outputs"), [(1, 277), (5, 277), (7, 1), (70, 277)])
def test_half_weights_are_read_as_stored(rows, outputs, transposed, dtype):
    tl.manual_seed(0)
    x, weight, bias = (
        tl.randn(shape).to(dtype) for shape in [(rows, 301), (301, outputs), outputs]
    )
    weight = weight.T.contiguous().T if transposed else weight
    wanted = tl.addmm(bias.double(), x.double(), weight.double())
    tl.testing.assert_close(tl.addmm(bias, x, weight), wanted.to(dtype), rtol=2**-7, atol=1e-4)
    if rows == 70:
        wanted = tl.addmm(bias.double(), operand(x), operand(weight))
    with autocast():
        got = F.linear(x.float(), weight.T, bias)
    tl.testing.assert_close(got, wanted.float(), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("dtype", [tl.bfloat16, tl.float16])
@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (tl.addmm, [(130,), (140, 90), (90, 130)]),
        (F.linear, [(2, 5, 90), (130, 90), (130,)]),
        (tl.matmul, [(3, 5, 7), (3, 7, 2)]),
        (tl.mv, [(130, 90), (90,)]),
        (tl.matmul, [(90,), (90, 130)]),
        (tl.dot, [(900,), (900,)]),
    ],
)
def test_half_products_and_their_gradients_are_rounded_once(function, shapes, dtype):
    tl.manual_seed(0)
    inputs = [tl.randn(shape).to(dtype) for shape in shapes]
    grad = tl.randn_like(function(*inputs))
    wanted = results(function, [x.double() for x in inputs], grad.double())
    for got, exact in zip(results(function, inputs, grad), wanted, strict=True):
        tl.testing.assert_close(got, exact.to(dtype), rtol=tl.finfo(dtype).eps, atol=1e-4)


@pytest.mark.skipif(not settings.enabled, reason="NumPy widens a whole operand")
@pytest.mark.parametrize("rows", [1, 20, 64])
@pytest.mark.parametrize(
    "product",
    [
        lambda x, w: tl.addmm(w[0], x, w),
        F.linear,
        tl.matmul,
        lambda x, w: w @ x[0],
    ],
)
def test_half_weights_are_not_copied(product, rows, monkeypatch):
    monkeypatch.setattr(memory, "MOST_KEPT", 0)  # reused buffers would not be counted
    x, weight = (tl.ones(shape).bfloat16() for shape in [(rows, 3001), (3001, 3001)])

    def step():
        tl.autograd.grad(product(x.requires_grad_(), weight).sum(), x)

    step()
    tracemalloc.start()
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weight.nbytes / 4


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("queries", "keys", "depth"), [(128, 128, 64), (97, 301, 131)])
def test_attention_rounds_the_operands_of_each_product(queries, keys, depth, causal):
    tl.manual_seed(0)
    *inputs, grad = (tl.randn(2, length, depth) for length in (queries, keys, keys, queries))
    query, key, value, g = map(operand, (*inputs, grad))
    hidden = tl.ones(queries, keys).triu(1).bool() & causal
    weights = (query @ key.mT * depth**-0.5).masked_fill(hidden, -tl.inf).softmax(-1)
    back = g @ value.mT
    back = operand(weights * (back - (weights * back).sum(-1, keepdim=True)) * depth**-0.5)
    wanted = operand(weights) @ value, back @ key, back.mT @ query, operand(weights).mT @ g
    attend = functools.partial(F.scaled_dot_product_attention, is_causal=causal)
    for got, exact in zip(results(attend, inputs, grad, autocast), wanted, strict=True):
        # A few weights lie so near a tie that they round the other way. Unrounded gives 3e-3.
        assert (got - exact).norm() < 3e-4 * exact.norm()


def test_the_bias_is_not_rounded_and_infinities_keep_to_their_row():
    x, weight, bias = tl.randn(130, 1027), tl.randn(70, 1027), tl.randn(70)
    x[5, 0], x[9, -1] = tl.inf, tl.nan
    with autocast():
        got = F.linear(x, weight, bias)
    wanted = F.linear(operand(x), operand(weight), bias.double()).float()
    tl.testing.assert_close(got, wanted, rtol=1e-5, atol=2e-4, equal_nan=True)


@pytest.mark.parametrize(
    ("size", "dtype", "asked"),
    [(32, tl.float32, tl.bfloat16), (128, tl.float64, tl.bfloat16), (128, tl.float32, tl.float16)],
)
def test_other_products_are_unchanged(size, dtype, asked):
    x = tl.randn(size, size, dtype=dtype)
    with tl.autocast("cpu", asked):
        got = x @ x
    assert tl.equal(got, x @ x)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (F.linear, [(300, 200), (400, 200)]),
        (F.scaled_dot_product_attention, [(3, 200, 64)] * 3),
        (F.conv2d, [(5, 80, 15, 15), (67, 80, 3, 3)]),
        (F.conv2d, [(5, 130, 9, 9), (131, 130, 1, 1)]),
    ],
)
def test_threads_do_not_change_the_bits(function, shapes, monkeypatch):
    inputs, runs = list(map(tl.randn, shapes)), []
    grad = tl.randn_like(function(*inputs))
    for threads in (1, 3):
        monkeypatch.setattr(settings, "threads", threads)
        runs.append(results(function, inputs, grad, autocast))
    assert all(map(tl.equal, *runs))


@pytest.mark.filterwarnings("error")
def test_compile_follows_the_mode():
    x, compiled = tl.randn(128, 128), tl.compile(lambda x: x @ x)
    for scope in [contextlib.nullcontext, medium, autocast, contextlib.nullcontext]:
        with scope():
            assert all(tl.equal(compiled(x), x @ x) for _ in range(3))


def test_a_model_trains_to_the_same_accuracy():
    def accuracy(scope):
        tl.manual_seed(0)
        x = tl.randn(4096, 64)
        labels = (x @ tl.randn(64, 4)).argmax(1)
        model = nn.Sequential(
            nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 4)
        )
        optimizer = tl.optim.Adam(model.parameters(), 3e-3)
        for batch in tl.randint(3072, (100, 256)):
            optimizer.zero_grad()
            with scope():
                loss = F.cross_entropy(model(x[batch]), labels[batch])
            loss.backward()
            optimizer.step()
        return (model(x[3072:]).argmax(1) == labels[3072:]).float().mean().item()

    full = accuracy(contextlib.nullcontext)
    assert full > 0.85
    assert accuracy(autocast) == pytest.approx(full, abs=0.01)
