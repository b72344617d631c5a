"""Finding in bytecode what each line reads: `self.config["rate"]` is a name and two links."""

from __future__ import annotations

import dis
import functools
from collections import defaultdict
from types import CodeType
from typing import Any, NamedTuple

_SCOPES = {"GLOBAL": "global", "NAME": "global", "DEREF": "cell", "FAST": "local"}
_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT")
_CALLS = ("PRECALL", "CALL")
_SILENT = ("EXTENDED_ARG", "NOP", "PUSH_NULL")


class Link(NamedTuple):
    """An attribute, or an item under a constant key."""

    is_attribute: bool
    key: Any


class Read(NamedTuple):
    """A variable in some scope and the links that follow it.

    In the scope "attribute", the name is read from an object that only running the line reveals.
    """

    scope: str
    name: str
    links: list[Link]


@functools.lru_cache(maxsize=4096)
def reads_by_line(code: CodeType, filename: str) -> dict[int | None, list[Read]]:
    """List what each line reads. `filename` tells apart code objects that compare equal."""
    reads: defaultdict[int | None, list[Read]] = defaultdict(list)
    assigned: defaultdict[int | None, set[str]] = defaultdict(set)
    listed = dis.get_instructions(code)
    instructions = [x for x in listed if x.opname not in _SILENT or x.is_jump_target]
    links: list[Link] | None = None
    previous_line = None
    for at, each in enumerate(instructions):
        line, (verb, _, rest) = each.positions and each.positions.lineno, each.opname.partition("_")
        if each.is_jump_target or line != previous_line:
            links = None
        previous_line, ahead = line, instructions[at + 1 : at + 6]
        names = each.argval if isinstance(each.argval, tuple) else (each.argval,)
        scope = _scope_of(each)

        if scope is not None and verb in ("LOAD", "STORE", "DELETE"):
            if verb != "LOAD":
                assigned[line].update(names)
            # From Python 3.13 one instruction may take two variables. Links follow the second.
            reads[line] += [Read(scope, first, []) for first in names[:-1]]
            links = []
            if name := _constant_attribute(each, ahead):
                reads[line].append(Read("attribute", name, []))
                if owner_scope := _scope_of(ahead[0]):  # where the attribute may be absent
                    reads[line].append(Read(owner_scope, ahead[0].argval, [Link(True, name)]))
            else:
                reads[line].append(Read(scope, names[-1], links))
            # A variable is looked up when its line starts, which is too early if the line sets it.
            if names[-1] in assigned[line] or rest == "NAME":
                links = None
        elif rest in ("ATTR", "METHOD", "SUPER_ATTR") or each.opname == "IMPORT_FROM":
            if links is None or rest == "SUPER_ATTR":
                links = None
                reads[line].append(Read("attribute", each.argval, []))
            else:
                links.append(Link(True, each.argval))
            links = links if verb == "LOAD" else None
        elif links is not None and each.opname in _CONSTANTS and _is_subscript(ahead[0]):
            links.append(Link(False, each.argval))
        elif not (_is_subscript(each) and instructions[at - 1].opname in _CONSTANTS):
            links = None
            if each.opname == "IMPORT_NAME":
                reads[line].append(Read("module", each.argval, []))
            elif each.opname == "MATCH_CLASS":
                reads[line].append(Read("attribute", "__dict__", []))
    return dict(reads)


def _scope_of(instruction: dis.Instruction) -> str | None:
    return next((_SCOPES[word] for word in instruction.opname.split("_") if word in _SCOPES), None)


def _is_subscript(instruction: dis.Instruction) -> bool:
    return instruction.opname == "BINARY_SUBSCR" or (instruction.opname, instruction.argrepr) == (
        "BINARY_OP",
        "[]",
    )


def _constant_attribute(first: dis.Instruction, ahead: list[dis.Instruction]) -> str | None:
    """Return the name in a call such as `getattr(self, "name", None)`, if `first` starts one."""
    if first.opname == "LOAD_GLOBAL" and first.argval in ("getattr", "hasattr") and len(ahead) > 3:
        owner, name, *rest = ahead
        call, count = (rest[1], 3) if rest[0].opname in _CONSTANTS else (rest[0], 2)
        if owner.opname.startswith("LOAD_") and name.opname == "LOAD_CONST":
            if call.opname in _CALLS and call.arg == count and isinstance(name.argval, str):
                return name.argval
    return None
