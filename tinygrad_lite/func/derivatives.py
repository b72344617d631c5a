"""Derivatives as functions. Each is a backward pass, or a backward pass through one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._batching.levels import Level
from tinygrad_lite._batching.mapping import (
    check_chunk_size,
    flat,
    matched,
    named_like,
    over_basis,
    rebuilt,
)
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.ancestry import leading_to
from tinygrad_lite.core.backward import edge_of, propagate
from tinygrad_lite.core.builtin_ops import ALIAS, CAST
from tinygrad_lite.core.graph import sequence_numbers
from tinygrad_lite.core.modes import enable_grad, mode
from tinygrad_lite.core.observers import constant, observing
from tinygrad_lite.core.op import apply
from tinygrad_lite.core.state import wrap
from tinygrad_lite.core.writes import is_writable

Func = Callable[..., Any]
Argnums = int | tuple[int, ...]


def _tensors(tree: Any, name: str) -> list[Tensor]:
    values = flat(tree)
    for x in values:
        if not isinstance(x, Tensor) or not x.is_floating_point():
            given = x.dtype if isinstance(x, Tensor) else type(x).__name__
            raise RuntimeError(f"{name} must hold only floating point tensors, got {given}")
    if not values:
        raise RuntimeError(f"{name} must hold at least one tensor, got {tree!r}")
    return values


def _filled(like: Tensor, value: int) -> Tensor:
    """Return a constant that all examples of a `vmap` share."""
    return wrap(constant(np.full(like._array.shape, value, like._array.dtype)))


class _Linearised:
    """A function evaluated at a point, with its derivative there in both directions."""

    def __init__(self, func: Func, point: Any, has_aux: bool) -> None:
        given = _tensors(point, "what is differentiated")
        self.point, first = point, next(sequence_numbers)
        with enable_grad():
            # Each gets an edge of its own, apart from any that an outer transform follows.
            self.inputs = [
                apply(ALIAS, x) if x.requires_grad else x.detach().requires_grad_() for x in given
            ]
            self._stops = list(map(edge_of, self.inputs))
            self._result = func(rebuilt(point, self.inputs))
        self._aux = None
        if has_aux:
            if not isinstance(self._result, tuple) or len(self._result) != 2:
                raise RuntimeError("with has_aux=True, the function must return (output, aux)")
            self._result, self._aux = self._result
        self.outputs = _tensors(self._result, "the function's output")
        self._edges = [edge_of(y) if y.requires_grad else None for y in self.outputs]
        extra = [edge_of(x) for x in flat(self._aux) if isinstance(x, Tensor) and x.requires_grad]
        self._followed = any(x.requires_grad for x in given) or _reaches_outside(
            self._edges + extra, set(self._stops), first
        )

    def _handed_out(self, tree: Any) -> Any:
        if self._followed and mode.grad_enabled:
            return tree
        if isinstance(tree, Tensor):
            return tree.detach()
        return rebuilt(tree, [x.detach() if isinstance(x, Tensor) else x for x in flat(tree)])

    result = property(lambda self: self._handed_out(self._result))
    aux = property(lambda self: self._handed_out(self._aux))

    def pull(
        self, vectors: Sequence[Any], retain: bool = True, record: bool | None = None
    ) -> list[Tensor]:
        """Return vᵀJ for each input. It is recorded only if something outside may need that."""
        if record is None:
            followed = self._followed or any(v is not None and v.requires_grad for v in vectors)
            record = mode.grad_enabled and followed
        pairs = zip(self._edges, vectors, strict=True)
        seeds = [(edge, v) for edge, v in pairs if edge is not None and v is not None]
        sums = propagate(seeds, retain or self._followed, record, set(self._stops), final=True)
        found = [sums[stop][0] if stop in sums else None for stop in self._stops]
        return [
            _filled(x, 0) if part is None else part if record else wrap(part)
            for x, part in zip(self.inputs, found, strict=True)
        ]

    def pushing(self) -> Callable[[Sequence[Any]], list[Tensor]]:
        """Return the function that gives Jv. `pull` is linear, and its own `pull` is that."""
        probes = [_filled(y, 0) for y in self.outputs]
        transposed = _Linearised(lambda vectors: self.pull(vectors, record=True), probes, False)
        transposed._followed = self._followed
        return transposed.pull


def _reaches_outside(edges: list[Any], seen: set[Any], first: int) -> bool:
    """Tell whether a graph leads to anything but `seen`, such as a parameter that was captured."""
    while edges:
        edge = edges.pop()
        if edge is None or edge in seen:
            continue
        if type(edge) is not tuple or edge[0].sequence < first:
            return True
        seen.add(edge)
        edges += edge[0].edges
    return False


def _at(func: Func, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any) -> _Linearised:
    """Evaluate `func` as a function of the arguments that `argnums` picks."""
    numbers = argnums if isinstance(argnums, tuple) else (argnums,)
    if not all(type(at) is int and -len(args) <= at < len(args) for at in numbers):
        raise RuntimeError(f"argnums must pick among {len(args)} arguments, got {argnums!r}")
    positions = [at % len(args) for at in numbers]
    if len(set(positions)) != len(positions):
        raise RuntimeError(f"argnums must pick each argument once, got {argnums!r}")

    def call(point: Any) -> Any:
        picked = dict(zip(positions, point if numbers is argnums else [point], strict=True))
        return func(*(picked.get(at, x) for at, x in enumerate(args)), **kwargs)

    point = tuple(args[at] for at in positions)
    return _Linearised(call, point if numbers is argnums else point[0], has_aux)


def _vectors(given: Any, tree: Any, name: str) -> list[Tensor]:
    try:
        vectors = _tensors(matched(given, tree, name), name)
    except ValueError as error:
        raise RuntimeError(str(error)) from None
    shapes, wanted = ([list(x.shape) for x in each] for each in (vectors, flat(tree)))
    if shapes != wanted:
        raise RuntimeError(f"{name} must have the shapes {wanted}, got {shapes}")
    return vectors


def _apart(tensors: list[Tensor], others: Sequence[Tensor] = ()) -> list[Tensor]:
    """Copy those that share memory, as gradients may, so that the caller can write to each."""
    seen, results = {id(_memory(x)) for x in others}, []
    for x in tensors:
        owner = id(_memory(x))
        results.append(
            x if owner not in seen and is_writable(x) else apply(CAST, x, x._array.dtype)
        )
        seen.add(owner)
    return results


def _memory(tensor: Tensor) -> Any:
    array: Any = tensor._array
    while not isinstance(array, np.ndarray) and hasattr(array, "whole"):
        array = array.whole
    return array if array.base is None else array.base


def grad_and_value(func: Func, argnums: Argnums = 0, has_aux: bool = False) -> Func:
    """Return a function that gives `(gradient, value)`, or `(gradient, (value, aux))`."""

    def both(*args: Any, **kwargs: Any) -> Any:
        at = _at(func, argnums, has_aux, args, kwargs)
        value = at.result
        if not isinstance(value, Tensor) or value.ndim:
            given = list(value.shape) if isinstance(value, Tensor) else type(value).__name__
            raise RuntimeError(
                f"grad expects the function to return a scalar Tensor, got {given}; use jacrev"
            )
        grads = rebuilt(at.point, _apart(at.pull([_filled(value, 1)], retain=False)))
        return grads, (value, at.aux) if has_aux else value

    return named_like(func, both)


def grad(func: Func, argnums: Argnums = 0, has_aux: bool = False) -> Func:
    """Return the gradient of a scalar function with respect to the arguments `argnums`.

    It is nested as they are. With `has_aux`, `func` returns `(value, aux)`, and the gradient
    function returns `(gradient, aux)`.
    """
    both = grad_and_value(func, argnums, has_aux)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        grads, value = both(*args, **kwargs)
        return (grads, value[1]) if has_aux else grads

    return named_like(func, gradient)


def vjp(func: Func, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `func(*primals)`, a function from v to vᵀJ for each primal, and any `aux`."""
    at = _Linearised(lambda point: func(*point), primals, has_aux)

    def pullback(
        cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None
    ) -> Any:
        vectors = _vectors(cotangents, at.result, "the cotangents")
        return rebuilt(primals, _apart(at.pull(vectors, retain_graph, create_graph), vectors))

    return (at.result, pullback, at.aux) if has_aux else (at.result, pullback)


