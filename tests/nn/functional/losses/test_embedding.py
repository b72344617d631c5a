import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tinygrad_lite as tl
from tests.support import check_expression, raises
from tinygrad_lite.nn import functional as F


@pytest.mark.parametrize(
    "call",
    [
        "CosineEmbeddingLoss()(a, b, y)",
        "CosineEmbeddingLoss(-0.2, reduction='none')(a, b[:1], y)",
        "CosineEmbeddingLoss(reduction='sum')(a[0], b[0], y[0])",
        "CosineEmbeddingLoss()(a * 1e-6, b, y[:1])",
        raises("CosineEmbeddingLoss()(a, b, y[:, None])"),
        raises("CosineEmbeddingLoss()(a, b, y[:2])"),
        "TripletMarginLoss()(a, b, c)",
        "TripletMarginLoss(0.5, 3, 0.1, True, reduction='none')(a, b, c[:1])",
        "TripletMarginLoss()(a[:, None], b[:, None], c[None])",
        "TripletMarginLoss()(a[0], b[0], c[0])",
        raises("TripletMarginLoss()(a, b, c[0])"),
        raises("TripletMarginLoss(0)(a, b, c)"),
        "TripletMarginWithDistanceLoss(swap=True)(a, b, c)",
        "TripletMarginWithDistanceLoss(distance_function=lib.nn.CosineSimilarity())(a, b, c)",
        "functional.triplet_margin_with_distance_loss(a, b, c, margin=2, reduction='sum')",
    ],
)
@settings(max_examples=3)
@given(seed=st.integers(0, 999))
def test_matches_pytorch(torch, kernels, call, seed):
    a, b, c = np.random.default_rng(seed).normal(size=(3, 4, 5))
    for order in (1, 2):
        check_expression(torch, f"lib.nn.{call}", order, a=a, b=b, c=c, y=np.array([1, -1, -1, 0]))


def test_distances_may_overflow_where_the_loss_does_not(kernels):
    anchor = tl.full((1, 4), 2.0**127)
    loss = F.triplet_margin_loss(anchor, -anchor, -anchor)
    assert (loss.item(), loss.dtype) == (1, tl.float32)


def test_nearly_parallel_float32_vectors_keep_their_loss(kernels):
    loss = F.cosine_embedding_loss(tl.tensor([1e4, 0]), tl.tensor([1e4, 1]), tl.tensor(1))
    assert loss.item() == pytest.approx(0.5e-8, rel=2e-6, abs=0)


@pytest.mark.parametrize("target", [1, -1, 0])
def test_nan_in_gives_nan_out(kernels, target):
    x, ones = tl.tensor([math.nan, 1.0]), tl.ones(2)
    assert F.cosine_embedding_loss(x, ones, tl.tensor(target)).isnan()
    assert F.triplet_margin_loss(ones, ones, x).isnan()
