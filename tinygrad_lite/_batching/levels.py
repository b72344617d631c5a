"""Tensors that stand for every example of a batch at once.

Inside `vmap` a tensor shows the shape of one example. Beneath it lies a *whole* tensor, with the
batch as its first axis, which under another `vmap` is batched in turn. Each has its own graph: the
examples' serves gradients taken inside, and the whole tensors' serves those taken outside.
"""

from __future__ import annotations

import itertools
import math
import types
import weakref
from collections.abc import Sequence
from typing import Any, NoReturn

from tinygrad_lite.core.builtin_ops import BROADCAST_TO
from tinygrad_lite.core.graph import Edge, Node, edge_or_none
from tinygrad_lite.core.meta import MetaArray
from tinygrad_lite.core.observers import Observer
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import View, layout_of, wrap
from tinygrad_lite.core.views import refresh_view
from tinygrad_lite.ops.generator import Draw
from tinygrad_lite.ops.joining import stack

_numbers = itertools.count()


class BatchedValueError(RuntimeError):
    """Something asked for the values of a tensor that has different ones in each example."""


class BatchedArray:
    """The layout of one example of `whole`. It is no ndarray, so nothing reads it by mistake."""

    base = None

    def __init__(self, whole: Any, level: Level) -> None:
        self.whole, self.level, self.dtype = whole, level, whole.dtype
        self.shape, self.strides, self.ndim = whole.shape[1:], whole.strides[1:], whole.ndim - 1

    size = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)

    @property
    def flags(self) -> types.SimpleNamespace:
        """Those of one example, which is writable if no other shares its memory."""
        whole = self.whole.flags
        in_order = whole.c_contiguous or (
            MetaArray(self.shape, self.dtype, self.strides).flags.c_contiguous
        )
        shared = not self.whole.strides[0] and self.level.size > 1 and self.size
        writeable = whole.writeable and not shared
        return types.SimpleNamespace(c_contiguous=in_order, writeable=writeable, carray=False)

    def transpose(self, order: Sequence[int]) -> BatchedArray:
        """Reorder the axes."""
        return BatchedArray(self.whole.transpose([0, *(axis + 1 for axis in order)]), self.level)

    def repeated(self, array: Any) -> BatchedArray:
        """Give each example a copy of a new array, as `zeros_like` and `new_zeros` must."""
        whole = array[None].repeat(self.level.size, 0)
        nested = type(self.whole) is BatchedArray
        return BatchedArray(self.whole.repeated(whole) if nested else whole, self.level)

    def __len__(self) -> int:
        return len(MetaArray(self.shape, self.dtype))

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise BatchedValueError(
            "vmap: a batched tensor has other values in each example, so it cannot be read by "
            "item(), numpy() or an `if`, nor be written through a view while gradients are "
            "recorded; use where() and out-of-place operations"
        )

    __array__ = __array_ufunc__ = __bool__ = __getitem__ = __setitem__ = __reduce__ = _refuse
    item = tolist = view = astype = copy = reshape = ravel = flatten = _refuse
    min = max = argmin = argmax = sum = any = all = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    ctypes = data = __array_interface__ = property(_refuse)


def level_of(value: Any) -> Level | None:
    """Return the innermost `vmap` over whose examples a value varies."""
    array = getattr(value, "_array", None)
    return array.level if type(array) is BatchedArray else None


def innermost(values: Sequence[Any]) -> Any:
    """Return the latest level among the values, or None if none is batched."""
    found = None
    for value in values:
        if type(array := getattr(value, "_array", None)) is BatchedArray:
            if found is None or array.level.number > found.number:
                found = array.level
    return found


