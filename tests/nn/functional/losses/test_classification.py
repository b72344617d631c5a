import math
import pickle

import numpy as np
import pytest
import scipy.special
from hypothesis import given
from hypothesis.extra.numpy import array_shapes

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.nn.functional.losses.table import (
    DTYPES,
    REDUCTIONS,
    Row,
    check_refused,
    each,
    reductions,
    seeds,
)
from tests.support import assert_same, check_parity
from tinygrad_lite.kernels import settings


def scores(soft=False, weight=False, ignored=None):
    def draw(random, shape):
        axis = min(1, len(shape) - 1)
        target = np.array(random.integers(shape[axis], size=shape[:axis] + shape[axis + 1 :]))
        if ignored is not None:
            target.flat[1::3] = ignored
        if soft:
            target = random.uniform(0, 2 / shape[axis], shape)  # rows need not add up to 1
        drawn = {"input": random.normal(0, 3, shape), "target": target}
        return drawn | ({"weight": random.uniform(0.5, 2, shape[axis])} if weight else {})

    return draw


def cross_entropy(draw, **options):
    return Row("cross_entropy", "CrossEntropyLoss", draw, options, ("weight",))


def nll(draw, **options):
    return Row("nll_loss", "NLLLoss", draw, options, ("weight",))


WITH_LABELS = {
    "ce": cross_entropy(scores()),
    "ce-weight-ignored": cross_entropy(scores(weight=True, ignored=-100)),
    "ce-smoothed": cross_entropy(scores(ignored=7), ignore_index=7, label_smoothing=0.2),
    "ce-smoothed-weight": cross_entropy(scores(weight=True, ignored=-100), label_smoothing=0.1),
    "nll": nll(scores()),
    "nll-weight-ignored": nll(scores(weight=True, ignored=-1), ignore_index=-1),
}
LOSSES = WITH_LABELS | {
    "ce-soft": cross_entropy(scores(soft=True)),
    "ce-soft-smoothed-weight": cross_entropy(scores(soft=True, weight=True), label_smoothing=0.3),
}
FUNCTIONS = {name: LOSSES[name] for name in ("ce", "nll")}

REFUSED = {
    "label too large": (lambda t: (t.ones(2, 3), t.tensor([0, 3])), IndexError),
    "negative label": (lambda t: (t.ones(2, 3), t.tensor([0, -1])), IndexError),
    "huge label": (lambda t: (t.ones(2, 3), t.tensor([0, 2**32])), IndexError),
    "float labels": (lambda t: (t.ones(2, 3), t.zeros(2)), RuntimeError),
    "int32 labels": (lambda t: (t.ones(2, 3), t.zeros(2).int()), RuntimeError),
    "other batch": (lambda t: (t.ones(2, 3), t.zeros(4).long()), ValueError),
    "column of labels": (lambda t: (t.ones(2, 3), t.zeros(2, 1).long()), RuntimeError),
    "one-hot integers": (lambda t: (t.ones(2, 3), t.zeros(2, 3).long()), RuntimeError),
    "other image": (lambda t: (t.ones(2, 3, 4, 4), t.zeros(2, 4, 5).long()), RuntimeError),
    "integer scores": (lambda t: (t.ones(2, 3).long(), t.zeros(2).long()), RuntimeError),
    "short weight": (lambda t: (t.ones(2, 3), t.zeros(2).long(), t.ones(2)), RuntimeError),
    "double weight": (lambda t: (t.ones(1, 3), t.tensor([0]), t.ones(3).double()), RuntimeError),
}


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize(
    ("logits", "softmax", "label", "loss"),
    [
        ([0.0, 2.0, 0.0], [0.106507, 0.786986, 0.106507], 1, 0.239545),
        ([0.0, 2.0, 0.0], [0.106507, 0.786986, 0.106507], 0, 2.239545),
        ([2.0, 1.0, 0.0], [0.665241, 0.244728, 0.090031], 0, 0.407606),
    ],
)
def test_worked_figures(logits, softmax, label, loss):
    x, target = tl.tensor([logits], requires_grad=True), tl.tensor([label])
    assert tl.nn.Softmax(1)(x)[0].tolist() == pytest.approx(softmax, abs=1e-6)
    assert tl.nn.NLLLoss()(tl.nn.LogSoftmax(1)(x), target).item() == pytest.approx(loss, abs=1e-6)
    value = tl.nn.CrossEntropyLoss()(x, target)
    value.backward()
    assert value.item() == pytest.approx(loss, abs=1e-6)
    assert x.grad[0].tolist() == pytest.approx(softmax - np.eye(3)[label], abs=1e-6)


