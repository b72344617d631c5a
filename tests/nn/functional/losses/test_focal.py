import math

import numpy as np
import pytest

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.support import check_parity


@pytest.mark.parametrize(
    ("alpha", "gamma", "reduction"), [(0.25, 2, "mean"), (-1, 0.5, "none"), (-1, 0, "sum")]
)
def test_sigmoid_matches_its_formula(torch, kernels, alpha, gamma, reduction):
    def call(library, x, y):
        if library is tl:
            return tl.nn.SigmoidFocalLoss(alpha, gamma, reduction)(x, y)
        p = x.sigmoid()
        losses = -(y * p.log() + (1 - y) * (1 - p).log()) * (y * (1 - p) + (1 - y) * p) ** gamma
        losses = losses if alpha < 0 else losses * (alpha * y + (1 - alpha) * (1 - y))
        return losses if reduction == "none" else getattr(losses, reduction)()

    random = np.random.default_rng(0)
    x, y = random.normal(size=(3, 4)), random.choice([0, 0.3, 1], (3, 4))
    check_parity(torch, call, x, y, order=2)


@pytest.mark.parametrize(("gamma", "reduction"), [(2, "mean"), (0.5, "none"), (0, "sum")])
def test_softmax_matches_its_formula(torch, kernels, gamma, reduction):
    def call(library, x, y, weight):
        if library is tl:
            return tl.nn.SoftmaxFocalLoss(weight, gamma, 1, reduction)(x, y)
        focused = (1 - x.softmax(1)) ** gamma * x.log_softmax(1)
        return torch.nn.NLLLoss(weight, ignore_index=1, reduction=reduction)(focused, y)

    random = np.random.default_rng(0)
    x, y = random.normal(size=(5, 3, 2)), random.integers(0, 3, (5, 2))
    check_parity(torch, call, x, y, random.uniform(0.5, 2, 3), order=2, constant=[2])


@pytest.mark.parametrize("gamma", [0.5, 2])
def test_certain_logits_have_finite_slopes(kernels, gamma):
    x = tl.tensor([math.inf, 1e4, -1e4, -math.inf], dtype=tl.float64, requires_grad=True)
    losses = F.sigmoid_focal_loss(x, tl.ones_like(x), -1, gamma, "none")
    losses.sum().backward()
    assert losses.tolist() == [0, 0, 1e4, math.inf]
    assert x.grad.tolist() == [0, 0, -1, -1]


def test_misuse():
    x = tl.zeros(2)
    with pytest.raises(ValueError, match="gamma"):
        F.sigmoid_focal_loss(x, x, gamma=-1)
    with pytest.raises(ValueError, match="alpha"):
        F.sigmoid_focal_loss(x, x, alpha=2)
    with pytest.raises(RuntimeError, match="between 0 and 1"):
        F.sigmoid_focal_loss(x, x - 1)
