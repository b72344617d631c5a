import tracemalloc

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.support import assert_same, check_parity
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.nn import functional as F
from tinygrad_lite.nn.functional.losses import linear

REDUCTIONS = ["mean", "sum", "none"]


@pytest.fixture
def tiny_chunks(monkeypatch):
    monkeypatch.setattr(linear, "_SMALL_CHUNK", 12)
    monkeypatch.setattr(linear, "_LOGITS_PER_PIECE", 8)


def problem(batch, row_shape, soft=False, dtype=np.float32, features=3, seed=0):
    """Return input, linear_weight, linear_bias, target and class weights."""
    random = np.random.default_rng(seed)
    shapes = [(*batch, features), (*row_shape, features), row_shape]
    layer = [random.normal(size=shape).astype(dtype) for shape in shapes]
    target = random.integers(row_shape[0], size=batch + row_shape[1:])
    if soft:
        target = random.uniform(size=batch + row_shape).astype(dtype)
    return [*layer, np.asarray(target), random.uniform(0.5, 2, row_shape[0]).astype(dtype)]


def fused(lib, x, matrix, bias, target, weight=None, **options):
    return lib.nn.functional.linear_cross_entropy(
        x, matrix, target, linear_bias=bias, weight=weight, **options
    )


def composed(lib, x, matrix, bias, target, weight=None, **options):
    return F.cross_entropy(F.linear(x, matrix, bias), target, weight, **options)


def results(function, arrays, trained=(0, 1, 2), **options):
    tensors = [tl.from_numpy(array) for array in arrays]
    leaves = [tensors[place].requires_grad_() for place in trained]
    loss = function(tl, *tensors, **options)
    return [loss, *tl.autograd.grad(loss.sum(), leaves)]


@given(
    st.sampled_from([((), (4,)), ((1,), (4,)), ((11,), (4,)), ((5,), (3, 2, 2))]),
    st.booleans(),
    st.booleans(),
    st.sampled_from(REDUCTIONS),
    st.sampled_from([0.0, 0.2]),
    st.sampled_from([1, 2]),
)
def test_parity(torch, kernels, tiny_chunks, shapes, soft, weighted, reduction, smoothing, order):
    arrays = problem(*shapes, soft)[: 4 + weighted]
    options = {"reduction": reduction, "label_smoothing": smoothing}
    if not soft and arrays[3].size > 1:
        options["ignore_index"] = 1
    check_parity(torch, lambda *given: fused(*given, **options), *arrays, order=order, constant=[4])


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("soft", [False, True])
def test_class_weight_gradient(kernels, tiny_chunks, reduction, soft):
    arrays = problem((11,), (4,), soft)
    options = {"trained": (0, 3, 4) if soft else (0, 4), "reduction": reduction}
    assert_same(results(fused, arrays, **options), results(composed, arrays, **options))


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize(
    "kind", ["masked", "infinite", "nan", "padding", "ignored", "huge", "sure"]
)
def test_hard_logits_give_what_cross_entropy_does(kernels, tiny_chunks, reduction, kind):
    x, _, bias, target, _ = arrays = problem((11,), (4,))
    if kind in ("masked", "infinite"):
        bias[1] = -np.inf if kind == "masked" else np.inf
    elif kind == "nan":
        x[4, 0] = np.nan
    elif kind in ("padding", "ignored"):
        target[3 if kind == "padding" else 0 :] = -100
    else:
        bias[1], target[:] = (2e38, 0) if kind == "huge" else (50, 1)
    both = [results(function, arrays[:4], reduction=reduction) for function in (fused, composed)]
    for ours, theirs in zip(*both, strict=True):
        np.testing.assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), rtol=2e-5)


def test_wider_probabilities_promote_the_loss(kernels, tiny_chunks):
    *layer, target, _ = problem((11,), (4,), soft=True)
    arrays = [*layer, target.astype(np.float64)]
    assert_same(*[results(function, arrays, (0, 1, 2, 3)) for function in (fused, composed)])


def test_empty_batch(torch, kernels):
    check_parity(torch, lambda *given: fused(*given, reduction="sum"), *problem((0,), (4,))[:4])


def test_backward_twice(kernels, tiny_chunks):
    x, *rest = map(tl.from_numpy, problem((11,), (4,)))
    loss = fused(tl, x.requires_grad_(), *rest) * 3
    assert_same(tl.autograd.grad(loss, x, retain_graph=True), tl.autograd.grad(loss, x))


