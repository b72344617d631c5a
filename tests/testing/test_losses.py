import functools
import math
import re

import pytest

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.testing.faults import AddRow, naive_softmax, report, steeper
from tinygrad_lite import nn
from tinygrad_lite.testing import check_loss, check_module

OURS = [
    ("classification", nn.CrossEntropyLoss, F.cross_entropy),
    ("classification", nn.NLLLoss, F.nll_loss),
    ("classification", nn.KLDivLoss, F.kl_div),
    ("classification", nn.CategoricalCrossEntropyLoss, F.categorical_cross_entropy),
    ("classification", nn.MultiMarginLoss, F.multi_margin_loss),
    ("classification", nn.MultiLabelMarginLoss, F.multilabel_margin_loss),
    ("classification", nn.SoftmaxFocalLoss, F.softmax_focal_loss),
    ("binary", nn.BCELoss, F.binary_cross_entropy),
    ("binary", nn.BCEWithLogitsLoss, F.binary_cross_entropy_with_logits),
    ("binary", nn.SigmoidFocalLoss, F.sigmoid_focal_loss),
    ("binary", nn.SoftMarginLoss, F.soft_margin_loss),
    ("binary", nn.HingeEmbeddingLoss, F.hinge_embedding_loss),
    ("binary", nn.MultiLabelSoftMarginLoss, F.multilabel_soft_margin_loss),
    ("regression", nn.MSELoss, F.mse_loss),
    ("regression", nn.L1Loss, F.l1_loss),
    ("regression", nn.SmoothL1Loss, F.smooth_l1_loss),
    ("regression", nn.HuberLoss, F.huber_loss),
    ("regression", nn.PoissonNLLLoss, F.poisson_nll_loss),
]
WEIGHT = tl.tensor([1.0, 2.0, 0.5])


@pytest.mark.parametrize("place", range(len(OURS)), ids=[row[1].__name__ for row in OURS])
@pytest.mark.slow
def test_our_losses_pass(place):
    kind, module, function = OURS[place]
    # Each loss gets two of the three reductions, in turn, which keeps the test short.
    first, second = ["mean", "sum", "none", "mean"][place % 3 :][:2]
    check_loss(functools.partial(function, reduction=first), kind)
    check_loss(module(reduction=second), kind)


def test_cross_entropy_passes_as_kernel_and_as_definition(kernels):
    check_loss(nn.CrossEntropyLoss(), "classification")


@pytest.mark.parametrize(
    ("loss", "kind", "options"),
    [
        (nn.CrossEntropyLoss(WEIGHT, label_smoothing=0.1), "classification", {}),
        (nn.CrossEntropyLoss(), "classification", {"target": "probabilities"}),
        (nn.CrossEntropyLoss(), "classification", {"shape": (None, 3, 2)}),
        (nn.CrossEntropyLoss(ignore_index=0), "classification", {}),
        (nn.NLLLoss(), "classification", {"input": "log_probabilities"}),
        (nn.KLDivLoss(log_target=True), "classification", {"target": "log_probabilities"}),
        (nn.LinearCrossEntropyLoss(4, 4), "classification", {}),
        (nn.BCELoss(), "binary", {"target": "probabilities"}),
        (nn.BCELoss(tl.arange(6.0).view(2, 3)), "binary", {}),
        (nn.BCEWithLogitsLoss(pos_weight=WEIGHT), "binary", {}),
        (nn.HingeEmbeddingLoss(), "binary", {"target": "signs"}),
        (nn.PoissonNLLLoss(log_input=False, full=True), "regression", {}),
        (lambda x, y: F.gaussian_nll_loss(x, y, 0.5), "regression", {}),
        (lambda x, y: F.margin_ranking_loss(x, -x, y), "binary", {"target": "signs"}),
        (lambda x, y: F.triplet_margin_loss(x, y, -y), "regression", {}),
    ],
)
@pytest.mark.slow
def test_options_of_our_losses_pass(loss, kind, options):
    check_loss(loss, kind, **options)


