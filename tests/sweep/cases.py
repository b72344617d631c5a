"""Each function as the library computes it, as mathematics defines it, and where."""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F
from tests.sweep.jets import (
    atan,
    cos,
    erf,
    erfc,
    exp,
    log,
    logsumexp,
    relu,
    sigmoid,
    sin,
    softplus,
    tanh,
)


class Case(NamedTuple):
    """`domains` has a letter from `measure.DOMAINS` for each argument."""

    ours: Callable
    exact: Callable
    domains: str = "r"
    # From this order on a result may be 0. Either the rule reads an output that has rounded to
    # its limit, or the result is a difference of far larger terms.
    may_vanish: int = 3


def _asinh(x):
    return log(abs(x) + (x * x + 1) ** 0.5) * mp.sign(x.value)


def _atan2(y, x):
    return atan(y / x) + (mp.pi * mp.sign(y.value) if x.value < 0 else 0)


def _elu(x, scale, alpha, rate=1):
    return scale * (x if x.value > 0 else alpha * (exp(x * rate) - 1))


def _tanh_gelu(x):
    return x * sigmoid((x + 0.044715 * x**3) * mp.sqrt(8 / mp.pi))


def _power(exponent, domain="r"):
    return Case(lambda x: x**exponent, lambda x: x**exponent, domain)


def _rows(*columns):
    return tl.stack(columns, 1)


OPS = {
    "mul": Case(tl.mul, lambda x, y: x * y, "rr"),
    "div": Case(tl.div, lambda x, y: x / y, "rr"),
    "addcdiv": Case(lambda y, z: tl.addcdiv(tl.zeros_like(y), y, z), lambda y, z: y / z, "rr"),
    "lerp": Case(tl.lerp, lambda x, y, w: x + w * (y - x), "rru"),
    "abs": Case(tl.abs, abs),
    "reciprocal": Case(tl.reciprocal, lambda x: 1 / x),
    **{f"pow {n}": _power(n) for n in (2, 3, 8, 11, -2, -3)},
    **{f"pow {n}": _power(n, "p") for n in (0.25, 1.5, 2.5, -0.25, -1.5)},
    "pow": Case(tl.pow, lambda x, y: x**y, "pr"),
    "pow of 10": Case(lambda x: 10**x, lambda x: exp(x * mp.ln10)),
    "sqrt": Case(tl.sqrt, lambda x: x**0.5, "p"),
    "rsqrt": Case(tl.rsqrt, lambda x: x**-0.5, "p"),
    "exp": Case(tl.exp, exp),
    "exp2": Case(tl.exp2, lambda x: exp(x * mp.ln2)),
    "expm1": Case(tl.expm1, lambda x: exp(x) - 1),
    "log": Case(tl.log, log, "p"),
    "log2": Case(tl.log2, lambda x: log(x) / mp.ln2, "p"),
    "log10": Case(tl.log10, lambda x: log(x) / mp.ln10, "p"),
    "log1p": Case(tl.log1p, lambda x: log(1 + x), "p"),
    "logaddexp": Case(tl.logaddexp, logsumexp, "rr"),
    "xlogy": Case(tl.xlogy, lambda x, y: x * log(y), "rp"),
    "erf": Case(tl.erf, erf),
    "erfc": Case(tl.erfc, erfc),
    "sin": Case(tl.sin, sin),
    "cos": Case(tl.cos, cos),
    "tan": Case(tl.tan, lambda x: sin(x) / cos(x)),
    "asin": Case(tl.asin, lambda x: atan(x / (1 - x * x) ** 0.5), "s"),
    "acos": Case(tl.acos, lambda x: -atan(x / (1 - x * x) ** 0.5) + mp.pi / 2, "s"),
    "atan": Case(tl.atan, atan),
    "atan2": Case(tl.atan2, _atan2, "rr"),
    "hypot": Case(tl.hypot, lambda x, y: (x * x + y * y) ** 0.5, "rr"),
    "sinh": Case(tl.sinh, lambda x: (exp(x) - exp(-x)) / 2),
    "cosh": Case(tl.cosh, lambda x: (exp(x) + exp(-x)) / 2),
    "tanh": Case(tl.tanh, tanh, may_vanish=1),
    "asinh": Case(tl.asinh, _asinh),
    "acosh": Case(tl.acosh, lambda x: log(x + (x * x - 1) ** 0.5), "g"),
    "atanh": Case(tl.atanh, lambda x: log((1 + x) / (1 - x)) / 2, "s"),
    "sigmoid": Case(tl.sigmoid, sigmoid, may_vanish=1),
    "logit": Case(tl.logit, lambda x: log(x / (1 - x)), "u"),
    "relu": Case(F.relu, relu),
    "leaky_relu": Case(F.leaky_relu, lambda x: relu(x) - 0.01 * relu(-x)),
    "hardsigmoid": Case(F.hardsigmoid, lambda x: (relu(x + 3) - relu(x - 3)) / 6),
    "hardswish": Case(F.hardswish, lambda x: x * (relu(x + 3) - relu(x - 3)) / 6),
    "softshrink": Case(F.softshrink, lambda x: relu(x - 0.5) - relu(-x - 0.5)),
    "elu": Case(F.elu, lambda x: _elu(x, 1, 1)),
    "celu": Case(lambda x: F.celu(x, 0.5), lambda x: _elu(x, 1, 0.5, 2)),
    "selu": Case(F.selu, lambda x: _elu(x, 1.0507009873554805, 1.6732632423543772)),
    "softplus": Case(F.softplus, lambda x: x if x.value > 20 else softplus(x)),
    "logsigmoid": Case(F.logsigmoid, lambda x: -softplus(-x)),
    "softsign": Case(F.softsign, lambda x: x / (1 + abs(x))),
    "tanhshrink": Case(F.tanhshrink, lambda x: x - tanh(x)),
    "gelu": Case(F.gelu, lambda x: x * erfc(-x / mp.sqrt(2)) / 2),
    "gelu, tanh": Case(lambda x: F.gelu(x, "tanh"), _tanh_gelu),
    "silu": Case(F.silu, lambda x: x * sigmoid(x)),
    "mish": Case(F.mish, lambda x: x * tanh(softplus(x))),
    "glu": Case(lambda x, y: F.glu(_rows(x, y))[:, 0], lambda x, y: x * sigmoid(y), "mr"),
}


