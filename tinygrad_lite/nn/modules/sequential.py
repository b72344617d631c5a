"""Modules in a chain."""

from __future__ import annotations

import operator
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, Self

from tinygrad_lite.nn.modules.sequence import ModuleSequence

__all__ = ["Sequential"]


class Sequential(ModuleSequence):
    """Calls its modules in turn, each on the output of the last. An `OrderedDict` names them.

    Shapes: the first module's input -> the last one's output.

    >>> model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 3))
    >>> model(torch.ones(32, 4)).shape, model[1]
    (torch.Size([32, 3]), ReLU())
    """

    def __init__(self, *modules: Any) -> None:
        super().__init__()
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            self.extend(modules)

    def forward(self, input: Any) -> Any:
        for module in self._modules.values():
            input = module(input)  # type: ignore[misc]
        return input

    def _sliced(self, part: slice) -> Self:
        return type(self)(OrderedDict(list(self._modules.items())[part]))

    def __add__(self, other: Sequential) -> Sequential:
        return Sequential(*self, *other)

    def __mul__(self, times: int) -> Sequential:
        if operator.index(times) < 1:
            raise ValueError(f"a Sequential can be repeated once or more, got {times}")
        return Sequential(*list(self) * times)

    __rmul__ = __mul__
