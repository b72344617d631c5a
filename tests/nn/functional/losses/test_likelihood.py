import numpy as np
import pytest

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.nn.functional.losses.table import REDUCTIONS, Row, check_refused, each
from tests.support import check_parity


def distributions(random, shape):
    return {"input": -random.uniform(0.1, 3, shape), "target": random.uniform(0.1, 1, shape)}


def counts(random, shape):
    return {"input": random.uniform(0.2, 3, shape), "target": random.uniform(0, 4, shape)}


LOSSES = {
    "kl": Row("kl_div", "KLDivLoss", distributions),
    "kl-log": Row("kl_div", "KLDivLoss", distributions, {"log_target": True}),
    "poisson": Row("poisson_nll_loss", "PoissonNLLLoss", counts),
    "poisson-rate": Row(
        "poisson_nll_loss", "PoissonNLLLoss", counts, {"log_input": False, "full": True, "eps": 0.1}
    ),
}
pytestmark = pytest.mark.filterwarnings("ignore:reduction", "ignore:size_average")


@each(LOSSES)
@pytest.mark.parametrize(
    ("reduction", "dtype"), [("mean", "float32"), ("sum", "float32"), ("none", "float64")]
)
def test_matches_pytorch(torch, kernels, row, reduction, dtype):
    for shape in [(), (0,), (5,), (2, 3, 4)]:
        row.check(torch, row.arrays(0, shape, dtype), reduction=reduction)
    row.check(torch, row.arrays(1, (3, 4), dtype), order=2, as_module=True, reduction=reduction)


@pytest.mark.parametrize("shape", [(), (5,), (3, 4)])
@pytest.mark.parametrize("flags", [{}, {"reduce": False}, {"size_average": False}])
@pytest.mark.parametrize("as_module", [True, False])
def test_batchmean(torch, shape, flags, as_module):
    row = LOSSES["kl"]
    arrays = row.arrays(0, shape, "float32")
    row.check(torch, arrays, as_module=as_module, reduction="batchmean", **flags)


def test_mean_of_kl_warns():
    with pytest.warns(UserWarning, match="batchmean"):
        F.kl_div(tl.zeros(2), tl.ones(2))


@pytest.mark.parametrize("var_shape", [(3, 4), (3,), (3, 1), (4,), (3, 2), None])
@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.some_raise
@pytest.mark.no_slopes  # the gradient passes through the floor on the variance
def test_gaussian(torch, kernels, var_shape, reduction):
    def call(library, x, y, var=0.7):
        full = reduction == "sum"
        return library.nn.GaussianNLLLoss(full=full, eps=0.5, reduction=reduction)(x, y, var)

    random = np.random.default_rng(0)
    var = [] if var_shape is None else [random.uniform(0.1, 2, var_shape)]
    check_parity(torch, call, *random.normal(size=(2, 3, 4)), *var, order=2)


def test_negative_variance_is_refused(torch, kernels):
    def call(library):
        return library.nn.GaussianNLLLoss()(library.ones(2), library.ones(2), -library.ones(2))

    check_refused(torch, call, ValueError)


@each(LOSSES)
def test_column_against_row_is_refused(row):
    with pytest.raises(RuntimeError, match="every prediction with every target"):
        row.call(tl, {"input": tl.ones(4, 1), "target": tl.ones(4)})
