import numpy as np
import pytest

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.nn.functional.losses.table import Row, each
from tests.support import check_parity


def signed(random, shape):
    return {"input": random.normal(size=shape), "target": random.choice([-1.0, 1.0], shape)}


LOSSES = {
    "soft": Row("soft_margin_loss", "SoftMarginLoss", signed, constant=("target",)),
    "hinge": Row("hinge_embedding_loss", "HingeEmbeddingLoss", signed, {"margin": 0.4}),
}
settings = pytest.mark.parametrize(
    ("reduction", "dtype"), [("mean", "float32"), ("sum", "float32"), ("none", "float64")]
)


@each(LOSSES)
@settings
def test_matches_pytorch(torch, kernels, row, reduction, dtype):
    for shape in [(), (0,), (5,), (2, 3, 4)]:
        row.check(torch, row.arrays(0, shape, dtype), reduction=reduction)
    row.check(torch, row.arrays(1, (3, 4), dtype), order=2, as_module=True, reduction=reduction)


def test_soft_margin_differentiates_its_target(torch):
    def call(library, x, y):
        return F.soft_margin_loss(x, y) if library is tl else (-x * y).exp().log1p().mean()

    check_parity(torch, call, *LOSSES["soft"].arrays(0, (5,), "float64").values(), order=2)


@each(LOSSES)
def test_integer_targets(torch, row):
    arrays = row.arrays(0, (5,), "float32")
    row.check(torch, arrays | {"target": arrays["target"].astype("int64")}, order=0)


@settings
@pytest.mark.parametrize("target_shape", [(3, 4), (1, 4), (4,)])
@pytest.mark.some_raise
def test_ranking(torch, kernels, reduction, dtype, target_shape):
    def call(library, *tensors):
        return library.nn.MarginRankingLoss(0.3, reduction=reduction)(*tensors)

    random = np.random.default_rng(0)
    scores, target = random.normal(size=(2, 3, 4)), random.choice([-1, 1], target_shape)
    check_parity(torch, call, *scores.astype(dtype), target.astype(dtype), order=2)


def test_column_against_row_is_refused():
    column, row = tl.ones(4, 1), tl.ones(1, 4)
    with pytest.raises(RuntimeError, match="every prediction with every target"):
        F.margin_ranking_loss(column, column, row)
    with pytest.raises(RuntimeError, match="every prediction with every target"):
        F.hinge_embedding_loss(column, row)