class Level(Observer):
    """One call of `vmap`. As an observer it sees random draws, which take no batched tensor."""

    follows_gradients = True  # so that gradients may be batched

    def __init__(self, size: int, randomness: str = "error") -> None:
        self.size, self.randomness, self.number = size, randomness, next(_numbers)
        # For each node of the examples' graph, where its outputs lie in the whole tensors' graph.
        self.beneath: weakref.WeakKeyDictionary[Node, Sequence[Edge]] = weakref.WeakKeyDictionary()

    def batched(self, whole: Any) -> Any:
        """Return the tensor that stands for each entry of `whole` along its first axis."""
        tensor = wrap(BatchedArray(whole._array, self), whole._version_counter)
        refresh_view(whole)
        if whole._requires_grad:
            node = Node(_ENTRY, [], [], [], [layout_of(tensor)])
            node.attach(tensor)
            self.beneath[node] = [edge_or_none(whole)]
        # The graph outside would miss a recorded write, which an untracked view refuses.
        tensor._view = View(whole, whole._edge, whole._array, False)
        return tensor

    def whole(self, tensor: Any) -> Any:
        """Return all examples of a tensor that is batched at this level."""
        whole = wrap(tensor._array.whole, tensor._version_counter)
        if tensor._requires_grad:
            whole._requires_grad = True
            if type(edge := tensor._edge) is tuple:
                whole._edge = self.beneath[edge[0]][edge[1]]
        return whole

    def expanded(self, tensor: Any) -> Any:
        """Return all examples of any tensor, as an expanded view if they are the same."""
        if level_of(tensor) is self:
            refresh_view(tensor)
            return self.whole(tensor)
        return apply(BROADCAST_TO, tensor, (self.size, *tensor._array.shape))

    def apply(self, op: Op, arguments: tuple[Any, ...]) -> Any:
        """Run an op, and draw for each example if it is random and that was asked for."""
        if not op.draws:
            return apply(op, *arguments)
        if self.randomness == "error":
            raise RuntimeError(
                f"vmap: {op.name} is a random operation; pass randomness='different' or 'same'"
            )
        if self.randomness == "same":
            if any(level_of(x) is self for x in arguments):
                raise RuntimeError(
                    f"vmap: {op.name} of a batched tensor needs randomness='different', got 'same'"
                )
            return apply(op, *arguments)
        if isinstance(op, Draw) and op.name != "randperm":
            generator, shape, _, *rest = arguments
            drawn = apply(op, generator, (self.size, *shape), None, *rest)
        else:
            drawn = looped(op, self.size, *self.opened(arguments))
        return wrap(BatchedArray(drawn._array, self))  # no draw has a gradient

    def opened(self, arguments: Sequence[Any]) -> tuple[list[Any], list[bool]]:
        """Return the arguments with this level's made whole, and which those are."""
        wholes, mapped = list(arguments), [False] * len(arguments)
        for at, x in enumerate(arguments):
            if level_of(x) is self:
                wholes[at], mapped[at] = self.whole(x), True
        return wholes, mapped


class _Entry:
    """The derivative of a node at which the examples' graph ends."""

    name, differentiable = "VmapBackward0", ()

    def pull_back(self, *arguments: Any) -> Sequence[Any]:
        return ()


_ENTRY: Any = _Entry()


def looped(op: Op, size: int, arguments: Sequence[Any], mapped: Sequence[bool]) -> Any:
    """Apply an op to one example after another, and stack the results."""
    if not size:
        raise RuntimeError(f"vmap: {op.name} runs once for each example, and needs at least one")
    pairs = list(zip(arguments, mapped, strict=True))
    results: Any = [apply(op, *(x[at] if m else x for x, m in pairs)) for at in range(size)]
    if op.writes:
        return arguments[op.writes[0]]
    if type(results[0]) is tuple:
        return tuple(_stacked(op, parts) for parts in zip(*results, strict=True))
    return _stacked(op, results)


def _stacked(op: Op, parts: Sequence[Any]) -> Any:
    if parts[0] is None:
        return None
    if len(shapes := {part._array.shape for part in parts}) > 1:
        raise BatchedValueError(
            f"vmap: values decide the shape of {op.name}'s result, and examples gave "
            f"{sorted(shapes)[:2]}; use where() to keep one shape"
        )
    return stack(list(parts))
