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
from tinygrad_lite.core import dtypes, engine
from tinygrad_lite.core.fused import Fused, KernelResult, scaled
from tinygrad_lite.core.modes import enable_grad, listening
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.pointwise import Loop
from tinygrad_lite.nn.functional.losses.reduction import Reduction, reduced, widened

_SHRINK = 2.0**-32


class Forbidden(NamedTuple):
    """Values that an operand must not take: those for which `test` holds."""

    place: int
    test: Callable[[Any], Any]
    message: str
    error: type[Exception] = RuntimeError


class PointwiseLoss:
    """Calls as `loss(reduction, input, target, *options)`, with tensors, numbers or None.

    `degree` is d if the formula is homogeneous: scaling every operand by s scales it by s**d.
    """

    def __init__(
        self,
        name: str,
        formula: Callable[..., Tensor],
        forbidden: Sequence[Forbidden] = (),
        degree: int | None = None,
    ) -> None:
        self.name = name
        self._formula = formula
        self._forbidden = forbidden
        self._degree = degree
        self._fused = Fused(name, self._definition, self._kernel)
        self._loop = functools.cache(self._make_loop)

    def __call__(
        self, reduction: Reduction, input: Tensor, target: Tensor, *options: Any
    ) -> Tensor:
        """Check the operands, bring them to one dtype, and compute the loss."""
        x, y = array_of(input), array_of(target, "target")
        count, dtype = x.size, x.dtype
        if x.shape != y.shape:
            count = check_broadcast(self.name, input=x.shape, target=y.shape).size
        if dtype is not y.dtype or dtype.kind != "f":
            # PyTorch broadcasts first, so a 0-d operand has its full say in the dtype.
            dtype = dtypes.result_type(list(np.atleast_1d(x, y)))
            if dtype.kind != "f":
                raise RuntimeError(f"{self.name} needs floating point input, got {input.dtype}")
            input, target = input.to(dtypes.BY_NUMPY[dtype]), target.to(dtypes.BY_NUMPY[dtype])
        for option in options:
            if isinstance(option, Tensor):
                options = self._fitted(options, np.broadcast_shapes(x.shape, y.shape), input.dtype)
                break
        return self._fused.apply(reduction, count, input, target, *options)

    def _fitted(self, options: Any, shape: tuple[int, ...], dtype: dtypes.dtype) -> tuple[Any, ...]:
        for option in options:
            if isinstance(option, Tensor):
                given = option._array.shape
                pairs = zip(reversed(given), reversed(shape), strict=False)
                if len(given) > len(shape) or any(n not in (1, size) for n, size in pairs):
                    raise RuntimeError(
                        f"{self.name}: a weight or option of shape {given} does not broadcast to "
                        f"the shape of the losses, {shape}"
                    )
        return tuple(x.to(dtype) if isinstance(x, Tensor) else x for x in options)

    def _definition(self, reduction: Reduction, count: int, *operands: Any) -> Tensor:
        for place, test, message, error in self._forbidden:
            values = np.asarray(getattr(operands[place], "_array", operands[place]))
            if test(values).any():
                raise error(f"{self.name}: {message.format(values[test(values)][0])}")
        wide = [widened(operand) for operand in operands]
        loss = reduced(self._formula(*wide), reduction)
        if self._degree and reduction == "mean" and not loss.isfinite():
            # One term may overflow even float64 where the mean does not.
            shrunk = self._formula(*(x if x is None else x * _SHRINK for x in wide))
            rescued = reduced(shrunk, reduction) * _SHRINK**-self._degree
            loss = rescued if rescued.isfinite() else loss
        return loss.to(operands[0].dtype)

    def _kernel(self, edges: Any, reduction: Reduction, count: int, *operands: Any) -> KernelResult:
        if count == 0:
            return None
        wanted = () if edges is None else tuple([edge is not None for edge in edges])
        if reduction == "none":
            # The gradients wait for the upstream gradient, and so need no pass to scale them.
            total, (value,) = self._loop((), True)((None, *operands))

            def pullback(grad: Any) -> list[Any]:
                return _spread(wanted, self._loop(wanted, None)((grad, *operands))[1])

        else:
            scale = 1 / count if reduction == "mean" else 1.0
            total, slopes = self._loop(wanted, False)((scale, *operands))
            value = np.array(total * scale, operands[0].dtype)

            def pullback(grad: Any) -> list[Any]:
                return _spread(wanted, scaled(slopes, grad))

        # Overflow, infinities and forbidden values are all left to the definition.
        return (value, pullback) if math.isfinite(total) else None

    def _make_loop(self, wanted: tuple[bool, ...], keep_values: bool | None) -> Loop:
        """Build the loop for the wanted slopes, with the total unless `keep_values` is None."""

        def expressions(seed: Any, *symbols: Any) -> list[Any]:
            operands: Any = [symbol if symbol is None else wrap(symbol) for symbol in symbols]
            leaves = [x.requires_grad_() for x, on in zip(operands, wanted[2:], strict=False) if on]
            with enable_grad(), listening(None):
                loss = self._formula(*operands)
            seeds = [(engine.edge_of(loss), seed)] if loss.requires_grad else []
            sums = engine.propagate(seeds, False, False)
            slopes = [sums.get(leaf, (0.0,))[0] for leaf in leaves]
            value = loss._array
            for place, test, _, _ in self._forbidden:
                value = np.where(test(symbols[place]), math.nan, value)
            return slopes if keep_values is None else [value] * (1 + keep_values) + slopes

        return Loop(expressions, summed=keep_values is not None)


def _spread(wanted: tuple[bool, ...], slopes: Sequence[Any]) -> list[Any]:
    remaining = iter(slopes)
    return [next(remaining) if on else None for on in wanted]


def check_broadcast(name: str, **shapes: tuple[int, ...]) -> np.broadcast:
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
    return together