def _each(loss, **options):
    return lambda *operands: loss(*operands, reduction="none", **options)


def _for(target, loss, **options):
    return lambda *x: _each(loss, **options)(*x, tl.full_like(x[0], target))


def _for_first_class(loss, **options):
    return lambda *x: _each(loss, **options)(_rows(*x), tl.zeros(len(x[0]), dtype=tl.int64))


def _raised(x, floor):
    """Raise the value to a floor, and keep the derivatives."""
    return x + (max(x.value, floor) - x.value)


def _floored_log(p):
    return _raised(log(p), -100)


def _gaussian(mean, y, var):
    var = _raised(var, mp.mpf(1e-6))
    return (log(var) + (mean - y) * (mean - y) / var) / 2


def _logistic(x, y):
    return y * softplus(-x) + (1 - y) * softplus(x)


def _huber(d, delta):
    return d * d / 2 if abs(d.value) <= delta else delta * (abs(d) - delta / 2)


def _focal(gamma):
    return Case(
        _for(1, F.sigmoid_focal_loss, gamma=gamma),
        lambda x: 0.25 * sigmoid(-x) ** gamma * softplus(-x),
    )


def _softmax_focal(gamma):
    return Case(
        _for_first_class(F.softmax_focal_loss, gamma=gamma),
        lambda x, y: sigmoid(y - x) ** gamma * softplus(y - x),
        "rr",
    )


def _ctc(*logs):
    """Score one label over two steps, each of which gives a blank and then the label a score."""
    ones = [1] * len(logs[0])
    steps = tl.stack([_rows(*logs[:2]), _rows(*logs[2:])])
    return F.ctc_loss(steps, tl.tensor(ones), [2] * len(ones), ones, reduction="none")


def _linear(x, y):
    labels = tl.zeros(len(x), dtype=tl.int64)
    return F.linear_cross_entropy(_rows(x, y), tl.eye(2, dtype=x.dtype), labels, reduction="none")


def _multilabel_margin(x, y):
    labels = tl.tensor([[0, -1]]).expand(len(x), 2)
    return F.multilabel_margin_loss(_rows(x, y), labels, reduction="none")


def _cosine(x, y):
    other = _rows(tl.full_like(x, 3), tl.full_like(x, 4))
    return F.cosine_embedding_loss(_rows(x, y), other, tl.ones_like(x), reduction="none")


def _exact_cosine(x, y):
    padding = mp.mpf(float(np.float32(1e-12)))
    return 1 - (3 * x + 4 * y) / ((x * x + y * y + padding) * (25 + padding)) ** 0.5