@each(LOSSES)
@pytest.mark.parametrize("dtype", DTYPES)
@given(seed=seeds, shape=array_shapes(max_dims=4, min_side=2, max_side=5), reduction=reductions)
def test_matches_pytorch(torch, kernels, row, dtype, seed, shape, reduction):
    row.check(torch, row.arrays(seed, shape, dtype), reduction=reduction)


@each(LOSSES)
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_modules_and_second_derivatives(torch, kernels, row, reduction):
    row.check(torch, row.arrays(0, (5, 4), "float64"), 2, as_module=True, reduction=reduction)


def value_and_gradient(row, arrays, reduction):
    tensors = {name: tl.from_numpy(array) for name, array in arrays.items()}
    x = tensors["input"].requires_grad_()
    loss = row.call(tl, tensors, reduction=reduction)
    loss.backward(tl.linspace(0.5, 1.5, loss.numel(), dtype=loss.dtype).reshape(loss.shape))
    return loss, x.grad


def check_kernel(monkeypatch, row, arrays, reduction):
    monkeypatch.setattr(settings, "enabled", False)
    defined = value_and_gradient(row, arrays, reduction)
    monkeypatch.setattr(settings, "enabled", True)
    assert_same(value_and_gradient(row, arrays, reduction), defined)


@each({name: LOSSES[name] for name in ("ce", "ce-smoothed-weight", "ce-soft", "nll")})
@pytest.mark.parametrize("dtype", DTYPES)
def test_kernel_matches_definition_at_every_class_count(monkeypatch, row, dtype):
    for classes in range(1 if row in WITH_LABELS.values() else 2, 301):
        arrays = row.arrays(classes, (1 + classes % 19, classes), dtype)
        check_kernel(monkeypatch, row, arrays, REDUCTIONS[classes % 3])


LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": np.asfortranarray,
    "channels last": lambda x: np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1),
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
}


@each(LOSSES)
@each(LAYOUTS, "layout")
@pytest.mark.parametrize("shape", [(37, 10), (5, 130), (3, 21, 5, 7), (2, 3, 40), (700, 100)])
def test_kernel_matches_definition_in_every_layout(monkeypatch, row, layout, shape):
    arrays = row.arrays(0, shape, "float32")
    arrays["input"], arrays["target"] = layout(arrays["input"]), arrays["target"].copy("F")
    for reduction in ("mean", "none"):
        check_kernel(monkeypatch, row, arrays, reduction)


@each(LOSSES)
def test_the_kernel_is_what_runs(monkeypatch, row):
    from_definition = "tinygrad_lite.nn.functional.losses.classification.reduced"
    monkeypatch.setattr(from_definition, lambda *_: pytest.fail("the definition ran"))
    monkeypatch.setattr(settings, "enabled", True)
    loss, _ = value_and_gradient(row, row.arrays(0, (9, 5), "float32"), "mean")
    assert loss.isfinite()


@pytest.mark.parametrize("target", [[0, 2], [[0.5, 0.5, 0.0], [0.0, 0.25, 0.75]]])
@pytest.mark.parametrize(("enabled", "order"), [(False, 0), (False, 1), (False, 2), (True, 2)])
def test_the_definition_gets_its_answers_from_scipy(monkeypatch, target, enabled, order):
    def derivative():
        x = tl.tensor([[0.5, -1.0, 2.0], [0.0, 1.0, 0.25]], requires_grad=True)
        result = tl.nn.functional.cross_entropy(x, tl.tensor(target))
        for done in range(order):
            (result,) = tl.autograd.grad(result.flatten()[0], x, create_graph=done + 1 < order)
        return result.detach()

    monkeypatch.setattr(settings, "enabled", enabled)
    right, logsumexp = derivative(), scipy.special.logsumexp
    monkeypatch.setattr(scipy.special, "logsumexp", lambda *a, **k: logsumexp(*a, **k) + 1)
    assert not tl.allclose(derivative(), right, rtol=0.1)