@pytest.mark.parametrize(
    ("loss", "kind"),
    [
        (lambda p, y: -p.gather(1, y[:, None]).log().mean(), "classification"),  # infinite at 0
        (lambda x, y: (-x * (2 * y - 1)).exp().mean(), "binary"),  # truly overflows
        (lambda x, y: (x - y).pow(4).sum(), "regression"),
        (lambda x, y: (x.relu() - (-x).relu() - y).abs().max(), "regression"),  # kinks that cancel
        (lambda x, y: (x / y - 1).abs().mean(), "regression"),  # undefined at 0
    ],
)
def test_true_infinities_and_kinks_pass(loss, kind):
    check_loss(loss, kind)


def test_a_naive_softmax_is_caught():
    def loss(x, y):
        return F.nll_loss(naive_softmax(x).log(), y)

    problem, found = report(check_loss, loss, "classification")
    assert problem.startswith("loss: the output is not finite")
    x, y = found["input"], found["target"]
    assert sorted(x.abs().flatten().tolist()) in ([0, 100], [0, 1000])
    assert not loss(x, y).isfinite()
    assert F.cross_entropy(x, y).isfinite()


def test_a_naive_softmax_is_caught_in_float64_too():
    problem, found = report(
        check_loss, lambda x, y: F.nll_loss(naive_softmax(x.double()).log(), y), "classification"
    )
    assert "an intermediate value" in problem
    assert found["input"].abs().max() == 1000


def test_zero_times_the_log_of_zero_is_caught():
    problem, found = report(
        check_loss, lambda p, y: -(y * p.log() + (1 - y) * (1 - p).log()).mean(), "binary"
    )
    assert "nan" in problem
    assert found["input"].item() == found["target"].item()


def test_a_nan_gradient_at_a_kink_is_caught():
    problem, _ = report(check_loss, lambda x, y: F.mse_loss(x, y).sqrt(), "regression")
    assert "the gradient of input is not finite" in problem


def test_a_gradient_that_is_always_nan_is_caught():
    problem, _ = report(check_loss, lambda x, y: (x - y + (0 * x).sqrt()).sum(), "regression")
    assert "the gradient of input is not finite" in problem


@pytest.mark.parametrize(("kind", "function"), [row[::2] for row in OURS[::2]])
def test_a_gradient_one_percent_off_is_caught(kind, function):
    problem, found = report(check_loss, lambda x, y: function(steeper(x), y), kind)
    claimed, measured = map(float, re.findall(r"gives? (\S+)", problem))
    assert math.isclose(claimed / measured, 1.01, rel_tol=1e-4)
    assert found["input"].numel() <= 2


def contrastive(x, y):
    return F.cross_entropy(x @ y.T, tl.arange(len(x)))


@pytest.mark.parametrize(
    ("loss", "kind", "options"),
    [
        (contrastive, "regression", {}),
        (F.binary_cross_entropy, "binary", {}),
        (lambda x, y: F.softplus(-x * y).mean(), "binary", {"target": "signs"}),
        (F.cross_entropy, "classification", {"target": "probabilities"}),
    ],
)
def test_a_wrong_gradient_of_the_target_is_caught(loss, kind, options):
    problem, _ = report(check_loss, lambda x, y: loss(x, y + 4 * (y - y.detach())), kind, **options)
    assert "the gradient of target is wrong" in problem
    claimed, measured = map(float, re.findall(r"gives? (\S+)", problem))
    assert math.isclose(claimed / measured, 5, rel_tol=1e-4)


def test_a_nan_gradient_of_the_target_is_caught():
    problem, _ = report(check_loss, lambda x, y: (x - y + (0 * y).sqrt()).sum(), "regression")
    assert "the gradient of target is not finite" in problem


