"""The text of the LLVM module that is being written. Only one is written at a time."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Hashable, Iterator
from typing import Any


class Block:
    """Instructions that run in a row. More can be added even after its last jump is known."""

    def __init__(self) -> None:
        self.label = code.new_name()
        self.phis: dict[str, tuple[str, list[str]]] = {}  # name: (type, incoming values)
        self.lines: list[str] = []
        self.end = "unreachable"
        code.blocks.append(self)

    def jump(self, target: Block) -> None:
        """End by going to `target`."""
        self.end = f"br label {target.label}"

    def __str__(self) -> str:
        phis = [
            f"{name} = phi {kind} {', '.join(ways)}" for name, (kind, ways) in self.phis.items()
        ]
        return "\n".join([f"{self.label[1:]}:", *phis, *self.lines, self.end])


class Module:
    """Finished definitions, and the blocks of the function that is being written."""

    block: Block  # where instructions go

    @contextlib.contextmanager
    def afresh(self) -> Iterator[None]:
        """Write a new module, then resume any other, as a finalizer may need a kernel."""
        interrupted = dict(vars(self))
        self.definitions: dict[str, str] = {}
        self.subroutines: dict[Hashable, Any] = {}
        self.blocks: list[Block] = []
        self.scratch_bytes = 0
        self._numbers = itertools.count()
        try:
            yield
        finally:
            self.__dict__ = interrupted

    def new_name(self) -> str:
        """Return an unused name for a value or a block."""
        return f"%v{next(self._numbers)}"

    def do(self, instruction: str) -> None:
        """Add an instruction that has no result."""
        self.block.lines.append(instruction)

    def compute(self, instruction: str, block: Block | None = None) -> str:
        """Add an instruction, and return the name of its result."""
        name = self.new_name()
        (block or self.block).lines.append(f"{name} = {instruction}")
        return name

    def branch(self, condition: object) -> tuple[Block, Block]:
        """End the present block, and return new ones for a true and a false condition."""
        yes, no = Block(), Block()
        self.block.end = f"br {condition}, label {yes.label}, label {no.label}"
        return yes, no

    def __repr__(self) -> str:
        return "code"  # without an address, which would change the cache's keys


code = Module()