def _triplet(loss):
    def exact(x, y):
        return relu(abs(1e-6 - x) - abs(1e-6 - y) + 1)

    return Case(lambda x, y: _each(loss)(_rows(tl.zeros_like(x)), _rows(x), _rows(y)), exact, "rr")


LOSSES = {
    "cross_entropy": Case(
        _for_first_class(F.cross_entropy), lambda x, y, z: logsumexp(x, y, z) - x, "rrr"
    ),
    "cross_entropy, probabilities": Case(
        lambda x, y, p: _each(F.cross_entropy)(_rows(x, y), _rows(p, 1 - p.detach())),
        lambda x, y, p: p * softplus(y - x) + softplus(x - y) * (1 - p.value),
        "rru",
    ),
    "nll_loss": Case(_for_first_class(F.nll_loss), lambda x, y: -x, "nn"),
    "categorical_cross_entropy": Case(
        lambda p: _for_first_class(F.categorical_cross_entropy)(p, 1 - p.detach()),
        lambda p: -_floored_log(p),
        "u",
    ),
    "linear_cross_entropy": Case(_linear, lambda x, y: softplus(y - x), "rr"),
    "softmax_focal_loss": _softmax_focal(2),
    "softmax_focal_loss, gamma=0.5": _softmax_focal(0.5),
    "multi_margin_loss": Case(
        _for_first_class(F.multi_margin_loss), lambda x, y: relu(1 - x + y) / 2, "rr"
    ),
    "kl_div": Case(_each(F.kl_div), lambda x, p: p * (log(p) - x), "nu"),
    "kl_div, log_target": Case(
        _each(F.kl_div, log_target=True), lambda x, y: exp(y) * (y - x), "nn"
    ),
    "ctc_loss": Case(
        _ctc, lambda a, b, c, d: -logsumexp(a + d, b + c, b + d), "llll", may_vanish=2
    ),
    "binary_cross_entropy_with_logits": Case(
        _each(F.binary_cross_entropy_with_logits), _logistic, "ru"
    ),
    "binary_cross_entropy": Case(
        _each(F.binary_cross_entropy),
        lambda p, y: -y * _floored_log(p) - (1 - y) * _floored_log(1 - p),
        "uu",
    ),
    "sigmoid_focal_loss": _focal(2),
    **{f"sigmoid_focal_loss, gamma={gamma}": _focal(gamma) for gamma in (0, 0.1, 0.5, 1.5)},
    "soft_margin_loss": Case(_for(-1, F.soft_margin_loss), softplus),
    "multilabel_soft_margin_loss": Case(
        lambda x, y: _each(F.multilabel_soft_margin_loss)(_rows(x), _rows(y)), _logistic, "ru"
    ),
    "multilabel_margin_loss": Case(_multilabel_margin, lambda x, y: relu(1 - x + y) / 2, "rr"),
    "mse_loss": Case(_each(F.mse_loss), lambda x, y: (x - y) * (x - y), "rr"),
    "l1_loss": Case(_each(F.l1_loss), lambda x, y: abs(x - y), "rr"),
    "huber_loss": Case(_each(F.huber_loss), lambda x, y: _huber(x - y, 1), "rr"),
    "smooth_l1_loss": Case(
        _each(F.smooth_l1_loss, beta=0.5), lambda x, y: 2 * _huber(x - y, 0.5), "rr"
    ),
    "gaussian_nll_loss": Case(_each(F.gaussian_nll_loss), _gaussian, "rrp"),
    "poisson_nll_loss": Case(_each(F.poisson_nll_loss), lambda x, y: exp(x) - y * x, "rp"),
    "poisson_nll_loss, rates": Case(
        _each(F.poisson_nll_loss, log_input=False), lambda x, y: x - y * log(x + 1e-8), "pp"
    ),
    "margin_ranking_loss": Case(_for(1, F.margin_ranking_loss), lambda x, y: relu(y - x), "rr"),
    "hinge_embedding_loss": Case(_for(-1, F.hinge_embedding_loss), lambda x: relu(1 - x)),
    "cosine_embedding_loss": Case(_cosine, _exact_cosine, "rr", may_vanish=1),
    "triplet_margin_loss": _triplet(F.triplet_margin_loss),
    "triplet_margin_with_distance_loss": _triplet(F.triplet_margin_with_distance_loss),
}
