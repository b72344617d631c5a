"""Losses from a user's own formula, for one element or for one example."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.elementwise.symbols import NotPointwiseError
from tinygrad_lite.nn.functional.losses.class_targets import class_axis
from tinygrad_lite.nn.functional.losses.pointwise import PointwiseLoss, common_float
from tinygrad_lite.nn.functional.losses.reading import (
    Branch,
    Operand,
    Reader,
    Step,
    replay,
    stand_in,
)
from tinygrad_lite.nn.functional.losses.reduction import read_reduction
from tinygrad_lite.nn.functional.losses.rereading import LastReading
from tinygrad_lite.nn.functional.losses.rowwise import RowReader, RowwiseLoss

__all__ = ["pointwise_loss", "rowwise_loss"]

_LABEL = np.dtype(np.int64)
_MOST_SIGNATURES = 64  # for which one formula's steps are remembered


@functools.lru_cache(maxsize=256)
def _pointwise(name: str, steps: tuple[Step, ...], result: Operand) -> PointwiseLoss:
    return PointwiseLoss(name, lambda *operands: replay(steps, result, operands))


_rowwise = functools.lru_cache(maxsize=256)(RowwiseLoss)


def _root(roots: dict[Any, Branch], key: Any, *signatures: Any) -> Branch:
    """Start the tree of a formula's steps, given the dtype and shape of its input and target."""
    if len(roots) >= _MOST_SIGNATURES:
        roots.clear()
    root = roots[key] = Branch((), [stand_in(*each) for each in signatures])
    return root


def pointwise_loss(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Turn `formula(input, target, ...)` into a loss that runs as one compiled loop.

    The formula computes each element's loss with elementwise tensor operations. The result takes
    the same arguments, and `reduction` as a keyword. Gradients of every order reach the input,
    the target and any other tensor that the formula uses. The formula is read afresh on every
    call, so a variable that it uses may change, and new numbers cause no new compilation.

    Raises TypeError if the formula is not elementwise, or branches on the tensors' values.

    Shapes: input and target (*). The result is a scalar, or with `reduction="none"` (*).

    >>> @F.pointwise_loss
    ... def pinball(input, target, quantile=0.9):
    ...     miss = target - input
    ...     return torch.maximum(quantile * miss, (quantile - 1) * miss)
    >>> pinball(torch.tensor([1.0, 3.0]), torch.tensor([2.0, 2.0]), reduction="none")
    tensor([0.9000, 0.1000])
    """
    name = getattr(formula, "__name__", "pointwise_loss")
    roots: dict[Any, Branch] = {}

    @functools.wraps(formula)
    def loss(
        input: Tensor, target: Tensor, *args: Any, reduction: str = "mean", **kwargs: Any
    ) -> Tensor:
        how = read_reduction(reduction)
        x, y = array_of(input), array_of(target, "target")
        if (root := roots.get(key := (x.dtype, x.shape, y.dtype, y.shape))) is None:
            dtype = common_float(name, input=input, target=target)[0]._array.dtype
            root = _root(roots, key, (dtype, x.shape), (dtype, y.shape))
        reader = Reader(root)
        try:
            result = reader.read(formula, args, kwargs)
        except (AttributeError, IndexError, RuntimeError) as error:
            # An ordinary mistake fails on real tensors too, and is reported as itself.
            real = common_float(name, input=input, target=target)
            formula(*(each.detach().clone() for each in real), *args, **kwargs)
            raise NotPointwiseError(
                f"a pointwise formula works on one element at a time, and {name} does not"
            ) from error
        read: PointwiseLoss = reader.loss_for(name, result, _pointwise)
        return read(how, input, target, *reader.given)

    return loss


def rowwise_loss(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Turn `formula(input, target, ...)` for one example into a loss that runs as one kernel.

    In the formula, `input` has shape (C,), and `target` is a class index or another row. It may
    use elementwise operations, `sum`, `mean`, `amax`, `amin`, `logsumexp`, `softmax`,
    `log_softmax` and `row[target]`, and returns one number. As with `pointwise_loss`, the variables
    that it uses may change, and gradients of every order reach each tensor that it uses.

    The loss takes `reduction` and `ignore_index` as keywords.

    Raises TypeError if the formula does anything else, and IndexError for a label out of range.

    Shapes: input (N, C, *) or (C,). The target holds rows of that shape, or int64 indices without
    C. The result is a scalar, or with `reduction="none"` (N, *).

    >>> @F.rowwise_loss
    ... def miss(input, target):
    ...     return 1 - input.softmax(0)[target]
    >>> miss(torch.zeros(1, 4), torch.tensor([3]))
    tensor(0.7500)
    """
    name = getattr(formula, "__name__", "rowwise_loss")
    roots: dict[Any, Branch] = {}

    def read(root: Branch, args: Any, kwargs: Any) -> tuple[Op, list[Any]]:
        reader = RowReader(root)
        try:
            result = reader.read(formula, args, kwargs)
        except IndexError as error:
            error.add_note("In a row-wise formula, the only index into a row is the target.")
            raise
        op = reader.loss_for(name, result, _rowwise).op
        if result._array.size != 1:
            raise NotPointwiseError(
                f"{name} must return one number for an example, got shape {result._array.shape}"
            )
        return op, reader.given

    reading = LastReading(formula, read)

    @functools.wraps(formula)
    def loss(
        input: Tensor,
        target: Tensor,
        *args: Any,
        reduction: str = "mean",
        ignore_index: int = -100,
        **kwargs: Any,
    ) -> Tensor:
        how, axis = read_reduction(reduction), class_axis(input)
        x, y = input._array, array_of(target, "target")
        if (root := roots.get(key := (x.dtype, x.shape[axis], y.dtype))) is None:
            row = x.dtype, (x.shape[axis],)
            root = _root(roots, key, row, row if y.dtype.kind in FLOATING else (_LABEL, ()))
        op, given = reading(root, args, kwargs)
        return apply(op, input, target, *given, (ignore_index, how))

    return loss
