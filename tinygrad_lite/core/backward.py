"""The backward pass."""

from __future__ import annotations

import os
import sys
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from heapq import heappop, heappush
from traceback import walk_stack
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from tinygrad_lite.core.anomaly import Detector
from tinygrad_lite.core.builtin_ops import CAST, SUM_TO, Deferred, Scattered
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.hooks import RETAIN
from tinygrad_lite.core.modes import mode, quiet, set_grad_enabled
from tinygrad_lite.core.observers import Recorder, constant
from tinygrad_lite.core.op import RuleNode, refresh_view
from tinygrad_lite.core.state import TensorState, array_of, wrap
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

# An edge's gradient so far, and whether its memory is ours alone to overwrite or give away.
Sums = dict[Any, tuple[Any, bool]]

_ONE = {size: np.broadcast_to(np.ones((), f"f{size}"), ()) for size in (4, 8)}  # read-only
_ADD = Loop(lambda first, second: [first + second])


def edge_of(tensor: Tensor) -> Node | Tensor:
    """Return where the gradient of `tensor` is collected."""
    if tensor._view is not None:
        refresh_view(tensor)
    if not tensor._requires_grad:
        raise RuntimeError(
            "the tensor does not require grad and does not have a grad_fn; it was made under "
            "no_grad, detached, or computed only from tensors without requires_grad=True"
        )
    return tensor if tensor._edge is None else tensor._edge


def seed(output: Tensor, gradient: Tensor | None, create_graph: bool) -> tuple[Any, Any]:
    """Return the edge at which a backward pass starts, and the gradient that it starts with."""
    edge, array = edge_of(output), output._array
    if gradient is None:
        if array.size != 1:
            raise RuntimeError(
                "grad can be implicitly created only for scalar outputs, and this one has shape "
                f"{array.shape}; reduce it with .sum() or .mean(), or pass a gradient"
            )
        one = np.ones_like(array) if array.ndim or create_graph else _ONE[array.itemsize]
        return edge, wrap(constant(one)) if create_graph else constant(one)
    if array_of(gradient, "gradient").shape != array.shape:
        raise RuntimeError(
            f"Mismatch in shape: the gradient has shape {gradient._array.shape} "
            f"and the output has shape {array.shape}"
        )
    return edge, gradient if create_graph else gradient._array


def propagate(
    seeds: Iterable[tuple[Any, Any]],
    retain_graph: bool,
    create_graph: bool,
    targets: Collection[Any] | None = None,
    final: bool = False,
) -> Sums:
    """Return the gradient of each leaf, or of each edge in `targets`, that the seeds reach.

    If the targets are `final`, no gradient passes through one on its way to another.
    """
    if create_graph:
        with set_grad_enabled(True):
            return quiet().run(_propagate, seeds, retain_graph, True, targets, final)
    return quiet().run(_propagate, seeds, retain_graph, False, targets, final)


def _propagate(
    seeds: Iterable[tuple[Any, Any]],
    retain_graph: bool,
    create_graph: bool,
    targets: Collection[Any] | None,
    final: bool,
) -> Sums:
    sums: Sums = {}
    # A node was made after all its inputs, so in order of rank its gradient is complete.
    heap: list[tuple[int, Node]] = []
    listener = mode.listener
    add = _add_recorded if isinstance(listener, Recorder) and not create_graph else _add
    for edge, grad in seeds:
        if not sums and not create_graph and isinstance(edge, Node) and grad.dtype is edge.dtype:
            sums[edge] = (grad, False)
            heap.append((edge.rank, edge))
        else:
            add(sums, heap, edge, grad, grad, create_graph)
    useful = None if targets is None else _leading_to(targets, list(sums))

    while heap:
        node = heappop(heap)[1]
        grad, owned = sums.pop(node)
        if type(grad) is Deferred and (node.hooks or targets is not None):
            grad = grad.make()
        if node.hooks:
            grad = _run_hooks(node.hooks.values(), grad, create_graph)
        edges = node.edges
        if targets is not None and useful is not None:
            if node in targets:
                sums[node] = (grad, False)
            edges = [edge if edge in useful else None for edge in edges]
            if useful.isdisjoint(edges) or (final and node in targets):
                continue
        if node.watched:
            node.check_saved()
        if listener is not None and isinstance(listener, Detector | Recorder):
            parts = listener.pull_back(node, grad, edges, create_graph)
        else:
            parts = node.pull_back(grad, edges, create_graph)
        # A view has a single input, which inherits the gradient's memory if that was ours.
        if owned and type(node) is RuleNode and node.operation.view:
            grad = grad if node.hooks or targets is not None else None
        for edge, part in zip(edges, parts):  # noqa: B905
            if part is not None and edge is not None:
                add(sums, heap, edge, part, grad, create_graph)
        if node.watched and not retain_graph:
            node.saved = None

    for edge in sums:
        if not isinstance(edge, Node) and edge._leaf_hooks:
            sums[edge] = (_run_hooks(edge._leaf_hooks.values(), sums[edge][0], create_graph), False)
    return sums


