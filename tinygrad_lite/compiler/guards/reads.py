"""Finding in bytecode what each line reads: `self.config["rate"]` is a name and two links."""

from __future__ import annotations

import dis
import functools
import itertools
from collections import defaultdict
from types import CodeType
from typing import Any, NamedTuple

from tinygrad_lite.compiler.guards.purity import words

TESTED_PYTHONS = ((3, 11), (3, 12), (3, 13), (3, 14), (3, 15))

_VARIABLES = {
    "global": words("LOAD_GLOBAL STORE_GLOBAL DELETE_GLOBAL LOAD_NAME"),
    "cell": words("LOAD_DEREF STORE_DEREF DELETE_DEREF"),
    "local": words("""LOAD_FAST LOAD_FAST_BORROW LOAD_FAST_CHECK LOAD_FAST_AND_CLEAR STORE_FAST
        DELETE_FAST STORE_NAME"""),
}
_SCOPES = {opname: scope for scope, opnames in _VARIABLES.items() for opname in opnames}
_ATTRIBUTES = words("LOAD_ATTR LOAD_METHOD STORE_ATTR DELETE_ATTR LOAD_SUPER_ATTR IMPORT_FROM")
_CONSTANTS = words("LOAD_CONST LOAD_SMALL_INT LOAD_COMMON_CONSTANT")
_SILENT = words("EXTENDED_ARG NOP PUSH_NULL NOT_TAKEN")
_PAIRS = {
    "LOAD_FAST_LOAD_FAST": ("LOAD_FAST", "LOAD_FAST"),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": ("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST"),
    "STORE_FAST_STORE_FAST": ("STORE_FAST", "STORE_FAST"),
}
# These work on values that are on the stack, which were guarded when they were read.
_ON_THE_STACK = words("""
    BEFORE_WITH BINARY_OP BINARY_SLICE BINARY_SUBSCR BUILD_CONST_KEY_MAP BUILD_LIST BUILD_MAP
    BUILD_SET BUILD_SLICE BUILD_STRING BUILD_TUPLE CALL CALL_FUNCTION_EX CALL_INTRINSIC_1 CALL_KW
    CHECK_EG_MATCH CHECK_EXC_MATCH CLEANUP_THROW COMPARE_OP CONTAINS_OP CONVERT_VALUE COPY
    COPY_FREE_VARS DELETE_SUBSCR DICT_MERGE DICT_UPDATE END_FOR END_SEND FORMAT_SIMPLE FORMAT_VALUE
    FORMAT_WITH_SPEC FOR_ITER GET_ITER GET_LEN GET_YIELD_FROM_ITER IS_OP JUMP_BACKWARD
    JUMP_BACKWARD_NO_INTERRUPT JUMP_FORWARD JUMP_IF_FALSE_OR_POP JUMP_IF_TRUE_OR_POP KW_NAMES
    LIST_APPEND LIST_EXTEND LIST_TO_TUPLE LOAD_ASSERTION_ERROR LOAD_CLOSURE LOAD_SPECIAL MAKE_CELL
    MAKE_FUNCTION MAP_ADD MATCH_KEYS MATCH_MAPPING MATCH_SEQUENCE POP_EXCEPT POP_ITER
    POP_JUMP_BACKWARD_IF_FALSE POP_JUMP_BACKWARD_IF_NONE POP_JUMP_BACKWARD_IF_NOT_NONE
    POP_JUMP_BACKWARD_IF_TRUE POP_JUMP_FORWARD_IF_FALSE POP_JUMP_FORWARD_IF_NONE
    POP_JUMP_FORWARD_IF_NOT_NONE POP_JUMP_FORWARD_IF_TRUE POP_JUMP_IF_FALSE POP_JUMP_IF_NONE
    POP_JUMP_IF_NOT_NONE POP_JUMP_IF_TRUE POP_TOP PRECALL PUSH_EXC_INFO RAISE_VARARGS RERAISE RESUME
    RETURN_CONST RETURN_GENERATOR RETURN_VALUE SEND SET_ADD SET_FUNCTION_ATTRIBUTE SET_UPDATE
    STORE_SLICE STORE_SUBSCR SWAP TO_BOOL UNARY_INVERT UNARY_NEGATIVE UNARY_NOT UNARY_POSITIVE
    UNPACK_EX UNPACK_SEQUENCE WITH_EXCEPT_START YIELD_VALUE""")
_ACCESSORS = words("getattr hasattr setattr delattr vars")


class Link(NamedTuple):
    """An attribute, or an item under a constant key."""

    is_attribute: bool
    key: Any


class Read(NamedTuple):
    """A variable in some scope and the links that follow it.

    In the scope "attribute", the name is read from an object that only running the line reveals.
    In "accessor" it is a builtin such as `getattr`, whose work is listed as a link. In "module" it
    is imported, and in "unknown" it is an instruction that is not understood.
    """

    scope: str
    name: str
    links: list[Link]


