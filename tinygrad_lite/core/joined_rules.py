"""Running all of a node's rules, and undoing broadcasting, in one native call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tinygrad_lite.core.builtin_ops import SUM_TO
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine

if TYPE_CHECKING:
    from tinygrad_lite.core.graph import Node
    from tinygrad_lite.core.plan import Plan

_CHEAPER_TO_COPY = 1024  # elements, than for Python to make a view of them and keep track of it
_LARGE = 1 << 16  # bytes. One call holds every rule's scratch space at once, and saves little


def join_rules(plan: Plan, node: Node, grad: Any, shapes: Sequence[tuple[int, ...]]) -> Any:
    """Return that call, or False unless the rules only launch kernels.

    `shapes` are those of the inputs that get a gradient.
    """

    def state_launches(planner: Planner, grad: Any, *saved: Any) -> Any:
        try:
            parts = plan.run_rules(node.edges, grad, saved)
            for position, shape in zip(plan.positions, shapes, strict=True):
                part = parts[position]
                if part.shape != shape:
                    parts[position] = SUM_TO(part, shape)
                elif part.size <= _CHEAPER_TO_COPY and part.is_view:
                    parts[position] = copies.copy(part)
        except (AttributeError, TypeError):  # something that a buffer cannot do
            return None
        return tuple(parts)

    if grad.nbytes >= _LARGE:
        return False
    routine: Routine[Any] = Routine(plan=state_launches)
    routine.operand_types = plan.op.routine.operand_types
    joined = routine.choose([grad, *node.saved])
    return joined is not routine.plain and joined