def jvp(
    func: Func, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `func(*primals)`, its derivative along `tangents`, and any `aux`.

    With `strict`, an output that does not depend on the primals is an error.
    """
    if not isinstance(primals, tuple):
        raise RuntimeError(f"jvp expects the primals in a tuple, got {type(primals).__name__}")
    vectors = _vectors(tangents, primals, "the tangents")
    at = _Linearised(lambda point: func(*point), primals, has_aux)
    if strict and not leading_to(set(at._stops), list(filter(None, at._edges))) >= set(at._edges):
        raise RuntimeError("jvp: an output is independent of the inputs, which strict=True refuses")
    pushed = rebuilt(at.result, _apart(at.pushing()(vectors), vectors))
    return (at.result, pushed, at.aux) if has_aux else (at.result, pushed)


def _jacobian(at: _Linearised, blocks: Sequence[Sequence[Tensor]], has_aux: bool) -> Any:
    nested = rebuilt(at._result, [rebuilt(at.point, _apart(list(row))) for row in blocks])
    return (nested, at.aux) if has_aux else nested


def jacrev(
    func: Func, argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Func:
    """Return a function that gives the Jacobian, by one backward pass over all its rows.

    It is nested as the outputs are, and within that as the arguments `argnums` are. A block has
    its output's shape followed by its input's. `chunk_size` takes so many rows at a time.
    """
    check_chunk_size(chunk_size)

    def jacobian(*args: Any, **kwargs: Any) -> Any:
        at = _at(func, argnums, has_aux, args, kwargs)
        return _jacobian(at, over_basis(at.pull, at.outputs, chunk_size=chunk_size), has_aux)

    return named_like(func, jacobian)


def jacfwd(
    func: Func, argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Func:
    """Do `jacrev` by columns, which is quicker for fewer inputs than outputs.

    The function runs once, so every column sees the same random numbers. `randomness` may be
    "error", to refuse them, or "same".
    """
    if randomness not in ("error", "same"):
        raise RuntimeError(f"jacfwd's randomness must be 'error' or 'same', got {randomness!r}")

    def jacobian(*args: Any, **kwargs: Any) -> Any:
        with observing(Level(1, randomness)):
            at = _at(func, argnums, has_aux, args, kwargs)
        columns = over_basis(at.pushing(), at.inputs)
        blocks = [
            [
                column[row].permute((*range(x.ndim, x.ndim + y.ndim), *range(x.ndim)))
                for x, column in zip(at.inputs, columns, strict=True)
            ]
            for row, y in enumerate(at.outputs)
        ]
        return _jacobian(at, blocks, has_aux)

    return named_like(func, jacobian)


def hessian(func: Func, argnums: Argnums = 0) -> Func:
    """Return a function that gives the second derivatives: the Jacobian of the Jacobian."""
    return jacrev(jacrev(func, argnums), argnums)
