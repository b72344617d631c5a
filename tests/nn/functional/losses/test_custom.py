import numpy as np
import pytest

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.nn.functional.losses.table import each
from tests.support import check_parity, no_slopes


def accumulated(lib, x, y, scale, mask):
    loss = (x - y).square()
    alias = loss
    loss += scale * x.abs()
    loss *= scale
    loss.sub_(y)
    return alias


def built_in(lib, x, y, scale, mask):
    losses = lib.nn.functional
    logistic = losses.binary_cross_entropy_with_logits(x, y, reduction="none")
    return scale * logistic + losses.huber_loss(x, y, reduction="none", delta=0.5)


def unrecorded(lib, x, y, scale, mask):
    with lib.no_grad():
        factor = x * scale
    return factor * (x * scale - y) ** 2


FORMULAS = {
    "no_grad": no_slopes(unrecorded),
    "captured": lambda lib, x, y, scale, mask: (x - y) ** 2 * (-scale).exp() * mask + scale,
    "detach": no_slopes(
        lambda lib, x, y, scale, mask: (x - y).abs().detach() * (x * scale - y) ** 2
    ),
    "where": lambda lib, x, y, scale, mask: lib.where(mask & (x > y), x * x * y, scale * y),
    "cast": lambda lib, x, y, scale, mask: (x > y).float() * x**3 + mask.float() * y,
    "in place": accumulated,
    "built in": built_in,
}
NOT_POINTWISE = {
    "sum": lambda x, y: (x - y).sum(),
    "mean": lambda x, y: x - y.mean(),
    "reduced loss": lambda x, y: F.mse_loss(x, y),
    "softmax": lambda x, y: x.softmax(0) * y,
    "product": lambda x, y: x @ y,
    "indexing": lambda x, y: x[0] - y,
    "mask": lambda x, y: x[y > 0],
    "branch": lambda x, y: x if x > y else y,
    "list": lambda x, y: x * y.tolist()[0],
    "number": lambda x, y: 1.0,
    "outside tensor": lambda x, y: tl.zeros(3).add_(x),
}


def check(torch, formula, reduction, dtype, target_shape=(3, 4)):
    def call(lib, x, y, scale, mask):
        if lib is tl:
            loss = F.pointwise_loss(lambda x, y: formula(tl, x, y, scale, mask))
            return loss(x, y, reduction=reduction)
        losses = formula(lib, x, y, scale, mask)
        return losses if reduction == "none" else getattr(losses, reduction)()

    random = np.random.default_rng(0)
    arrays = [random.uniform(0, 1, shape).astype(dtype) for shape in [(3, 4), target_shape, 4]]
    for order in (1, 2):
        check_parity(torch, call, *arrays, random.random((3, 4)) < 0.7, order=order)


@each(FORMULAS, "formula")
@pytest.mark.parametrize(("reduction", "dtype"), [("mean", "float32"), ("none", "float64")])
def test_matches_the_formula_in_pytorch(torch, kernels, formula, reduction, dtype):
    check(torch, formula, reduction, dtype)


def test_target_broadcasts(torch, kernels):
    check(torch, FORMULAS["captured"], "sum", "float64", target_shape=(4,))


def test_options_variables_and_parameters_are_read_on_every_call(kernels):
    scale, offset = tl.nn.Parameter(tl.tensor(2.0)), 0

    @F.pointwise_loss
    def loss(input, target, slope=1.0):
        return scale * (slope * input - target) + offset

    x, y = tl.tensor([1.0, 3.0]), tl.ones(2)
    assert loss(x, y).item() == 2
    offset = 10
    assert loss(x, y, slope=2).item() == loss(x, y, 2).item() == 16
    loss(x, y, reduction="sum").backward()
    assert scale.grad.item() == 2


@each(NOT_POINTWISE, "formula")
def test_other_formulas_are_refused(kernels, formula):
    with pytest.raises(TypeError, match=r"pointwise formula|must return a tensor"):
        F.pointwise_loss(formula)(tl.ones(3), tl.ones(3))


def test_ordinary_mistakes_keep_their_errors():
    with pytest.raises(AttributeError, match="sqaure"):
        F.pointwise_loss(lambda x, y: (x - y).sqaure())(tl.ones(3), tl.ones(3))


def test_column_against_row_is_refused():
    with pytest.raises(RuntimeError, match="every prediction with every target"):
        F.pointwise_loss(lambda x, y: x - y)(tl.ones(3, 1), tl.ones(3))
