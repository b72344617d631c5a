"""Declaring an operation that treats each element by itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np

from tinygrad_lite.core.builtin_ops import unchanged as unchanged
from tinygrad_lite.core.dtypes import promote
from tinygrad_lite.core.op import Function, Op, Promotion, apply
from tinygrad_lite.kernels.elementwise.formula import Formula
from tinygrad_lite.ops.out import stored
from tinygrad_lite.ops.signatures import wrapping

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Call = tuple[Any, ...]  # an op, and then its operands
Arguments = ParamSpec("Arguments")
Public = TypeVar("Public", bound=Callable[..., Any])

# For each public function, how it turns its arguments into a call. In-place forms share this.
CALLS: dict[Callable[..., Any], Callable[..., Call]] = {}


def pointwise(
    name: str,
    formula: Function,
    rules: Sequence[Function | None] = (),
    promotion: Promotion | None = promote,
) -> Op:
    """Make an op whose formula and rules are NumPy expressions, each compiled to one loop."""
    fused = [rule if rule in (None, unchanged, flat) else Formula(rule) for rule in rules]
    return Op(name, Formula(formula), fused, promotion)


def flat(grad: Any) -> Any:
    """Return zeros: the rule of a function that moves only in steps."""
    return _ZEROS(grad)


_ZEROS = pointwise("zeros_like", lambda x: np.where(False, x, 0), [flat])


def operation(call: Callable[Arguments, Call]) -> Callable[Arguments, Tensor]:
    """Make a public function of one that checks its arguments and chooses an op."""

    def function(*args: Any, **kwargs: Any) -> Tensor:
        if not kwargs:
            return apply(*call(*args))  # type: ignore[call-arg]
        out = kwargs.pop("out", None)
        result = apply(*call(*args, **kwargs))
        return result if out is None else stored(result, out)

    CALLS[function] = call
    return wrapping(function, call, **{"out": "Tensor | None", "return": "Tensor"})


def leading_factor(factor: Any, named: float) -> Any:
    """Check a factor that comes before the tensors it scales, as older programs write it."""
    if getattr(factor, "ndim", 0) or named != 1:
        raise TypeError(
            f"expected one number as the factor, before the tensors or by name, got {factor!r} "
            f"and {named!r}"
        )
    return factor


def published(function: Public, name: str, doc: str) -> Public:
    """Name and document one of several public functions that share their code."""
    function.__name__ = function.__qualname__ = name
    function.__doc__, function.__module__ = doc, "tinygrad_lite"
    return function


def unary(op: Op, doc: str) -> Callable[[Tensor], Tensor]:
    """Make the public function for an op of one tensor."""

    def function(input: Tensor, *, out: Tensor | None = None) -> Tensor:
        return apply(op, input) if out is None else stored(apply(op, input), out)

    CALLS[function] = lambda input: (op, input)
    return published(function, op.name, doc)


def binary(op: Op, doc: str) -> Callable[[Tensor, Tensor | float], Tensor]:
    """Make the public function for an op of two operands that broadcast."""

    def function(input: Tensor, other: Tensor | float, *, out: Tensor | None = None) -> Tensor:
        return apply(op, input, other) if out is None else stored(apply(op, input, other), out)

    CALLS[function] = lambda input, other: (op, input, other)
    return published(function, op.name, doc)