def test_any_thread_count_gives_the_same_bits(kernels, monkeypatch):
    monkeypatch.setattr(settings, "enabled", True)  # otherwise the products are BLAS's
    arrays, found = problem((700,), (1100,), features=40), []
    for threads in (1, 3):
        monkeypatch.setattr(settings, "threads", threads)
        found.append([part.detach().numpy().tobytes() for part in results(fused, arrays)])
    assert found[0] == found[1]


@pytest.mark.parametrize(("reduction", "top"), [("mean", 0), ("none", 0), ("sum", np.inf)])
def test_the_logits_are_never_whole(kernels, monkeypatch, reduction, top):
    for name in ("_SMALL_CHUNK", "_LOGITS_PER_PIECE"):  # a quarter of the size, to be quick
        monkeypatch.setattr(linear, name, getattr(linear, name) // 4)
    arrays = problem((1024,), (1024,), features=4)
    arrays[2][0] = top
    x, matrix, bias, target, weight = arrays
    # Compiling and importing allocate too, so they are done first.
    results(fused, [x[:150], matrix, bias, target[:150], weight], reduction=reduction)
    monkeypatch.setattr(memory, "_kept", {})  # a recycled buffer would not be counted
    tracemalloc.start()
    try:
        results(fused, arrays, reduction=reduction)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.75 * 1024 * 1024 * 4


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"input": tl.zeros(1, 2, 3)}, RuntimeError, "flatten"),
        ({"linear_weight": tl.zeros(4, 5)}, RuntimeError, "linear_weight of shape"),
        ({"linear_weight": tl.zeros(4, 3).double()}, RuntimeError, "float64"),
        ({"input": tl.zeros(3), "linear_weight": tl.zeros(4, 2, 3)}, RuntimeError, "batched"),
        ({"linear_bias": tl.zeros(1)}, RuntimeError, "linear_bias"),
        ({"weight": tl.ones(3)}, RuntimeError, "each of 4 classes"),
        ({"target": tl.tensor([0, 4])}, IndexError, "out of bounds"),
        ({"target": tl.tensor([0])}, ValueError, "class indices of shape"),
        ({"target": tl.ones(2, 4), "ignore_index": -100}, RuntimeError, "needs class indices"),
        ({"ignore_index": 1 << 63}, ValueError, "int64"),
        ({"label_smoothing": 2}, RuntimeError, "label_smoothing"),
    ],
)
def test_misuse(change, error, message):
    good = {"input": tl.zeros(2, 3), "linear_weight": tl.zeros(4, 3), "target": tl.tensor([0, 1])}
    with pytest.raises(error, match=message):
        F.linear_cross_entropy(**good | change)


@pytest.mark.parametrize("loss", [F.cross_entropy, F.nll_loss])
def test_ignore_index_must_fit_int64(loss):
    with pytest.raises(ValueError, match="int64"):
        loss(tl.zeros(1, 2), tl.tensor([0]), ignore_index=-(1 << 63) - 1)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_probability_gradient_with_transposed_logits(torch, reduction):
    logits, target = np.random.default_rng(0).random((2, 5, 7), np.float32)

    def call(lib, *tensors):
        return lib.nn.functional.cross_entropy(*tensors, reduction=reduction, label_smoothing=0.1)

    check_parity(torch, call, logits.T, target.T, logits[0, :5], constant=[2])


def test_module(torch):
    x, _, _, target, weight = problem((5,), (4, 2))
    options = {"out_features": (2,), "bias": True, "ignore_index": 1, "label_smoothing": 0.1}
    ours, theirs = (
        lib.nn.LinearCrossEntropyLoss(3, 4, weight=lib.tensor(weight), **options)
        for lib in (tl, torch)
    )
    state = ours.state_dict()
    assert list(state) == list(theirs.state_dict())
    theirs.load_state_dict({key: torch.tensor(value.numpy()) for key, value in state.items()})
    losses = ours(tl.tensor(x), tl.tensor(target)), theirs(torch.tensor(x), torch.tensor(target))
    assert_same(*losses)
    for loss in losses:
        loss.backward()
    assert_same(*[[p.grad for p in module.parameters()] for module in (ours, theirs)])


def test_options_can_raise_the_precision():
    x, w, target = tl.randn(5, 30), tl.randn(4, 30), tl.tensor([0, 1, 2, 3, 0])
    options = tl.nn.LinearCrossEntropyOptions(batch_chunk_size=2, acc_dtype=tl.float64)
    loss = tl.nn.functional.linear_cross_entropy
    exact = loss(x.double(), w.double(), target, reduction="none", options=None)
    assert tl.equal(loss(x, w, target, reduction="none", options=options), exact.float())
    with pytest.raises(ValueError, match="batch_chunk_size"):
        tl.nn.LinearCrossEntropyOptions(batch_chunk_size=0)