@pytest.mark.parametrize("constant", [tl.Tensor.detach, lambda y: tl.from_numpy(y.numpy())])
def test_a_target_may_be_a_constant(constant):
    check_loss(lambda x, y: F.l1_loss(x, constant(y)), "regression")


def test_a_module_may_detach_its_target_but_not_get_its_gradient_wrong():
    class Loss(nn.Module):
        def forward(self, input, target):
            return F.l1_loss(input, self.treat(target))

    loss = Loss()
    loss.treat = tl.Tensor.detach
    check_module(loss, (3, 2))
    loss.treat = steeper
    assert "the gradient of input2 is wrong" in report(check_module, loss, (3, 2))[0]
    check_module(loss, (3, 2), skip=["target_gradient"])


@pytest.mark.parametrize(
    ("loss", "name"),
    [
        (lambda x, y: x.sub_(y).square().mean(), "input"),
        (lambda x, y: F.mse_loss(x, y.mul_(2)), "target"),
        (lambda x, y: F.mse_loss(x, y) + 0 * x.data.clamp_(-50, 50).sum(), "input"),
    ],
)
def test_a_mutated_input_is_caught(loss, name):
    problem, found = report(check_loss, loss, "regression")
    assert f"{name} was modified" in problem
    before = found[name].item()
    loss(found["input"], found["target"])
    assert found[name].item() != before


def test_a_missing_unbroadcast_is_caught():
    problem, found = report(
        check_loss, lambda x, y: F.mse_loss(AddRow.apply(x, x.mean(0)), y), "regression"
    )
    assert "the gradient of input is wrong" in problem
    assert found["input"].shape == (2, 1)


def test_lost_digits_are_caught():
    problem, found = report(check_loss, lambda x, y: F.l1_loss(x + 1e5, y + 1e5), "regression")
    assert "imprecise" in problem
    assert found["input"].dtype is tl.float32


def test_a_dependence_on_batch_order_is_caught_unless_skipped():
    def loss(x, y):
        return (x - y).cumsum(0).square().mean()

    problem, found = report(check_loss, loss, "regression")
    assert "batch order" in problem
    assert len(found["input"]) == 2
    check_loss(loss, "regression", skip=["batch_order"])


def test_an_exception_is_reported_with_its_input():
    def loss(x, y):
        if x.abs().max() > 50:
            raise KeyError("too large")
        return F.l1_loss(x, y)

    problem, found = report(check_loss, loss, "regression")
    assert "KeyError" in problem
    assert found["input"].abs().tolist() == [[100]]


def test_a_stated_domain_is_not_narrowed():
    problem, _ = report(check_loss, lambda x, y: (x.sqrt() - y).mean(), "regression", input="real")
    assert "not finite" in problem


def test_a_loss_tied_to_one_dtype_is_still_checked():
    with pytest.warns(UserWarning, match="only in float32"):
        check_loss(lambda x, y: F.cross_entropy(x, y, WEIGHT), "classification")
    problem, _ = report(
        check_loss, lambda x, y: F.cross_entropy(steeper(x), y, WEIGHT), "classification"
    )
    assert "is wrong" in problem


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((F.mse_loss, "ranking"), {}, ValueError, "kind must be one of .* got 'ranking'"),
        ((nn.MSELoss, "regression"), {}, TypeError, "instance"),
        ((F.mse_loss, "regression"), {"input": "logits"}, ValueError, "input must be one of"),
        ((F.mse_loss, "regression"), {"skip": ["speed"]}, ValueError, "got 'speed'"),
        ((F.nll_loss, "classification"), {"shape": (3,)}, ValueError, "at least 2 sizes"),
        ((lambda x, y: 1.0, "binary"), {}, ValueError, "floating point tensor, got float"),
    ],
)
def test_bad_arguments(arguments, options, error, message):
    with pytest.raises(error, match=message):
        check_loss(*arguments, **options)