class _Instruction(NamedTuple):
    opname: str
    value: Any
    line: int | None
    is_target: bool = False  # of a jump
    pushes: int = 0  # less what it pops


@functools.lru_cache(maxsize=4096)
def can_catch(code: CodeType) -> bool:
    """Tell whether code has a `try` or a `with`."""
    return any(each.opname == "PUSH_EXC_INFO" for each in dis.get_instructions(code))


@functools.lru_cache(maxsize=4096)
def reads_by_line(code: CodeType, filename: str) -> dict[int | None, list[Read]]:
    """List what each line reads. `filename` tells apart code objects that compare equal."""
    reads: defaultdict[int | None, list[Read]] = defaultdict(list)
    assigned: defaultdict[int | None, set[str]] = defaultdict(set)
    instructions = _instructions(code)
    links: list[Link] | None = None
    for at, (opname, value, line, is_target, _) in enumerate(instructions):
        if is_target or line != instructions[at - 1].line:
            links = None
        if opname in _SCOPES:
            if not opname.startswith("LOAD"):
                assigned[line].add(value)
            reads[line].append(Read(_SCOPES[opname], value, links := []))
            # A variable is looked up when its line starts, which is too early if the line sets it.
            if value in assigned[line] or opname.endswith("NAME"):
                links = None
        elif opname in _ATTRIBUTES:
            if links is None or opname == "LOAD_SUPER_ATTR":
                links = None
                reads[line].append(Read("attribute", value, []))
            else:
                links.append(Link(True, value))
            links = links if opname.startswith("LOAD") else None
        elif opname == "ITEM" and links is not None:
            links.append(Link(False, value))
        else:
            links = None
            if opname == "ACCESSOR":
                reads[line].append(Read("accessor", value, []))
            elif opname == "IMPORT_NAME":
                reads[line].append(Read("module", value, []))
            elif opname == "MATCH_CLASS":
                reads[line].append(Read("attribute", "__dict__", []))
            elif opname not in {"ITEM", *_ON_THE_STACK, *_CONSTANTS, *_SILENT}:
                reads[line].append(Read("unknown", opname, []))
    return dict(reads)


def _instructions(code: CodeType) -> list[_Instruction]:
    """Return the bytecode in one form for all Pythons, with `a["b"]` as one ITEM instruction."""
    listed: list[_Instruction] = []
    for each in dis.get_instructions(code):
        opname, line = each.opname, each.positions.lineno if each.positions else None
        is_target, pushes = each.is_jump_target, dis.stack_effect(each.opcode, each.arg)
        is_subscript = opname == "BINARY_SUBSCR" or (opname, each.argrepr) == ("BINARY_OP", "[]")
        if opname in _PAIRS:
            for part, name in zip(_PAIRS[opname], each.argval, strict=True):
                listed.append(
                    _Instruction(part, name, line, is_target, 1 if "LOAD" in part else -1)
                )
                is_target = False
        elif is_subscript and not is_target and listed[-1].opname in _CONSTANTS:
            listed[-1] = listed[-1]._replace(opname="ITEM", pushes=0)
        elif opname not in _SILENT or is_target:
            listed.append(_Instruction(opname, each.argval, line, is_target, pushes))
        elif listed:
            listed[-1] = listed[-1]._replace(pushes=listed[-1].pushes + pushes)
    for at in reversed(range(len(listed))):
        if listed[at].opname == "LOAD_GLOBAL" and listed[at].value in _ACCESSORS:
            _rewrite_accessor(listed, at)
    return listed


def _rewrite_accessor(listed: list[_Instruction], at: int) -> None:
    """Make `getattr(a.b, "c")` read `a.b.c`, and `getattr(a.b, name)` read `a.b.__dict__`."""
    if listed[at].pushes != 2 or listed[at + 1].opname not in _SCOPES or listed[at + 1].pushes != 1:
        return  # it is not called, or not on a variable
    end = at + 2
    while listed[end].opname in ("LOAD_ATTR", "ITEM") and not listed[end].pushes:
        end += 1
    # The height of the stack shows whether an argument reaches the call as it was loaded.
    heights = list(itertools.accumulate((each.pushes for each in listed[end:]), initial=1))[1:]
    call = next((place for place, height in enumerate(heights) if height < 2), None)
    if call is None or heights[call] > 0 or listed[end + call].opname not in ("PRECALL", "CALL"):
        return
    if any(each.is_target or "JUMP" in each.opname for each in listed[at + 1 : end + call + 1]):
        return
    second = listed[end]
    is_whole = all(height > 2 for height in heights[1:call])
    is_named = second.opname == "LOAD_CONST" and isinstance(second.value, str) and is_whole
    name = second.value if is_named else "__dict__"
    listed[at] = listed[at]._replace(opname="ACCESSOR")
    listed.insert(end, _Instruction("LOAD_ATTR", name, listed[end - 1].line))
