"""Running with packed weights for as long as the weights are known to be unchanged."""

from __future__ import annotations

import copy
import mmap
from collections.abc import Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler.runtime.program import Program
from tinygrad_lite.compiler.trace.packing import Packing, is_layer
from tinygrad_lite.compiler.trace.steps import Step, Trace
from tinygrad_lite.core.loans import is_on_loan
from tinygrad_lite.core.modes import quiet
from tinygrad_lite.kernels import settings

_CALLS_TO_PAY = 64  # about how many it takes to win back the time of packing


def _is_private(tensor: Tensor) -> bool:
    """Tell whether every write to a tensor's memory would change its counter."""
    link: Any = tensor._array
    while link is not None and not isinstance(link, mmap.mmap):
        link = link.obj if type(link) is memoryview else getattr(link, "base", None)
    return link is None and not is_on_loan(tensor)


class Inference:
    """Stands in for `plain`, a program that writes to nothing outside and finds no gradient."""

    def __init__(
        self,
        plain: Program,
        trace: Trace,
        steps: Sequence[Step],
        constants: dict[int, Any],
        slots: tuple[Sequence[int], Sequence[int]],  # the inputs and the outputs
        weights: dict[int, Tensor],
    ) -> None:
        self._plain, self._trace, self._steps, self._constants = plain, trace, steps, constants
        self._slots, self._weights = slots, weights
        self._packed: Program | None = None
        self._counters: list[Any] | None = None  # as they were when last seen to change
        self._calls = self._patience = 0  # since then, and how many to wait before packing

    @staticmethod
    def suits(trace: Trace, steps: Sequence[Step]) -> bool:
        """Tell whether there is anything to pack."""
        return settings.enabled and any(is_layer(trace, step) for step in steps)

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        """Return the results for these inputs."""
        counters = [tensor._version_counter for tensor in self._weights.values()]
        if counters != self._counters:
            if self._packed is not None:  # weights that keep changing are packed ever more rarely
                paid = self._calls - self._patience >= _CALLS_TO_PAY
                self._patience = 0 if paid else min(4 * self._patience + 4, 16 * _CALLS_TO_PAY)
            self._packed, self._calls = None, 0
            self._counters = copy.deepcopy(counters)
        self._calls += 1
        if self._packed is None and self._calls > self._patience:
            self._packed = quiet().run(self._pack)
        return (self._packed or self._plain).run(inputs)

    def _pack(self) -> Program:
        (inputs, outputs), constants = self._slots, self._constants
        frozen = [slot for slot, tensor in self._weights.items() if _is_private(tensor)]
        packing = Packing(self._trace, self._steps, outputs, constants, frozen)
        return Program(packing.trace, packing.steps, constants, inputs, outputs)
