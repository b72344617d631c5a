"""Finishing a loss's backward pass, when its kernel has found the gradients already."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite.kernels.elementwise.formula import Formula

_scale = Formula(np.multiply).overwriting(0)
# An ignored row keeps its zero gradient, whatever arrives for it.
_scale_rows = Formula(lambda own, grad: np.where(own == 0, 0, own * grad)).overwriting(0)


def scaled(gradients: Sequence[Any], grad: Any, wanted: Sequence[bool] = ()) -> Sequence[Any]:
    """Multiply a kernel's own arrays by the loss's gradient. Usually that is 1, and free.

    With `wanted`, each is returned at the position of the argument that it belongs to.
    """
    if grad.ndim and any(grad.strides):
        for gradient in gradients:
            _scale_rows(gradient, grad)
    elif not (type(grad) is np.ndarray or grad.constant) or grad.item(0) != 1:
        for gradient in gradients:
            _scale(gradient, grad[(*(0,) * grad.ndim, ...)])
    if False not in wanted[: len(gradients)]:
        return gradients
    remaining = iter(gradients)
    return [next(remaining) if each else None for each in wanted]


def scaled_by_row(wanted: Sequence[bool], inputs: Any, gradients: Sequence[Any], grad: Any) -> Any:
    """Serve as the pullback of a loss that, unless it is reduced, lacks its input's class axis."""
    return scaled(gradients, grad[:, None] if grad.ndim else grad, wanted)
