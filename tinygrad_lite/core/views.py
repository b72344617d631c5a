"""Keeping a view and its base consistent in the graph, when either is written to.

A view remembers only its base. Where it lies in that is read from the two arrays, so a long chain
of views costs no more than one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinygrad_lite.core.graph import Edge, Node, edge_or_none
from tinygrad_lite.core.hooks import RETAIN
from tinygrad_lite.core.modes import quiet
from tinygrad_lite.core.op import Op
from tinygrad_lite.core.state import TensorState, View, layout_of
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor


class _Strided(NamedTuple):
    """Where an array lies in a block of memory, in bytes."""

    shape: tuple[int, ...]
    offset: int
    strides: tuple[int, ...]

    def within(self, block: Array) -> Array:
        return np.ndarray(self.shape, block.dtype, block, self.offset, self.strides)


class Window(NamedTuple):
    """Where a view and its base lie in the `size` elements that the base spans."""

    size: int
    base: _Strided
    view: _Strided
    overlaps: bool  # whether the view may hold an element twice


def _window(base: Array, view: Array) -> Window:
    low, high = np.lib.array_utils.byte_bounds(base)
    inner, outer = (_Strided(x.shape, x.ctypes.data - low, x.strides) for x in (view, base))
    steps = sorted(
        (abs(step), n) for n, step in zip(view.shape, view.strides, strict=True) if n > 1
    )
    reach, overlaps = 0, False
    for step, length in steps:
        reach, overlaps = reach + step * (length - 1), overlaps or step <= reach
    return Window(-((low - high) // base.itemsize), outer, inner, overlaps)


def _laid_out(x: Any, dtype: np.dtype[Any], window: Window) -> tuple[Array, Array, Array]:
    """Copy values of the base's shape into its layout. Return the block, the base and the view."""
    block = memory.empty((window.size,), dtype)
    copies.write(base := window.base.within(block), x)
    return block, base, window.view.within(block)


def _embed(x: Array, window: Window) -> Array:
    block, base, view = _laid_out(0, x.dtype, window)
    if window.overlaps:
        positions = window.view.within(np.arange(window.size, dtype=f"i{x.itemsize}"))
        np.add.at(block, positions, x)
    else:
        copies.write(view, x)
    return base


def _erase(x: Array, window: Window) -> Array:
    _, base, view = _laid_out(x, x.dtype, window)
    copies.write(view, 0)
    return base


def _extract(x: Array, window: Window) -> Array:
    return copies.copy(_laid_out(x, x.dtype, window)[2])


# From the base's shape to the view's, the reverse, and the base without the view.
EXTRACT: Op = Op("extract", _extract, [lambda grad, window: EMBED(grad, window)])
EMBED: Op = Op("embed", _embed, [lambda grad, window: EXTRACT(grad, window)])
ERASE: Op = Op("erase", _erase, [lambda grad, window: ERASE(grad, window)])


class ThroughWindow(NamedTuple):
    """A derivative whose gradient for each input is an op of the output's and the window."""

    name: str
    differentiable: Sequence[Any]  # the ops

    def pull_back(self, node: Node, grad: Any, edges: Sequence[Edge], on_tensors: bool) -> Any:
        """Apply each wanted input's op."""
        pairs = zip(self.differentiable, edges, strict=True)
        return [edge if edge is None else quiet().run(op, grad, *node.saved) for op, edge in pairs]


_READ = ThroughWindow("AsStridedBackward0", [EMBED])
_WRITTEN = ThroughWindow("CopySlices", [ERASE, EXTRACT])


def _record(derivative: Any, inputs: Sequence[Any], out: Any, view: TensorState) -> None:
    before, base = out._edge, inputs[0]
    edges = list(map(edge_or_none, inputs))
    window = None if base.is_meta else _window(base._array, view._array)
    Node(derivative, edges, [window], [], [layout_of(out)]).attach(out)
    keep_retaining(before, out)


def refresh_view(tensor: TensorState) -> None:
    """Give a view a new node if its base has been written to since."""
    view = tensor._view
    if view is None or view.base._edge is view.base_edge:
        return
    if view.tracked:
        check_attached(view)
        if view.base._requires_grad:
            _record(_READ, [view.base], tensor, tensor)
        else:
            tensor._edge, tensor._requires_grad = None, False
        tensor._view = view._replace(base_edge=view.base._edge)
    elif tensor._edge is not None:
        raise RuntimeError(
            "this output of a custom Function is a view, and its base has been modified inplace; "
            "return a clone() from forward"
        )


def announce(target: Tensor, before: Edge) -> None:
    """Follow up a write that replaced the edge `before`. To a view, it is one to its base too."""
    keep_retaining(before, target)
    if target._view is not None:
        # This leaves the view outdated. Its gradient must now pass through the base, to meet that
        # of later writes.
        _record(_WRITTEN, [target._view.base, target], target._view.base, target)


def check_attached(view: View) -> None:
    """Raise if the base holds another array by now, so that gradients would go astray."""
    if view.base._array is not view.base_array:
        raise RuntimeError(
            "this is a view of a tensor that was reshaped in place or given new data since, "
            "and writes to either cannot be recorded; take the view again"
        )


def keep_retaining(before: Edge, tensor: Tensor) -> None:
    """Let `retain_grad` follow a tensor from its edge `before` a write to the one it has now."""
    if type(before) is tuple and before[0].hooks and type(edge := tensor._edge) is tuple:
        if keep := before[0].hooks.get(before[1], {}).pop(RETAIN, None):
            edge[0].hooks = edge[0].hooks or {}
            edge[0].hooks.setdefault(edge[1], {})[RETAIN] = keep
