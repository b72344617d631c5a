"""Jacobians, Hessians and their products with vectors, of a function at a point.

`inputs` is a tensor or a tuple of them, and `func` returns one or the other. A result is nested
as they are. It has no history unless `create_graph`. Where an output does not depend on an input
the result is zero, or with `strict` an error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._batching.mapping import over_basis
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import definitions
from tinygrad_lite.core.accumulation import own_copy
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
    """A function evaluated at a point, with a way from its outputs back to that point."""

    def __init__(self, func: Func, inputs: Any, create_graph: bool, strict: bool) -> None:
        self.create_graph, self.strict = create_graph, strict
        self.inputs = tuple(x if create_graph else x.detach() for x in _as_tuple(inputs, "inputs"))

        def checked(*point: Tensor) -> Tensors:
            self.result = func(*point)
            return _as_tuple(self.result, "the function's result")

        self.outputs, self._pullback = definitions.vjp(
            checked, self.inputs, [True] * len(self.inputs)
        )

    def pull(self, vectors: Sequence[Tensor | None], create_graph: bool) -> Tensors:
        """Return the product of `vectors` with the Jacobian. None leaves an output out."""
        grads = self._pullback(vectors, create_graph)
        used = [y for y, v in zip(self.outputs, vectors, strict=True) if v is not None]
        independent = any(x is None for x in grads) or not all(y.requires_grad for y in used)
        if self.strict and independent:
            raise RuntimeError(
                "an output of the function, or of its derivative, is independent of an input; "
                "this is not allowed in strict mode"
            )
        return tuple(
            zeros_like(x) if grad is None else grad if create_graph else own_copy(grad)
            for grad, x in zip(grads, self.inputs, strict=True)
        )

    def blocks(self, index: int) -> list[Tensor]:
        """Return the Jacobian of one output for each input, a row at a time."""
        output, rows = self.outputs[index], []
        for row in range(output.numel()):
            unit = np.zeros(output._array.shape, output._array.dtype)
            unit.flat[row] = 1
            vectors: list[Tensor | None] = [None] * len(self.outputs)
            vectors[index] = wrap(constant(unit))
            rows.append(self.pull(vectors, self.create_graph))
        blocks = []
        for at, x in enumerate(self.inputs):
            block = stack([row[at] for row in rows]) if rows else zeros_like(x).flatten()[:0]
            blocks.append(block.reshape((*output.shape, *x.shape)))
        return blocks

    def value(self) -> Any:
        """Return what the function did, without its history unless that is wanted."""
        return _nest([y if self.create_graph else y.detach() for y in self.outputs], self.result)


class _Gradient:
    """The gradient of a scalar function, as a function that is nested like `inputs`."""

    def __init__(self, func: Func, inputs: Any, create_graph: bool, strict: bool) -> None:
        self._func, self._like = func, inputs
        self._create_graph, self._strict = create_graph, strict

    def __call__(self, *point: Tensor) -> Any:
        at = _Evaluation(self._func, point, True, self._strict)
        if not isinstance(at.result, Tensor) or at.result.numel() != 1:
            shapes = [list(output.shape) for output in at.outputs]
            raise RuntimeError(
                f"the function must return a single Tensor with a single element, got {shapes}"
            )
        self.value = at.result if self._create_graph else at.result.detach()
        return _nest(at.pull([ones_like(at.result)], True), self._like)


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


@enable_grad()
def vjp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return `func(*inputs)` and vᵀJ, where J is its Jacobian and `v` is like its outputs."""
    at = _Evaluation(func, inputs, create_graph, strict)
    return at.value(), _nest(at.pull(_vectors(v, at.outputs), create_graph), inputs)


@enable_grad()
def jvp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return `func(*inputs)` and Jv, where J is its Jacobian and `v` is like its inputs."""
    at = _Evaluation(func, inputs, create_graph, strict)
    # `pull` is linear in its vectors, and the transpose of its derivative is the Jacobian.
    probes = tuple(map(zeros_like, at.outputs))
    linear = _Evaluation(lambda *vectors: at.pull(vectors, True), probes, create_graph, strict)
    return at.value(), _nest(linear.pull(_vectors(v, at.inputs), create_graph), at.result)


def vhp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return the scalar `func(*inputs)` and vᵀH, where H is its Hessian."""
    gradient = _Gradient(func, inputs, create_graph, strict)
    _, product = vjp(gradient, inputs, v, create_graph, strict)
    return gradient.value, product


def hvp(
    func: Func, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return the scalar `func(*inputs)` and Hv. For a smooth function `vhp` is equal and faster."""
    gradient = _Gradient(func, inputs, create_graph, strict)
    _, product = jvp(gradient, inputs, v, create_graph, strict)
    return gradient.value, product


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

    It takes a backward pass for each element of the outputs, or with `vectorize` one pass under
    `vmap` for each output. `strategy` is a hint about speed, and changes nothing.
    """
    if strategy not in ("reverse-mode", "forward-mode"):
        raise ValueError(f'strategy must be "reverse-mode" or "forward-mode", got {strategy!r}')
    at = _Evaluation(func, inputs, create_graph, strict)
    if vectorize:
        rows = over_basis(lambda vectors: at.pull(vectors, create_graph), at.outputs)
    else:
        rows = [at.blocks(index) for index in range(len(at.outputs))]
    return _nest([_nest(row, inputs) for row in rows], at.result)


def hessian(
    func: Func,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """Return the Hessian of a scalar function: the `jacobian` of its gradient."""
    gradient = _Gradient(func, inputs, create_graph, strict)
    return jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)
