"""Methods that work along dimensions, and matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tinygrad_lite._methods.operators import operator
from tinygrad_lite.ops import (
    products,
    reductions,
    softmax as normalising,
)

if TYPE_CHECKING:
    pass


class ReductionMethods:
    """Part of `Tensor`."""

    __slots__ = ()

    # Reductions
    sum = reductions.sum
    mean = reductions.mean
    max = reductions.max
    min = reductions.min
    amax = reductions.amax
    amin = reductions.amin
    argmax = reductions.argmax
    argmin = reductions.argmin
    all = reductions.all
    any = reductions.any
    softmax = normalising.softmax
    log_softmax = normalising.log_softmax
    logsumexp = normalising.logsumexp

    # Matrix products
    __matmul__, __rmatmul__ = operator(products.matmul), operator(products.matmul, True)
    matmul = products.matmul
    mm = products.mm
    bmm = products.bmm
    mv = products.mv
    dot = products.dot
