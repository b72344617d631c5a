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


def pair(random, shape):
    return {"input": random.normal(size=shape), "target": random.normal(size=shape)}


def weighted_pair(random, shape):
    return pair(random, shape) | {"weight": random.uniform(0.5, 2, shape)}


def shared_target(random, shape):
    return pair(random, shape) | {"target": random.normal(size=shape[1:])}


LOSSES = {
    "mse": Row("mse_loss", "MSELoss", pair),
    "l1": Row("l1_loss", "L1Loss", pair),
    "smooth_l1": Row("smooth_l1_loss", "SmoothL1Loss", pair, {"beta": 0.7}),
}
VARIANTS = {
    "mse-weight": Row("mse_loss", None, weighted_pair),
    "l1-weight": Row("l1_loss", None, weighted_pair),
    "huber": Row("huber_loss", "HuberLoss", pair, {"delta": 0.6}),
    "huber-weight": Row("huber_loss", None, weighted_pair),
    "smooth_l1-zero": Row("smooth_l1_loss", "SmoothL1Loss", pair, {"beta": 0.0}),
    "mse-broadcast": Row("mse_loss", "MSELoss", shared_target),
}
pytestmark = pytest.mark.filterwarnings("ignore:Using a target size", "ignore:size_average")


@pytest.mark.usefixtures("kernels")
def test_worked_figures():
    squares = F.mse_loss(tl.tensor([0.9, 0.1, 0.01]), tl.ones(3), reduction="none")
    assert squares.tolist() == pytest.approx([0.01, 0.81, 0.9801], abs=1e-6)
    mean = tl.nn.MSELoss()(tl.tensor([3.0, 5.0, 2.0]), tl.tensor([2.0, 5.0, 4.0]))
    assert mean.item() == pytest.approx(5 / 3)
    assert tl.nn.L1Loss()(tl.tensor([0.7]), tl.ones(1)).item() == pytest.approx(0.3)


@each(LOSSES)
@pytest.mark.parametrize("dtype", DTYPES)
@given(seed=seeds, shape=array_shapes(min_dims=0, min_side=0), reduction=reductions)
def test_matches_pytorch(torch, kernels, row, dtype, reduction, seed, shape):
    row.check(torch, row.arrays(seed, shape, dtype), reduction=reduction)


@each(LOSSES | VARIANTS)
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_options_modules_and_second_derivatives(torch, kernels, row, reduction):
    arrays = row.arrays(0, (3, 4), "float64")
    row.check(torch, arrays, order=2, reduction=reduction)
    row.check(torch, arrays, as_module=row.module is not None, reduction=reduction)


@each(LOSSES)
@pytest.mark.parametrize("size_average", [None, True, False])
@pytest.mark.parametrize("reduce", [None, True, False])
@pytest.mark.parametrize("as_module", [True, False])
def test_older_reduction_flags(torch, row, size_average, reduce, as_module):
    arrays = row.arrays(0, (3,), "float32")
    row.check(torch, arrays, as_module=as_module, size_average=size_average, reduce=reduce)


@each(LOSSES)
@pytest.mark.parametrize("other", ["float64", "int64"])
@pytest.mark.parametrize("target_shape", [(5,), ()])
def test_mixed_dtypes_promote(torch, row, other, target_shape):
    x = row.arrays(0, (5,), "float32")["input"]
    y = row.arrays(1, target_shape, "float32")["target"]
    row.check(torch, {"input": x, "target": y.astype(other)}, order=0)


@each(LOSSES)
def test_slope_is_zero_at_the_target(torch, kernels, row):
    x = row.arrays(0, (5,), "float32")["input"]
    check_parity(torch, lambda lib, x, y: row.call(lib, {"input": x, "target": y}), x, x)


@each(LOSSES)
def test_bad_arguments(torch, kernels, row):
    def loss(input_shape, target_shape, **options):
        return lambda lib: row.call(
            lib, {"input": lib.ones(input_shape), "target": lib.ones(target_shape)}, **options
        )

    check_refused(torch, loss(3, 4), RuntimeError)
    check_refused(torch, loss(3, 3, reduction="average"), ValueError)
    with pytest.raises(RuntimeError, match="every prediction with every target"):
        loss((4, 1), 4)(tl)
    with pytest.raises(RuntimeError, match="floating point"):
        row.call(tl, {"input": tl.arange(3), "target": tl.arange(3)})
    with pytest.raises(TypeError):
        row.call(tl, {"input": tl.ones(2), "target": [1.0, 1.0]})


@each(LOSSES)
def test_nan_gives_nan(kernels, row):
    assert row.call(tl, {"input": tl.tensor([1, math.nan]), "target": tl.ones(2)}).isnan()


@pytest.mark.usefixtures("kernels")
def test_a_finite_mean_survives_an_overflowing_term():
    x = tl.tensor([2e19, 0, 0, 0])
    assert F.mse_loss(x, tl.zeros(4)).item() == pytest.approx(1e38, rel=1e-6)


def test_thresholds_must_not_be_negative(torch):
    for loss in (
        lambda lib: lib.nn.HuberLoss(delta=0.0)(lib.ones(2), lib.ones(2)),
        lambda lib: lib.nn.SmoothL1Loss(beta=-1.0)(lib.ones(2), lib.ones(2)),
    ):
        check_refused(torch, loss, RuntimeError)