@pytest.mark.parametrize(
    "path",
    ["binary BCELoss", "ctc CTCLoss", "likelihood KLDivLoss", "embedding TripletMarginLoss"],
)
def test_modules_pickled_with_version_0_1_are_found(path):
    module, name = path.split()
    reference = f"ctinygrad_lite.nn.modules.losses.{module}\n{name}\n.".encode()
    assert pickle.loads(reference) is getattr(tl.nn, name)


@each(FUNCTIONS)
@pytest.mark.parametrize("rows", [0, 3])
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_no_row_counts(torch, kernels, row, rows, reduction):
    arrays = {"input": np.ones((rows, 4), "float32"), "target": np.full(rows, -100)}
    row.check(torch, arrays, reduction=reduction)


@each(WITH_LABELS)
def test_ignored_rows_may_hold_anything(kernels, row):
    arrays = row.arrays(0, (4, 5), "float32")
    arrays["target"][1] = row.options.get("ignore_index", -100)
    clean = value_and_gradient(row, arrays, "mean")
    arrays["input"][1] = [math.nan, math.inf, -math.inf, 0, 0]
    assert_same(value_and_gradient(row, arrays, "mean"), clean)


@each(LOSSES)
def test_nan_gives_nan(kernels, row):
    arrays = row.arrays(0, (4, 5), "float32")
    arrays["input"][0] = math.nan
    assert value_and_gradient(row, arrays, "mean")[0].isnan()


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize(
    ("logits", "loss"),
    [([0, -20], 2.0611536e-9), ([-1e4, 1e4], 2e4), ([3, -math.inf, 3], math.log(2))],
)
def test_extreme_logits_keep_their_digits(logits, loss):
    value = F.cross_entropy(tl.tensor([logits], dtype=tl.float32), tl.tensor([0]))
    assert value.item() == pytest.approx(loss, rel=1e-6, abs=0)


@each(FUNCTIONS)
@each(REFUSED, "case")
def test_refuses_what_pytorch_refuses(torch, kernels, row, case):
    arguments, error = case
    check_refused(torch, lambda t: getattr(t.nn.functional, row.function)(*arguments(t)), error)


@each(WITH_LABELS)
@pytest.mark.parametrize("label", [-2, 5])
def test_a_bad_label_is_named(kernels, row, label):
    arrays = row.arrays(0, (40, 5), "float32")
    arrays["target"][-1] = label
    with pytest.raises(IndexError, match=f"Target {label} is out of bounds"):
        value_and_gradient(row, arrays, "mean")


@pytest.mark.parametrize("options", [{"label_smoothing": 1.5}, {"ignore_index": 1}])
def test_bad_options_for_probabilities(torch, options):
    check_refused(
        torch, lambda t: t.nn.CrossEntropyLoss(**options)(t.ones(2, 3), t.ones(2, 3)), RuntimeError
    )


def test_probabilities_need_two_classes():
    with pytest.raises(RuntimeError, match="single class"):
        F.cross_entropy(tl.ones(4, 1), tl.ones(4, 1))


@pytest.mark.parametrize(
    "rest", ["0", "log_p.sum()", "F.nll_loss(log_p, y)", "log_p[0, 0]", "F.nll_loss(log_p.T, y)"]
)
@pytest.mark.parametrize("dim", [0, 1])
def test_nll_after_log_softmax_whatever_else_uses_it(torch, rest, dim):
    def call(library, x, y):
        functional = library.nn.functional
        names = {"F": functional, "log_p": x.log_softmax(dim), "y": y}
        loss = eval(rest, names) + 3 * functional.nll_loss(names["log_p"], y) + eval(rest, names)
        return loss, *library.autograd.grad(loss, names["log_p"], retain_graph=True)

    logits = np.random.default_rng(0).normal(size=(3, 3))
    check_parity(torch, call, logits, np.array([2, -100, 0]))
    grads = []
    for library in (tl, torch):
        x = library.tensor(logits, requires_grad=True)
        call(library, x, library.tensor([2, -100, 0]))[0].backward()
        grads.append(x.grad.tolist())
    np.testing.assert_allclose(*grads, atol=1e-12)
