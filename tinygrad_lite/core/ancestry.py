"""Walking back through the graph, and showing it as PyTorch does."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Collection, Container, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor
    from tinygrad_lite.core.graph import Edge, Node


def node_of(edge: Edge) -> Node | None:
    """Return the node that an edge leads to, if it leads to one."""
    return edge[0] if type(edge) is tuple else None


def ancestry(roots: Sequence[Edge], stops: Container[Any] = (), oldest: int = 0) -> list[Edge]:
    """Return the roots and all edges behind them, the nearest first.

    The walk ends before `stops`, and before nodes whose sequence number is below `oldest`.
    """
    found: dict[Edge, None] = {}
    pending = list(roots)
    for edge in pending:  # which grows meanwhile
        if edge is not None and edge not in found and edge not in stops:
            if (node := node_of(edge)) is None or node.sequence >= oldest:
                found[edge] = None
                pending += node.edges if node else ()
    return list(found)


def nodes_behind(roots: Sequence[Edge], stops: Container[Any] = (), oldest: int = 0) -> list[Node]:
    """Return the nodes in the `ancestry`, each after those that made its inputs."""
    nodes = {edge[0] for edge in ancestry(roots, stops, oldest) if type(edge) is tuple}
    return sorted(nodes, key=operator.attrgetter("sequence"))


def leading_to(targets: Collection[Any], roots: Sequence[Edge]) -> set[Edge]:
    """Return the targets, and the edges from which one can be reached."""
    # Nothing older than the oldest target can lead to it, but anything may lead to a leaf.
    oldest = min((edge[0].sequence if type(edge) is tuple else 0 for edge in targets), default=0)
    useful: set[Edge] = set(targets)
    for node in nodes_behind(roots, oldest=oldest):
        if not useful.isdisjoint(node.edges):
            useful.update([(node, output) for output in range(len(node.layouts))])
    return useful


def is_intact(nodes: Sequence[Node]) -> bool:
    """Tell whether a backward pass through these nodes would find what they saved."""
    try:
        for node in nodes:
            node.check_saved()
    except RuntimeError:
        return False
    return True


class AccumulateGrad:
    """Stands for the leaf `variable` among `next_functions`."""

    next_functions = ()

    def __init__(self, variable: Tensor) -> None:
        self.variable = variable

    def name(self) -> str:
        """Return the name that PyTorch gives such a node."""
        return "torch::autograd::AccumulateGrad"

    def __repr__(self) -> str:
        return f"<AccumulateGrad object at {id(self):#x}>"


# By the id of the leaf, which each keeps alive, so that a walk meets one object for each leaf.
_accumulators: weakref.WeakValueDictionary[int, AccumulateGrad] = weakref.WeakValueDictionary()


def shown(edge: Edge) -> tuple[Node | AccumulateGrad | None, int]:
    """Return an edge as an entry of `next_functions`."""
    if edge is None:
        return None, 0
    if isinstance(edge, tuple):
        return edge
    return _accumulators.setdefault(id(edge), AccumulateGrad(edge)), 0
