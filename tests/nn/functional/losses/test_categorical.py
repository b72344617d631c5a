import numpy as np
import pytest

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.nn.functional.losses.table import REDUCTIONS
from tests.support import check_parity


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("indices", [True, False])
@pytest.mark.parametrize(("shape", "dim"), [((4, 3), 1), ((3, 4), 0), ((2, 4, 3), -1), ((3,), 0)])
def test_matches_its_formula(torch, kernels, shape, dim, indices, reduction):
    def call(library, p, y):
        if library is tl:
            return tl.nn.CategoricalCrossEntropyLoss(dim, reduction)(p, y)
        y = torch.nn.functional.one_hot(y, 3).movedim(-1, dim) if indices else y
        losses = -(y * p.log()).sum(dim)
        return losses if reduction == "none" else getattr(losses, reduction)()

    p, y = np.random.default_rng(0).uniform(0.1, 0.9, (2, *shape))
    check_parity(torch, call, p, y.argmax(dim) if indices else y, order=2)


def test_two_classes_give_bce_even_at_probability_zero(kernels):
    p = tl.tensor([0, 0, 1, 1, 0.3], dtype=tl.float64, requires_grad=True)
    y = tl.tensor([0, 1, 0, 1, 0.6], dtype=tl.float64)
    ours = F.categorical_cross_entropy(tl.stack([p, 1 - p]), tl.stack([y, 1 - y]), dim=0)
    binary = F.binary_cross_entropy(p, y)
    (slope,) = tl.autograd.grad(ours, p)
    assert ours.isfinite()
    assert slope.isfinite().all()
    np.testing.assert_allclose(ours.item(), binary.item(), rtol=1e-14)
    np.testing.assert_allclose(slope.numpy(), tl.autograd.grad(binary, p)[0].numpy(), rtol=1e-14)


def test_misuse():
    logits = tl.tensor([[0.5, 2.0]]).double()
    for target in (tl.tensor([0]), tl.tensor([[1.0, 0.0]])):
        with pytest.raises(RuntimeError, match="for logits, use cross_entropy"):
            F.categorical_cross_entropy(logits, target)
    with pytest.raises((RuntimeError, ValueError), match="binary_cross_entropy"):
        F.categorical_cross_entropy(tl.ones(3, 1), tl.ones(3, 1))
    with pytest.raises(IndexError):
        F.categorical_cross_entropy(tl.ones(1, 2) / 2, tl.tensor([2]))
