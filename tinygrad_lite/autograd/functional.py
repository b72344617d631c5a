"""Jacobians, Hessians and their products with vectors, of a function at a point.

`inputs` is a tensor or a tuple of them, and `func` returns one or the other. A result is nested
as they are. It has no history unless `create_graph`. Where an output does not depend on an input
the result is zero, or with `strict` an error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.autograd.gradients import grad
from tinygrad_lite.core.modes import enable_grad
from tinygrad_lite.core.observers import constant
from tinygrad_lite.core.state import wrap
from tinygrad_lite.ops.creation import ones_like, zeros_like
from tinygrad_lite.ops.joining import stack

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Tensors = tuple[Tensor, ...]
Func = Callable[..., Any]


def _as_tuple(value: Any, name: str) -> Tensors:
    values = value if isinstance(value, tuple) else (value,)
    for item in values:
        if not isinstance(item, Tensor):
            raise TypeError(
                f"{name} must be a Tensor or a tuple of Tensors, got {type(item).__name__}"
            )
    return values


class _Evaluation:
    """A function evaluated at a point, with a graph from its outputs back to that point."""

    def __init__(self, func: Func, inputs: Any, create_graph: bool, strict: bool) -> None:
        self.create_graph, self.strict = create_graph, strict
        # A tensor of its own for each input, or one given twice would count twice.
        self.inputs = tuple(
            x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
            for x in _as_tuple(inputs, "inputs")
        )
        self.given, self.result = inputs, func(*self.inputs)
        self.outputs = _as_tuple(self.result, "the function's result")

    def pull(
        self, outputs: Tensors, inputs: Tensors, vectors: Sequence[Any], create_graph: bool
    ) -> Tensors:
        """Return the product of `vectors` with the Jacobian of `outputs` for `inputs`."""
        live = [place for place, output in enumerate(outputs) if output.requires_grad]
        starts, weights = [outputs[at] for at in live], [vectors[at] for at in live]
        grads = grad(starts, inputs, weights, True, create_graph, allow_unused=True)
        if self.strict and (len(live) < len(outputs) or any(part is None for part in grads)):
            raise RuntimeError(
                "an output of the function, or of its derivative, is independent of an input; "
                "this is not allowed in strict mode"
            )
        pairs = zip(grads, inputs, strict=True)
        return tuple(zeros_like(x) if part is None else part for part, x in pairs)

    def push(self, outputs: Tensors, vectors: Tensors) -> Tensors:
        """Return the product of the Jacobian of `outputs` with `vectors`."""
        # `pull` is linear in its vectors, and the transpose of its derivative is the Jacobian.
        probes = tuple(zeros_like(output, requires_grad=True) for output in outputs)
        pulled = self.pull(outputs, self.inputs, probes, True)
        return self.pull(pulled, probes, vectors, self.create_graph)

    def gradient(self) -> Tensors:
        """Return the gradient of a scalar function, with its graph."""
        if not isinstance(self.result, Tensor) or self.result.numel() != 1:
            shapes = [list(output.shape) for output in self.outputs]
            raise RuntimeError(
                f"the function must return a single Tensor with a single element, got {shapes}"
            )
        return self.pull(self.outputs, self.inputs, [None], True)

    def blocks(self, output: Tensor) -> Any:
        """Return the Jacobian of one output for each input, a row at a time."""
        rows = []
        for place in range(output.numel()):
            unit = np.zeros(output._array.shape, output._array.dtype)
            unit.flat[place] = 1
            rows.append(
                self.pull((output,), self.inputs, [wrap(constant(unit))], self.create_graph)
            )
        blocks = []
        for place, x in enumerate(self.inputs):
            block = stack([row[place] for row in rows]) if rows else zeros_like(x).flatten()[:0]
            blocks.append(block.reshape((*output.shape, *x.shape)))
        return self.nested(blocks, self.given)

    def nested(self, tensors: Sequence[Tensor], like: Any) -> Any:
        """Return finished results, as a tuple only if `like` is one."""
        return _nest([x if self.create_graph else x.detach() for x in tensors], like)

    def with_value(self, product: Tensors, like: Any) -> tuple[Any, Any]:
        """Return the function's value and a finished product."""
        return self.nested(self.outputs, self.result), self.nested(product, like)


def _nest(values: Sequence[Any], like: Any) -> Any:
    return tuple(values) if isinstance(like, tuple) else values[0]


def _vectors(v: Any, like: Tensors) -> Tensors:
    if v is None:
        if len(like) != 1 or like[0].numel() != 1:
            raise RuntimeError("v can be left out only where it would have a single element")
        return (ones_like(like[0]),)
    vectors = _as_tuple(v, "v")
    given, wanted = ([list(x.shape) for x in tensors] for tensors in (vectors, like))
    if given != wanted:
        raise RuntimeError(f"v has invalid size: should be {wanted} but got {given}")
    return vectors


def _require_strategy(strategy: str) -> None:
    if strategy not in ("reverse-mode", "forward-mode"):
        raise ValueError(f'strategy must be "reverse-mode" or "forward-mode", got {strategy!r}')


@enable_grad()
def vjp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return `func(*inputs)` and vᵀJ, where J is its Jacobian and `v` is like its outputs."""
    at = _Evaluation(func, inputs, create_graph, strict)
    product = at.pull(at.outputs, at.inputs, _vectors(v, at.outputs), create_graph)
    return at.with_value(product, inputs)


@enable_grad()
def jvp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return `func(*inputs)` and Jv, where J is its Jacobian and `v` is like its inputs."""
    at = _Evaluation(func, inputs, create_graph, strict)
    return at.with_value(at.push(at.outputs, _vectors(v, at.inputs)), at.result)


@enable_grad()
def vhp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return the scalar `func(*inputs)` and vᵀH, where H is its Hessian."""
    at = _Evaluation(func, inputs, create_graph, strict)
    product = at.pull(at.gradient(), at.inputs, _vectors(v, at.inputs), create_graph)
    return at.with_value(product, inputs)


@enable_grad()
def hvp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return the scalar `func(*inputs)` and Hv. For a smooth function `vhp` is equal and faster."""
    at = _Evaluation(func, inputs, create_graph, strict)
    return at.with_value(at.push(at.gradient(), _vectors(v, at.inputs)), inputs)


@enable_grad()
def jacobian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """Return the Jacobian: block [i][j] has the shape of output i followed by that of input j.

    It takes a backward pass for each element of the outputs. `vectorize` and `strategy` are
    hints about speed, and change nothing.
    """
    _require_strategy(strategy)
    at = _Evaluation(func, inputs, create_graph, strict)
    return _nest([at.blocks(output) for output in at.outputs], at.result)


@enable_grad()
def hessian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """Return the Hessian of a scalar function: the `jacobian` of its gradient."""
    _require_strategy(outer_jacobian_strategy)
    at = _Evaluation(func, inputs, create_graph, strict)
    return _nest([at.blocks(slope) for slope in at.gradient()], inputs)
