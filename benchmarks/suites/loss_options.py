"""Every other loss and option, forward and backward, beside PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from benchmarks import loss_inputs as inputs
from benchmarks.loss_inputs import Shape
from tinygrad_lite.benchmark.case import (
    Case,
    Work,
    as_tensors,
    forward_and_backward,
    label,
    on_both,
)

SHAPES = [(32, 10), (300, 200), (2000, 2000)]


class Row(NamedTuple):
    """`call(F, *tensors)` on `make(shape)`, with gradients for the first `trained` tensors."""

    call: Callable[..., Any]
    make: Callable[[Shape], list[Any]]
    trained: int = 1
    shapes: list[Shape] = SHAPES


def _named(name: str, **options: Any) -> Callable[..., Any]:
    return lambda F, *tensors: getattr(F, name)(*tensors, **options)


def _in_float64(make: Callable[[Shape], list[Any]]) -> Callable[[Shape], list[Any]]:
    return lambda shape: [x.astype(float) if x.dtype.kind == "f" else x for x in make(shape)]


def _with_class_weights(make: Callable[[Shape], list[Any]]) -> Callable[[Shape], list[Any]]:
    return lambda shape: [*make(shape), inputs.fractions(shape[1:2]) + 0.5]


def _sigmoid_focal(F: Any, x: Any, y: Any, gamma: float = 2.0) -> Any:
    if hasattr(F, "sigmoid_focal_loss"):
        return F.sigmoid_focal_loss(x, y, gamma=gamma)
    miss = (x.sigmoid() - y).abs()
    loss = F.binary_cross_entropy_with_logits(x, y, reduction="none")
    return ((0.75 - 0.5 * y) * miss**gamma * loss).mean()


def _softmax_focal(F: Any, x: Any, y: Any) -> Any:
    if hasattr(F, "softmax_focal_loss"):
        return F.softmax_focal_loss(x, y)
    loss = F.cross_entropy(x, y, reduction="none")
    return ((1 - (-loss).exp()) ** 2 * loss).mean()


def _categorical(F: Any, p: Any, y: Any) -> Any:
    if hasattr(F, "categorical_cross_entropy"):
        return F.categorical_cross_entropy(p, y)
    return -(y * p.log()).sum() / len(p)


_CE, _LOGITS = _named("cross_entropy"), _named("binary_cross_entropy_with_logits")
_SMALLER = [(32, 10), (300, 200), (2000, 500)]

OPTIONS = {
    "label_smoothing": Row(_named("cross_entropy", label_smoothing=0.1), inputs.classification),
    "class weights": Row(_CE, _with_class_weights(inputs.classification)),
    "ignore_index": Row(_named("cross_entropy", ignore_index=1), inputs.classification),
    "soft targets": Row(_CE, inputs.soft_classification),
    "soft targets, with their gradient": Row(_CE, inputs.soft_classification, 2),
    "cross_entropy, none": Row(_named("cross_entropy", reduction="none"), inputs.classification),
    "cross_entropy, float64": Row(_CE, _in_float64(inputs.classification)),
    "cross_entropy, forward only": Row(_CE, inputs.classification, 0),
    "image-shaped logits": Row(_CE, inputs.classification, 1, [(2, 5, 8, 8), (8, 21, 128, 128)]),
    "transposed logits": Row(_CE, lambda s: [inputs.scores(s[::-1]).T, inputs.labels(s)]),
    "log_softmax, nll_loss": Row(
        lambda F, x, y: F.nll_loss(F.log_softmax(x, 1), y), inputs.classification
    ),
    "pos_weight": Row(
        lambda F, x, y, w: F.binary_cross_entropy_with_logits(x, y, pos_weight=w),
        _with_class_weights(inputs.binary),
    ),
    "with_logits, none": Row(
        _named("binary_cross_entropy_with_logits", reduction="none"), inputs.binary
    ),
    "with_logits, float64": Row(_LOGITS, _in_float64(inputs.binary)),
    "with_logits, forward only": Row(_LOGITS, inputs.binary, 0),
    "mse_loss, none": Row(_named("mse_loss", reduction="none"), inputs.regression),
    "mse_loss, float64": Row(_named("mse_loss"), _in_float64(inputs.regression)),
    "mse_loss, forward only": Row(_named("mse_loss"), inputs.regression, 0),
    "mse_loss, both gradients": Row(_named("mse_loss"), inputs.regression, 2),
}
LOSSES = {
    "nll_loss": Row(_named("nll_loss"), inputs.classification),
    "binary_cross_entropy": Row(
        _named("binary_cross_entropy"), lambda s: [inputs.fractions(s), inputs.binary(s)[1]]
    ),
    "kl_div": Row(_named("kl_div", reduction="batchmean"), inputs.soft_classification),
    "l1_loss": Row(_named("l1_loss"), inputs.regression),
    "smooth_l1_loss": Row(_named("smooth_l1_loss"), inputs.regression),
    "poisson_nll_loss": Row(_named("poisson_nll_loss"), inputs.binary),
    "gaussian_nll_loss": Row(
        lambda F, x, var, y: F.gaussian_nll_loss(x, y, var),
        lambda s: [inputs.scores(s), inputs.fractions(s), inputs.scores(s, 1)],
        2,
    ),
    "soft_margin_loss": Row(
        _named("soft_margin_loss"), lambda s: [inputs.scores(s), inputs.signs(s)]
    ),
    "multilabel_soft_margin_loss": Row(_named("multilabel_soft_margin_loss"), inputs.binary),
    "multi_margin_loss": Row(_named("multi_margin_loss"), inputs.classification),
    "multilabel_margin_loss": Row(_named("multilabel_margin_loss"), inputs.label_sets, 1, _SMALLER),
    "hinge_embedding_loss": Row(
        _named("hinge_embedding_loss"), lambda s: [inputs.scores(s), inputs.signs(s)]
    ),
    "margin_ranking_loss": Row(
        _named("margin_ranking_loss"), lambda s: [*inputs.regression(s), inputs.signs(s)], 2
    ),
    "cosine_embedding_loss": Row(
        _named("cosine_embedding_loss"), lambda s: [*inputs.regression(s), inputs.signs(s[:1])], 2
    ),
    "triplet_margin_loss": Row(
        _named("triplet_margin_loss"), lambda s: [inputs.scores(s, seed) for seed in range(3)], 3
    ),
    "ctc_loss": Row(
        lambda F, x, *rest: F.ctc_loss(x.log_softmax(2), *rest),
        inputs.transcriptions,
        1,
        [(20, 4, 10), (200, 32, 30), (500, 16, 500)],
    ),
    "categorical_cross_entropy": Row(
        _categorical, lambda s: [inputs.distributions(s, 2), inputs.distributions(s)]
    ),
    "sigmoid_focal_loss": Row(_sigmoid_focal, inputs.binary),
    "sigmoid_focal_loss, gamma 1.5": Row(lambda *given: _sigmoid_focal(*given, 1.5), inputs.binary),
    "softmax_focal_loss": Row(_softmax_focal, inputs.classification),
}
COMPANIONS = {
    "softmax": Row(lambda F, x, w: F.softmax(x, 1) * w, inputs.regression),
    "log_softmax": Row(_named("log_softmax", dim=1), lambda s: [inputs.scores(s)]),
    "logsumexp": Row(lambda F, x: x.logsumexp(1), lambda s: [inputs.scores(s)]),
    "softplus": Row(_named("softplus"), lambda s: [inputs.scores(s)]),
    "logsigmoid": Row(_named("logsigmoid"), lambda s: [inputs.scores(s)]),
    "cosine_similarity": Row(_named("cosine_similarity"), inputs.regression, 2),
    "pairwise_distance": Row(_named("pairwise_distance"), inputs.regression, 2),
}


def _prepare(row: Row, shape: Shape, library: ModuleType) -> Work:
    tensors = as_tensors(library, [np.asarray(x) for x in row.make(shape)], row.trained)
    functional = library.nn.functional
    return forward_and_backward(lambda *given: row.call(functional, *given), tensors)


def cases() -> Iterator[Case]:
    """Yield each row at each size. What PyTorch lacks is written there in its plainest form."""
    groups = {"Loss options": OPTIONS, "Other losses": LOSSES, "Companions": COMPANIONS}
    for group, rows in groups.items():
        for name, row in rows.items():
            for shape in row.shapes:
                yield Case(group, f"{name}, {label(shape)}", on_both(_prepare, row, shape))