def _add(
    sums: Sums, heap: list[tuple[int, Node]], edge: Any, part: Any, source: Any, create_graph: bool
) -> None:
    """Add `part`, which a rule made from `source`, to the gradient of `edge`."""
    known, like = sums.get(edge), edge
    if isinstance(edge, TensorState):
        like = edge._array
    elif known is None:
        heappush(heap, (edge.rank, edge))

    if known is None and type(part) is ndarray and part.base is None:  # the usual case, in short
        if part.shape == like.shape and part.dtype is like.dtype:
            sums[edge] = (part, part is not source and part.flags.writeable)
            return
    elif known is not None and type(known[0]) is Deferred:
        known = (known[0].make(), True)
        sums[edge] = known
    if type(part) is Deferred:
        if known is None and like is edge and edge.operation is part.consumer:
            sums[edge] = (part, False)
            return
        part = part.make()
    if type(part) is Scattered:
        if known is None:
            known = (copies.zeros(like.shape, like.dtype), True)
        sums[edge] = (part.add_to(known[0] if known[1] else copies.copy(known[0])), True)
        return

    array = part._array if create_graph else part
    if array.shape != like.shape:
        part = (SUM_TO if create_graph else SUM_TO.forward)(part, like.shape)
    if array.dtype is not like.dtype and array.dtype != like.dtype:
        part = CAST(part, like.dtype)
    if known is not None:
        if known[1]:
            copies.add(known[0], part)
            return
        part = known[0] + part if create_graph else _sum(known[0], part)

    if type(part) is not ndarray:
        sums[edge] = (np.asarray(part) if isinstance(part, np.generic) else part, False)
    elif part.base is None:
        sums[edge] = (part, part is not source and part.flags.writeable)
    else:
        sums[edge] = (part, part.flags.writeable and not _overlaps(part, source))


def _add_recorded(
    sums: Sums, heap: list[tuple[int, Node]], edge: Any, part: Any, source: Any, create_graph: bool
) -> None:
    recorder: Any = mode.listener
    is_leaf = isinstance(edge, TensorState)
    if not is_leaf and edge not in sums:
        heappush(heap, (edge.rank, edge))
    sums[edge] = recorder.add(sums.get(edge), part, edge._array if is_leaf else edge)


def own_copy(grad: Any) -> Tensor:
    """Return a gradient as a tensor that the user may write to, as other edges may share it."""
    copy: Tensor = CAST(wrap(np.asarray(grad)), grad.dtype)
    return copy


def _sum(first: Any, second: Any) -> Any:
    if type(first) is ndarray is type(second) and first.nbytes >= memory.SMALLEST_KEPT:
        if settings.enabled:
            return _ADD((first, second))[1][0]
    return first + second


def _overlaps(part: Any, source: Any) -> bool:
    return type(source) is ndarray and memory.overlaps(part, source)


def _leading_to(targets: Collection[Any], roots: Sequence[Any]) -> set[Edge]:
    """Return the targets and the nodes from which one can be reached."""
    # Nothing older than the oldest target can lead to it, but anything may lead to a leaf.
    oldest = max((edge.rank if isinstance(edge, Node) else 1 for edge in targets), default=1)
    stack = [root for root in roots if isinstance(root, Node)]
    nodes = set(stack)
    while stack:
        for edge in stack.pop().edges:
            if isinstance(edge, Node) and edge not in nodes and edge.rank <= oldest:
                nodes.add(edge)
                stack.append(edge)
    useful: set[Edge] = set(targets)
    for node in sorted(nodes, key=lambda node: node.rank, reverse=True):
        if not useful.isdisjoint(node.edges):
            useful.add(node)
    return useful


