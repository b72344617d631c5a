import math

import pytest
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
from tests.support import check_parity


def probabilities(random, shape):
    return {"input": random.uniform(0.02, 0.98, shape), "target": random.uniform(0, 1, shape)}


def weighted_columns(random, shape):
    return probabilities(random, shape) | {"weight": random.uniform(0.5, 2, shape[1:])}


def logits(random, shape):
    return probabilities(random, shape) | {"input": random.normal(0, 3, shape)}


def weighted_logits(random, shape):
    return logits(random, shape) | {"weight": random.uniform(0.5, 2, shape[1:])}


def balanced_logits(random, shape):
    return weighted_logits(random, shape) | {"pos_weight": random.uniform(0.5, 4, shape[1:])}


WITH_LOGITS = ("binary_cross_entropy_with_logits", "BCEWithLogitsLoss")
LOSSES = {
    "bce": Row("binary_cross_entropy", "BCELoss", probabilities),
    "logits": Row(*WITH_LOGITS, logits),
}
VARIANTS = {
    "logits-weights": Row(*WITH_LOGITS, balanced_logits, constant=("weight", "pos_weight")),
    "multilabel": Row("multilabel_soft_margin_loss", "MultiLabelSoftMarginLoss", weighted_logits),
    "bce-weight": Row("binary_cross_entropy", "BCELoss", weighted_columns, constant=("weight",)),
}
REFUSED = {
    "column against row": (lambda t: (t.ones(4, 1), t.ones(4)), ValueError),
    "other length": (lambda t: (t.ones(4), t.ones(3)), ValueError),
    "integer target": (lambda t: (t.ones(4), t.ones(4).long()), RuntimeError),
    "double target": (lambda t: (t.ones(4), t.ones(4).double()), RuntimeError),
    "input above 1": (lambda t: (t.tensor([0.5, 1.5]), t.ones(2)), RuntimeError),
    "input below 0": (lambda t: (t.tensor([0.5, -0.5]), t.zeros(2)), RuntimeError),
    "weight's shape": (lambda t: (t.ones(4), t.ones(4), t.ones(3)), RuntimeError),
}


@pytest.mark.usefixtures("kernels")
def test_worked_figures():
    losses = tl.nn.BCELoss(reduction="none")(tl.tensor([0.9, 0.1, 0.01]), tl.ones(3))
    assert losses.tolist() == pytest.approx([0.105361, 2.302585, 4.605170], abs=1e-6)


@each(LOSSES)
@pytest.mark.parametrize("dtype", DTYPES)
@given(seed=seeds, shape=array_shapes(min_dims=0, min_side=0), reduction=reductions)
def test_matches_pytorch(torch, kernels, row, dtype, reduction, seed, shape):
    row.check(torch, row.arrays(seed, shape, dtype), reduction=reduction)


@each(LOSSES | VARIANTS)
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_options_and_modules(torch, kernels, row, reduction):
    row.check(torch, row.arrays(0, (3, 4), "float64"), as_module=True, reduction=reduction)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_second_derivatives(torch, kernels, reduction):
    def call(library, p, y, weight):
        if library is tl:
            return F.binary_cross_entropy(p, y, weight, reduction=reduction)
        # PyTorch's own second derivative is good to about nine digits, so this is the oracle.
        losses = -weight * (y * p.log() + (1 - y) * (1 - p).log())
        return losses if reduction == "none" else getattr(losses, reduction)()

    arrays = VARIANTS["bce-weight"].arrays(0, (3, 4), "float64")
    check_parity(torch, call, *arrays.values(), order=2, constant=[2])


def test_weight_must_be_a_tensor():
    with pytest.raises(TypeError, match="weight"):
        F.binary_cross_entropy(tl.ones(2), tl.ones(2), "sum")


@each(REFUSED, "case")
def test_refuses_what_pytorch_refuses(torch, kernels, case):
    arguments, error = case
    check_refused(torch, lambda t: t.nn.functional.binary_cross_entropy(*arguments(t)), error)


@each(LOSSES)
@pytest.mark.parametrize("target", [-1.0, 1.001])
def test_targets_must_be_probabilities(kernels, row, target):
    with pytest.raises(RuntimeError, match="targets must be between 0 and 1"):
        row.call(tl, {"input": tl.tensor([0.5, 0.5]), "target": tl.tensor([1, target])})


@each(LOSSES)
def test_nan_gives_nan(kernels, row):
    assert row.call(tl, {"input": tl.tensor([0.5, math.nan]), "target": tl.ones(2)}).isnan()


@pytest.mark.usefixtures("kernels")
def test_certain_guesses_have_finite_losses_and_slopes():
    p = tl.tensor([0.0, 1.0, 0.0, 1.0, 1e-30], requires_grad=True)
    losses = F.binary_cross_entropy(p, tl.tensor([0.0, 1.0, 1.0, 0.0, 1.0]), reduction="none")
    losses.sum().backward()
    assert losses.tolist() == pytest.approx([0, 0, 100, 100, 30 * math.log(10)])
    assert p.grad.tolist() == pytest.approx([1, -1, -1e12, 1e12, -1e30])


@pytest.mark.parametrize("count", [2, 3, 4])
def test_logits_have_second_derivatives_for_every_operand(torch, kernels, count):
    def call(library, x, y, weight=None, pos_weight=None):
        if library is tl:
            return F.binary_cross_entropy_with_logits(x, y, weight, pos_weight=pos_weight)
        positive = (1 if pos_weight is None else pos_weight) * y * x.sigmoid().log()
        losses = -positive - (1 - y) * (-x).sigmoid().log()
        return (losses if weight is None else weight * losses).mean()

    arrays = VARIANTS["logits-weights"].arrays(0, (3, 4), "float64")
    check_parity(torch, call, *list(arrays.values())[:count], order=2)


def test_both_weights_are_buffers():
    loss = tl.nn.BCEWithLogitsLoss(tl.ones(2), pos_weight=tl.ones(2)).double()
    assert list(loss.state_dict()) == ["weight", "pos_weight"]
    assert loss.pos_weight.dtype == tl.float64
