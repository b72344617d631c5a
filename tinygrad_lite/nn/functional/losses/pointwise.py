"""Losses that are one formula per element.

The formula is written once, on tensors. Run on real tensors, it is the loss's definition. Run
on symbols and differentiated by the ordinary engine, it yields the expressions for the value and
the gradients, which the shared loop then computes in a single pass.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import backward as engine, dtypes
from tinygrad_lite.core.definitions import Fused, KernelResult, scaled
from tinygrad_lite.core.modes import enable_grad, listening
from tinygrad_lite.core.shapes import broadcasts
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.kernels.elementwise.symbols import BOOL, Symbol
from tinygrad_lite.kernels.tape import as_scalar
from tinygrad_lite.nn.functional.losses.reduction import Reduction, reduced, widened
from tinygrad_lite.ops.pointwise import pointwise, unchanged

_SHRINK = 2.0**-32
_SPOILED = pointwise("spoil", lambda x, where: np.where(where, math.nan, x), [unchanged], None)


class Forbidden(NamedTuple):
    """Values that an operand must not take: those for which `test` holds."""

    place: int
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
    overflow if it is given a `scaling`, or the place of a `weight` that multiplies each term.
    """

    def __init__(
        self,
        name: str,
        formula: Callable[..., Tensor],
        forbidden: Sequence[Forbidden] = (),
        scaling: Scaling | None = None,
        wide: bool = False,
        weight: int | None = None,
    ) -> None:
        self.name = name
        self._formula = formula
        self._forbidden = forbidden
        self._scaling = scaling
        self._wide = wide
        self._weight = weight
        self._fused = Fused(name, self._definition, self._kernel, taped=True)
        self._loop = functools.cache(self._make_loop)

    def __call__(
        self,
        reduction: Reduction,
        input: Tensor,
        target: Tensor,
        *options: Any,
        count: float | None = None,
    ) -> Tensor:
        """Compute the loss. A mean divides by `count`, or else by the number of elements."""
        x, y = array_of(input), array_of(target, "target")
        size, dtype = x.size, x.dtype
        if x.shape != y.shape or dtype is not y.dtype or dtype.kind != "f":
            input, target = common_float(self.name, input=input, target=target)
            size = max(size, y.size) if size and y.size else 0
        for option in options:
            if option is not None and type(option) is not float:
                options = self._fitted(options, input, target)
                break
        return self.apply(
            _fused, input, target, *options, reduction, size if count is None else count
        )

    def _fitted(self, options: Any, input: Tensor, target: Tensor) -> tuple[Any, ...]:
        shape, fitted = input._array.shape, []
        if shape != target._array.shape:
            shape = np.broadcast_shapes(shape, target._array.shape)
        for option in options:
            if isinstance(option, Tensor):
                given = option._array.shape
                if not broadcasts(given, shape):
                    raise RuntimeError(
                        f"{self.name}: a weight or option of shape {given} does not broadcast to "
                        f"the shape of the losses, {shape}"
                    )
                if option._array.dtype not in (input._array.dtype, BOOL):
                    option = option.to(input.dtype)
            elif option is not None:
                option = float(option)
            fitted.append(option)
        return tuple(fitted)

    def _guarded_formula(self, *operands: Any) -> Tensor:
        """Run the formula on symbols, which cannot raise: a forbidden value gives NaN."""
        loss = self._formula(*operands)
        for place, test, _, _ in self._forbidden:
            loss = _SPOILED(loss, test(operands[place]))
        return loss

    def _definition(self, *arguments: Any) -> Tensor:
        *operands, reduction, count = arguments
        if _has_symbols(operands):  # this is part of a user's own formula
            return reduced(self._guarded_formula(*operands), reduction)
        for forbidden in self._forbidden:
            forbidden.check(self.name, operands[forbidden.place])
        wide = [x if _is_mask(x) else widened(x) for x in operands]
        loss = reduced(self._formula(*wide), reduction, count)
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

    def _kernel(self, edges: Any, *arguments: Any) -> KernelResult:
        *operands, reduction, count = arguments
        if not count or type(operands[0]) is not np.ndarray or type(operands[1]) is not np.ndarray:
            return None
        places: tuple[int, ...] = ()
        if edges is not None:
            for place, edge in enumerate(edges):
                if edge is not None:
                    places += (place,)
        if reduction == "none":
            # The gradients wait for the upstream gradient, and so need no pass to scale them.
            total, (value,) = self._loop((), "values")((None, *operands))

            def pullback(grad: Any) -> list[Any]:
                return _at(places, self._loop(places, "slopes")((grad, *operands))[1])

        else:
            scale = 1 / count if reduction == "mean" else 1.0
            total, slopes = self._loop(places, "total")((scale, *operands))
            value = as_scalar(total, scale, operands[0].dtype)

            def pullback(grad: Any) -> list[Any]:
                return _at(places, slopes if grad.item() == 1 else scaled(slopes, grad))

        # Overflow, infinities and forbidden values are all left to the definition.
        return (value, pullback) if math.isfinite(total) else None

    def _make_loop(self, places: tuple[int, ...], result: str) -> Loop:
        """Build a loop for the slopes at `places`, and the losses' "total" or "values" too."""

        def expressions(seed: Any, *symbols: Any) -> list[Any]:
            operands: Any = [symbol if symbol is None else wrap(symbol) for symbol in symbols]
            leaves = [operands[place].requires_grad_() for place in places]
            with enable_grad(), listening(None):
                loss = self._guarded_formula(*operands)
            seeds = [(engine.edge_of(loss), seed)] if loss.requires_grad else []
            sums = engine.propagate(seeds, False, False)
            slopes = [sums.get(leaf, (0.0,))[0] for leaf in leaves]
            # A loop sums its first result, and stores the rest.
            return [loss._array] * {"slopes": 0, "total": 1, "values": 2}[result] + slopes

        return Loop(expressions, summed=result != "slopes", wide=self._wide)


def _is_mask(operand: Any) -> bool:
    return isinstance(operand, Tensor) and operand._array.dtype == BOOL


def _has_symbols(operands: Sequence[Any]) -> bool:
    return any(isinstance(getattr(operand, "_array", None), Symbol) for operand in operands)


def _at(places: tuple[int, ...], slopes: Sequence[Any]) -> list[Any]:
    if places[-1] == len(slopes) - 1:
        return slopes  # type: ignore[return-value]
    by_place = dict(zip(places, slopes, strict=True))
    return [by_place.get(place) for place in range(places[-1] + 1)]


def common_float(name: str, **tensors: Tensor) -> list[Tensor]:
    """Return the tensors in one floating dtype, after `check_broadcast`."""
    arrays = {argument: array_of(tensor, argument) for argument, tensor in tensors.items()}
    first, *others = arrays.values()
    if any(array.shape != first.shape for array in others):
        check_broadcast(name, **{argument: array.shape for argument, array in arrays.items()})
    if first.dtype.kind == "f" and all(array.dtype is first.dtype for array in others):
        return list(tensors.values())
    dtype = dtypes.result_type([np.empty(0, array.dtype) for array in arrays.values()])
    if dtype.kind != "f":
        raise RuntimeError(f"{name} needs floating point input, got {first.dtype}; use .float()")
    return [tensor.to(dtypes.BY_NUMPY[dtype]) for tensor in tensors.values()]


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
