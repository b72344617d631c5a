import pytest

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F

LOSSES = {
    "cross_entropy": F.cross_entropy,
    "smoothed": lambda x, y, **options: F.cross_entropy(x, y, label_smoothing=0.5, **options),
    "linear": lambda x, y, **options: F.linear_cross_entropy(x, tl.eye(2), y, **options),
    "kl_div": F.kl_div,
    "categorical": F.categorical_cross_entropy,
    "binary": F.binary_cross_entropy,
    "with_logits": F.binary_cross_entropy_with_logits,
    "multilabel": F.multilabel_soft_margin_loss,
    "focal": F.sigmoid_focal_loss,
}


@pytest.mark.parametrize("reduction", ["sum", "none"])
@pytest.mark.parametrize("name", LOSSES)
def test_negative_target_raises(name, reduction, kernels):
    x, target = tl.full((40, 2), 0.5), tl.full((40, 2), 0.5)
    target[-1, 1] = -0.125
    with pytest.raises(RuntimeError, match=r"got -0\.125"):
        LOSSES[name](x, target, reduction=reduction)


@pytest.mark.parametrize("teacher", [lambda z: z.softmax(0), tl.sigmoid, tl.exp])
def test_teacher_whose_probability_underflows_has_finite_derivatives(teacher, kernels):
    z = tl.tensor([-200.0, 0.0], requires_grad=True)
    loss = F.kl_div(tl.tensor([-1.0, -1.0]), teacher(z), reduction="sum")
    assert tl.autograd.grad(loss, z, retain_graph=True)[0][0] == 0
    (slope,) = tl.autograd.grad(loss, z, create_graph=True)
    assert tl.autograd.grad(slope.sum(), z)[0][0] == 0


def test_class_that_teacher_and_student_both_mask(kernels):
    z = tl.tensor([[-float("inf"), 0.0, 0.0]], requires_grad=True)
    F.cross_entropy(z.detach(), z.softmax(1)).backward()
    assert z.grad.tolist() == [[0, 0, 0]]
