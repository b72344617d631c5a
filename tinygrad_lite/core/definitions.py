"""Operations that have both a kernel and a definition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tinygrad_lite.core import anomaly
from tinygrad_lite.core.backward import propagate
from tinygrad_lite.core.builtin_ops import CAST
from tinygrad_lite.core.graph import Edge, Node
from tinygrad_lite.core.modes import enable_grad, listening, mode, no_grad, quiet
from tinygrad_lite.core.observers import Recorder
from tinygrad_lite.core.op import unpack
from tinygrad_lite.core.state import wrap
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.elementwise.formula import Loop
from tinygrad_lite.kernels.runtime.memory import Array

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

# Takes the output's gradient to one for each argument. It is called once at most, so it may
# hand over or overwrite arrays that the kernel made. It must not read the output.
Pullback = Callable[[Array], Sequence[Any]]
KernelResult = tuple[Array, Pullback] | None

_SCALE = Loop(lambda slope, grad: [slope * grad])
# An ignored row keeps its zero slope, whatever gradient arrives for it.
_SCALE_ROWS = Loop(lambda slope, grad: [np.where(slope == 0, 0, slope * grad)])


def scaled(slopes: Sequence[Array], grad: Array) -> Sequence[Array]:
    """Multiply a kernel's own arrays by the loss's gradient. Usually that is 1, and free."""
    if grad.ndim and any(grad.strides):
        for slope in slopes:
            _SCALE_ROWS((slope, grad), (slope,))
    elif (factor := grad.item(0)) != 1:
        for slope in slopes:
            in_order = slope.ravel("K")
            _SCALE((in_order, factor), (in_order,))
    return slopes


class Fused:
    """An operation computed by `kernel` where that applies, and otherwise by `definition`.

    `definition(*arguments)` is written in differentiable ops, and gives all higher derivatives.
    `kernel(edges, *arrays)` returns the value and a pullback, or None to decline. `edges` is
    None if no gradient is wanted, and otherwise holds None for each argument that needs none.
    With `always`, `kernel` runs even when kernels are off, as it saves memory and not just time.
    `taped` says that `kernel` does nothing to values but launch kernels, which a tape can repeat.
    """

    def __init__(
        self,
        name: str,
        definition: Callable[..., Tensor],
        kernel: Callable[..., KernelResult],
        always: bool = False,
        taped: bool = False,
    ) -> None:
        self.name = name
        self.definition = definition
        self.kernel = kernel
        self.always = always
        self.taped = taped

    def apply(self, *arguments: Any) -> Tensor:
        """Run on tensors, and record a single node."""
        listener = mode.listener
        if listener is not None and isinstance(listener, Recorder):
            return listener.fused(self, arguments)
        values, edges = unpack(arguments)
        result: tuple[Array, Pullback | None] | None = None
        if settings.enabled or self.always:
            result = quiet().run(self.kernel, edges, *values)
        if result is None:
            if anomaly.detector() is None:
                return self.definition(*arguments)
            # A definition may make a NaN and then discard it, so it is checked as a whole.
            with listening(None), no_grad():
                result = self.definition(*arguments)._array, None
            edges = edges if result[0].dtype.kind == "f" else None
        out = wrap(result[0])
        if edges is not None:
            self.record(arguments, values, edges, result[1], out)
        if listener is not None:
            listener(self, arguments, out)
        return out

    def record(
        self, arguments: Any, values: list[Any], edges: Any, pullback: Pullback | None, out: Tensor
    ) -> Node:
        """Give `out` its node. Without a pullback, the kernel will run again to make one."""
        watched = []
        for place, argument in enumerate(arguments):
            if argument is not values[place]:  # only tensors were unpacked
                watched.append((place, argument._version_counter, argument._version_counter[0]))
        return FusedNode(self, edges, [values, pullback], watched, out)


class FusedNode(Node):
    """The record of a fused operation."""

    __slots__ = ()

    def pull_back(self, grad: Any, edges: Sequence[Edge], create_graph: bool) -> Sequence[Any]:
        """Use the kernel's pullback where it will do, and otherwise the definition."""
        if not create_graph:
            values, pullback = self.saved
            self.saved[1] = None
            # A retained graph, on its second pass.
            if pullback is None and (settings.enabled or self.operation.always):
                pullback = (self.operation.kernel(edges, *values) or (None, None))[1]
            if pullback is not None:
                grads: Sequence[Any] = pullback(grad)
                return grads
        return self._differentiate_definition(grad, edges, create_graph)

    def _differentiate_definition(
        self, grad: Any, edges: Sequence[Edge], create_graph: bool
    ) -> list[Any]:
        arguments = list(self.saved[0])
        stops = {}
        with enable_grad():
            for place, counter, _ in self.watched:
                arguments[place] = tensor = self.revive(place, arguments[place], counter)
                if edges[place] is not None:
                    # A node of its own for each input, or one used twice would count twice.
                    arguments[place] = CAST(tensor, tensor._array.dtype)
                    stops[place] = arguments[place]._edge
            out = self.operation.definition(*arguments)
        seeds = [] if out._edge is None else [(out._edge, grad)]
        sums = propagate(seeds, True, create_graph, set(stops.values()))
        return [sums.get(stops.get(place), (None,))[0] for place in range(len(edges))]