def _run_hooks(hooks: Iterable[Callable[..., Any]], grad: Any, create_graph: bool) -> Any:
    tensor = grad if create_graph else own_copy(grad)
    with set_grad_enabled(create_graph):
        for hook in list(hooks):
            result = hook(tensor)
            if result is not None:
                new, old = array_of(result, "the hook's result"), tensor._array
                if (new.shape, new.dtype) != (old.shape, old.dtype):
                    raise RuntimeError(
                        f"a hook returned {new.dtype} of shape {new.shape} "
                        f"for a gradient that is {old.dtype} of shape {old.shape}"
                    )
                tensor = result
    return tensor if create_graph else tensor._array


_accumulating = threading.RLock()
if sys.platform != "win32":
    os.register_at_fork(
        before=_accumulating.acquire,
        after_in_parent=_accumulating.release,
        after_in_child=_accumulating.release,
    )


def _accumulate(tensor: Tensor, grad: Any, owned: bool, create_graph: bool) -> None:
    current = tensor._grad
    if create_graph:
        with set_grad_enabled(True):
            tensor._grad = CAST(grad, grad._array.dtype) if current is None else current + grad
    elif mode.listener is not None and isinstance(mode.listener, Recorder):
        mode.listener.accumulate(tensor, grad)
    elif current is not None:
        quiet().run(np.add, current._array, grad, out=current._array)
        current._version_counter[0] += 1
    elif owned and grad.strides == tensor._array.strides:
        tensor._grad = wrap(grad)
    else:
        tensor._grad = wrap(copies.copy_like(grad, tensor._array))


def retain(tensor: Tensor) -> None:
    """Make backward passes add to the `grad` of a tensor that is not a leaf."""
    node, reference = edge_of(tensor), weakref.ref(tensor)

    def keep(grad: Tensor) -> None:
        if (target := reference()) is not None:
            create_graph = mode.grad_enabled  # as it is in every hook
            with _accumulating:
                _accumulate(target, grad if create_graph else grad._array, False, create_graph)

    if isinstance(node, Node):
        node.hooks = node.hooks if node.hooks is not None else {}
        node.hooks[RETAIN] = keep


def backward(
    seeds: Iterable[tuple[Any, Any]],
    retain_graph: bool,
    create_graph: bool,
    inputs: Sequence[Tensor] | None = None,
) -> None:
    """Add to the `grad` of every leaf, or only of `inputs`. On an error, no leaf's has changed."""
    if inputs is None:
        sums = propagate(seeds, retain_graph, create_graph)
    else:
        if not inputs:
            raise RuntimeError("the 'inputs' argument to backward() cannot be empty")
        targets = set(map(edge_of, inputs))
        for tensor in inputs:
            retain(tensor)
        found = propagate(seeds, retain_graph, create_graph, targets)
        sums = {edge: found[edge] for edge in found.keys() & targets if not isinstance(edge, Node)}
    with _accumulating:  # threads that share a parameter take turns
        for leaf, (grad, owned) in sums.items():
            if leaf._requires_grad:
                _accumulate(leaf, grad, owned, create_graph)
    while (waiting := mode.after_backward) and not _within_a_pass():
        waiting.pop(next(iter(waiting)))()


def _within_a_pass() -> bool:
    """Tell whether a hook or a custom Function has started this backward pass inside another."""
    return any(frame.f_code is _propagate.__code__ for frame, _ in walk_stack(sys._getframe()))


def clear_gradients(leaves: Iterable[Tensor], set_to_none: bool) -> None:
    """Forget the leaves' gradients, or fill them with zeros and drop their history."""
    for leaf in leaves:
        if set_to_none:
            leaf._grad = None
        elif leaf._grad is not None:
            leaf._grad._edge, leaf._grad._requires_grad = None, False
            leaf._grad.zero_()
