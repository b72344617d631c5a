"""Taking back a replay that met an error, so that the call can be made eagerly instead."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tinygrad_lite.compiler.capture import Capture
from tinygrad_lite.compiler.trace import Step

_MOST_ELEMENTS = 1 << 14  # that are worth copying in each call, only to leave a tidier error


class Undo:
    """Saves what is overwritten or drawn before the last step that can raise.

    `places` says where a replay loads each input that it writes to.
    """

    def __init__(
        self, capture: Capture, steps: Sequence[Step], places: dict[int, int], at_any_cost: bool
    ) -> None:
        trace = capture.trace
        risky = [at for at, step in enumerate(steps) if step.may_raise or not step.pure]
        early = steps[: risky[-1] + 1] if risky else ()
        roots = {trace.root(slot) for step in early for slot in step.writes}
        roots &= {*trace.fixed, *places}
        self._fixed = [trace.fixed[slot] for slot in roots - places.keys()]
        self._places = [places[slot] for slot in roots & places.keys()]
        self._generators = capture.generators
        size = sum(trace.layouts[slot].size for slot in roots)
        self.is_possible = at_any_cost or size <= _MOST_ELEMENTS
        self.is_needed = self.is_possible and bool(roots or self._generators)

    def save(self, loaded: list[Any]) -> Any:
        """Return the present state of those arrays and generators."""
        twisters = [generator._twister for generator in self._generators]
        arrays = [*self._fixed, *(loaded[at] for at in self._places), *(x.state for x in twisters)]
        return [(x, x.copy()) for x in arrays], [(x, x.spare_normal) for x in twisters]

    def restore(self, saved: Any) -> None:
        """Put back what `save` returned."""
        for array, values in saved[0]:
            array[...] = values
        for twister, spare in saved[1]:
            twister.spare_normal = spare
