import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.support import check_parity, raises
from tinygrad_lite.nn import functional as F

pytestmark = pytest.mark.usefixtures("kernels")

SEEDS = st.integers(0, 2**32)
SHAPES = st.sampled_from([(), (1,), (5,), (0, 3), (1, 4), (3, 1), (7, 16), (4, 37), (600, 20)])
REDUCTIONS = st.sampled_from(["none", "mean", "sum"])
DTYPES = st.sampled_from([np.float32, np.float64])


@given(SEEDS, SHAPES, REDUCTIONS, DTYPES, st.sampled_from([1, 2]), st.booleans())
def test_multi_margin_matches_pytorch(torch, seed, shape, reduction, dtype, p, weighted):
    random, classes = np.random.default_rng(seed), shape[-1] if shape else 1
    arrays = [random.normal(size=shape).astype(dtype), random.integers(classes, size=shape[:-1])]
    arrays += [random.uniform(size=classes).astype(dtype)] * weighted

    def call(lib, x, y, weight=None):
        return lib.nn.MultiMarginLoss(p, 0.7, weight, reduction=reduction)(x, y)

    check_parity(torch, call, *arrays, constant=[2])


@given(SEEDS, SHAPES, REDUCTIONS, DTYPES)
def test_multilabel_margin_matches_pytorch(torch, seed, shape, reduction, dtype):
    random = np.random.default_rng(seed)
    x = random.normal(size=shape[::-1]).astype(dtype).T
    labels = random.integers(-1, shape[-1] if shape else 1, shape)
    check_parity(
        torch,
        lambda lib, *given: lib.nn.MultiLabelMarginLoss(reduction=reduction)(*given),
        x,
        labels,
    )


@pytest.mark.parametrize("name", ["multi_margin_loss", raises("multilabel_margin_loss")])
@pytest.mark.parametrize("shape", [(3,), (1, 3), (2, 3), (2, 0), (1, 2, 3)])
@pytest.mark.parametrize("labels", [1, [1], [0, 3], [0, -1], [0, -1, 3], [[0, -2, 1]], [0.0, 1.0]])
@pytest.mark.some_raise
def test_shapes_and_labels_are_checked_as_in_pytorch(torch, name, shape, labels):
    def call(lib, x, y):
        return getattr(lib.nn.functional, name)(x, y, reduction="none")

    check_parity(torch, call, np.ones(shape), labels)


def test_second_and_weight_derivatives():
    x = tl.tensor([0.5, 1.0, -1.0, 2.0], requires_grad=True)
    weight = tl.ones(4, requires_grad=True)
    loss = F.multi_margin_loss(x, tl.tensor(1), 2, weight=weight)
    slope, by_weight = tl.autograd.grad(loss, [x, weight], create_graph=True)
    assert by_weight.tolist() == [0, (0.5**2 + 2**2) / 4, 0, 0]
    assert tl.autograd.grad(slope[1], x)[0].tolist() == [-0.5, 1, 0, -0.5]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_huge_scores(dtype):
    big = float(np.finfo(dtype).max)
    for row, want in [([big] * 4, 0.75), ([-big, big, -np.inf, -np.inf], big / 2)]:
        assert F.multi_margin_loss(tl.tensor(np.array(row, dtype)), tl.tensor(0)).item() == want


def test_nan_in_gives_nan_out():
    x = tl.tensor([[np.nan, 0.0], [0.0, np.nan], [0.0, 0.0]])
    single = F.multi_margin_loss(x, tl.tensor([0, 0, 0]), reduction="none")
    several = F.multilabel_margin_loss(x, tl.tensor([[-1, 0], [0, -1], [0, -1]]), reduction="none")
    assert single.isnan().tolist() == several.isnan().tolist() == [True, True, False]


def test_other_powers_are_refused():
    with pytest.raises(ValueError, match="p must be 1 or 2, got 3"):
        tl.nn.MultiMarginLoss(3)
