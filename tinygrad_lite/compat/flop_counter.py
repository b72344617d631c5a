"""`torch.utils.flop_counter`, from which Lightning fills a column of every model's summary."""

from __future__ import annotations

import contextlib
import inspect
from collections import Counter, defaultdict
from typing import Any, NoReturn

from tinygrad_lite.core.observers import Listener, observing
from tinygrad_lite.core.op import Op
from tinygrad_lite.nn import Module
from tinygrad_lite.profiler.flops import flops_of


def _running_modules() -> set[str]:
    """Name the modules that are being called, by their paths from the outermost."""
    frame, owners = inspect.currentframe(), []
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "forward" and isinstance(frame.f_locals.get("self"), Module):
            owners.append(frame.f_locals["self"])
    named = owners[-1].named_modules(prefix=type(owners[-1]).__name__) if owners else ()
    return {name for name, module in named if any(module is owner for owner in owners)}


class FlopCounterMode(Listener):
    """Counts the arithmetic of matrix products and convolutions in a block's forward passes."""

    def __init__(self, mods: None = None, depth: int = 2, display: bool = True) -> None:
        super().__init__(self._count)
        self.depth, self.display = depth, display
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._block = contextlib.ExitStack()

    def _count(self, op: Op, arguments: tuple[Any, ...], output: Any) -> None:
        if flops := flops_of(op, arguments, output):
            for name in ("Global", *_running_modules()):
                self._counts[name][op.name] += flops

    def pull_back(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuse, rather than give too low a count."""
        raise NotImplementedError("FlopCounterMode counts forward passes only")

    def get_flop_counts(self) -> dict[str, dict[str, int]]:
        """Return the counts by module, then by op."""
        return {name: dict(counts) for name, counts in self._counts.items()}

    def get_total_flops(self) -> int:
        """Return the sum over all ops."""
        return self._counts["Global"].total()

    def __enter__(self) -> FlopCounterMode:
        self._counts.clear()
        self._block.enter_context(observing(self))
        return self

    def __exit__(self, *error: Any) -> None:
        self._block.close()
        for name, counts in sorted(self._counts.items()) if self.display else ():
            if name.count(".") < self.depth:
                print(f"{name}: {counts.total():,} FLOP")
