"""Losses that are one formula per element.

The formula is written once, on tensors. Run on real tensors, it is the loss's definition. Run
on symbols and differentiated by the ordinary engine, it yields the expressions for the value and
the gradients, which the shared loop then computes in a single pass.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.definitions import vjp
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.observers import observed_by
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.plan import Wanted
from tinygrad_lite.core.shapes import broadcasts
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.kernels.elementwise.scaling import scaled
from tinygrad_lite.kernels.elementwise.symbols import BOOL, Symbol
from tinygrad_lite.kernels.runtime.buffers import Number
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.losses.reduction import Reduction, is_mask, reduced, widened
from tinygrad_lite.ops.pointwise import pointwise, unchanged

_SHRINK = 2.0**-32
_INVALIDATED = pointwise("nan", lambda x, where: np.where(where, math.nan, x), [unchanged], None)
_STORE_NUMBER = Loop(lambda like, number: [number])


class Forbidden(NamedTuple):
    """Values that an operand must not take: those for which `test` holds."""

    position: int
    test: Callable[[Any], Any]
    message: str
    error: type[Exception] = RuntimeError

    def check(self, name: str, operand: Tensor) -> None:
        """Raise on behalf of the loss `name` if the operand holds such a value."""
        values = operand._array
        if self.test(values).any():
            raise self.error(f"{name}: {self.message.format(values[self.test(values)][0])}")


NEGATIVE_TARGET = Forbidden(1, lambda p: p < 0, "target probabilities must not be negative, got {}")


class Scaling(NamedTuple):
    """Multiplying the first so many `operands` by s multiplies the loss by `s**degree`."""

    operands: int
    degree: int


class PointwiseLoss:
    """A loss with a formula `(input, target, *options)`. Options are tensors, numbers or None.

    With `wide`, the loop works in float64 for float32 operands too. A mean survives terms that
    overflow if it is given a `scaling`, or the position of a `weight` that multiplies each term.
    `check(*operands)` reads only shapes and dtypes, and runs once for each signature.
    """

    def __init__(
        self,
        name: str,
        formula: Callable[..., Tensor],
        forbidden: Sequence[Forbidden] = (),
        scaling: Scaling | None = None,
        wide: bool = False,
        weight: int | None = None,
        check: Callable[..., None] | None = None,
    ) -> None:
        self.name, self._formula, self._forbidden = name, formula, forbidden
        self._scaling, self._wide, self._weight, self._own_check = scaling, wide, weight, check
        self._loop = functools.cache(self._make_loop)
        self._gradients: Routine[Any] = Routine(plan=self._plan_gradients, numbers=True)
        self._op = Op(
            name,
            Routine(plan=self._plan, numbers=True),
            promotion=_promote,
            definition=self._definition,
            pullback=self._pull_back,
            check=self._check,
        )

    def __call__(self, reduction: Reduction, *operands: Any, count: float | None = None) -> Tensor:
        """Compute the loss. A mean divides by `count`, or else by the number of elements."""
        return apply(self._op, *operands, reduction, count)

    def _check(self, input: Tensor, target: Tensor, *options: Any) -> None:
        if self._own_check is not None:
            self._own_check(input, target, *options[:-2])  # all but the reduction and the count
        _common_float_type(self.name, input=input, target=target)
        shape = np.broadcast_shapes(input._array.shape, target._array.shape)
        for option in options:
            if isinstance(option, Tensor) and not broadcasts(option._array.shape, shape):
                raise RuntimeError(
                    f"{self.name}: a weight or option of shape {option._array.shape} does not "
                    f"broadcast to the shape of the losses, {shape}"
                )

    def _guarded_formula(self, *operands: Any) -> Tensor:
        """Run the formula on symbols, which cannot raise: a forbidden value gives NaN."""
        loss = self._formula(*operands)
        for forbidden in self._forbidden:
            loss = _INVALIDATED(loss, forbidden.test(operands[forbidden.position]))
        return loss

    def _definition(self, *arguments: Any) -> Tensor:
        *operands, reduction, count = arguments
        if any(isinstance(getattr(x, "_array", None), Symbol) for x in operands):
            return reduced(self._guarded_formula(*operands), reduction)  # within a user's formula
        for forbidden in self._forbidden:
            forbidden.check(self.name, operands[forbidden.position])
        wide = [x if is_mask(x) else widened(x) for x in operands]
        losses = self._formula(*wide)
        count = losses.numel() if count is None else count
        loss = reduced(losses, reduction, count)
        if reduction == "mean" and count and not loss.isfinite():
            # One term may overflow even float64 where the mean does not.
            rescued = self._mean_of_smaller_terms(wide, count)
            loss = rescued if rescued is not None and rescued.isfinite() else loss
        return loss.to(operands[0].dtype)

    def _mean_of_smaller_terms(self, operands: list[Any], count: float) -> Tensor | None:
        if self._weight is not None:
            weight = operands[self._weight]
            operands[self._weight] = (1 if weight is None else weight) / count
            return self._formula(*operands).sum()
        if self._scaling is not None:
            leading, degree = self._scaling
            operands[:leading] = [x * _SHRINK for x in operands[:leading]]
            return reduced(self._formula(*operands), "mean", count) * _SHRINK**-degree
        return None

    def _plan(self, planner: Planner, wanted: Wanted, *arguments: Any) -> Any:
        """Plan the loop. Overflow, infinities and forbidden values make it decline."""
        *operands, reduction, count = arguments
        x, y = operands[:2]
        if not x.size or not y.size:
            return None
        if reduction == "none":
            # The gradients wait for the upstream gradient, and so need no pass to scale them.
            return (*self._loop((), "values").plan(planner, (None, *operands)),)
        count = 1 if reduction == "sum" else max(x.size, y.size) if count is None else count
        divisor = planner.constant(0 if type(count) is Number else count)
        if type(count) is Number:
            (divisor,) = _STORE_NUMBER.plan(planner, (divisor, count))
        total, loop = planner.empty((), x.dtype), self._loop(wanted, "total")
        return total, *loop.plan(planner, (count, *operands), total=total, divisor=divisor)

    def _plan_gradients(self, planner: Planner, wanted: Wanted, *operands: Any) -> Any:
        return (*self._loop(wanted, "gradients").plan(planner, operands),)

    def _pull_back(self, wanted: Wanted, inputs: Any, gradients: Any, grad: Any) -> Any:
        if gradients:
            return scaled(gradients, grad, wanted)
        gradients = iter(self._gradients(wanted, grad, *inputs[:-2]))
        return [next(gradients) if each else None for each in wanted]

    def _make_loop(self, wanted: Wanted, result: str) -> Loop:
        """Build a loop for the wanted gradients, and the losses' "total" or "values" too.

        Its first operand is the losses' gradient, or for a total what that is divided by.
        """

        def expressions(first: Any, *symbols: Any) -> list[Any]:
            operands = [symbol if symbol is None else wrap(symbol) for symbol in symbols]
            with observed_by():
                loss, pullback = vjp(self._guarded_formula, operands, wanted)
                found = pullback(1 / first if result == "total" else first)
            gradients = [0.0 if x is None else x for x in itertools.compress(found, wanted)]
            # A loop sums its first result, and stores the rest.
            return [loss._array] * {"gradients": 0, "total": 1, "values": 2}[result] + gradients

        return Loop(expressions, summed=result != "gradients", wide=self._wide)


def _promote(values: list[Any]) -> bool:
    """Give input and target their common dtype, and the options that too unless they are masks."""
    dtype = dtypes.result_type([np.empty(0, x.dtype) for x in values[:2]])
    for position, value in enumerate(values):
        if isinstance(value, np.ndarray | Symbol):
            if position < 2 or value.dtype != BOOL:
                values[position] = value.astype(dtype, copy=False)
        elif value is not None and type(value) is not str:
            values[position] = float(value)
    return True


def _common_float_type(name: str, **tensors: Tensor) -> dtypes.dtype:
    arrays = {argument: array_of(tensor, argument) for argument, tensor in tensors.items()}
    if len({array.shape for array in arrays.values()}) > 1:
        check_broadcast(name, **{argument: array.shape for argument, array in arrays.items()})
    dtype, *others = given = [array.dtype for array in arrays.values()]
    if any(other is not dtype for other in others):
        dtype = dtypes.result_type([np.empty(0, each) for each in given])
    if dtype.kind not in FLOATING:
        raise RuntimeError(f"{name} needs floating point input, got {given[0]}; use .float()")
    return dtypes.BY_NUMPY[dtype]


def common_float(name: str, **tensors: Tensor) -> list[Tensor]:
    """Return the tensors in one floating dtype, after `check_broadcast`."""
    dtype = _common_float_type(name, **tensors)
    return [tensor if tensor.dtype is dtype else tensor.to(dtype) for tensor in tensors.values()]


def check_broadcast(name: str, **shapes: tuple[int, ...]) -> None:
    """Broadcast shapes, but refuse to pair every element of one with every element of another."""
    listed = " and ".join(f"{argument} of shape {shape}" for argument, shape in shapes.items())
    try:
        together = np.broadcast(*(np.empty(shape, []) for shape in shapes.values()))
    except ValueError:
        raise RuntimeError(f"{name}: {listed} do not match; give them one shape") from None
    if together.size > max(map(math.prod, shapes.values())):
        raise RuntimeError(
            f"{name}: {listed} would broadcast to {together.shape}, comparing every prediction "
            "with every target; give them one shape, with squeeze(), unsqueeze() or view_as()"
        )
