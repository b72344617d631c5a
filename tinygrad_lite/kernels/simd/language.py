"""Control flow for kernels.

A kernel is compiled by running it on `Lanes` and `Pointer`s, whose operators write instructions.
Python cannot overload `if`, `for` and `while`, so `inline` walks a function's statements itself,
and hands everything else back to Python:

- `if`, `and`, `or` and `not` become branches where the condition is known only at run time.
- `while` and `for ... in range` become loops. A `for` over anything else is unrolled.
- Where paths meet, a variable takes the widest of its types. It is undefined from there on if some
  path did not set it, or if no type holds all its values. Tuples are followed item by item;
  lists and other objects are not, so they must not be changed under a run-time condition.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import linecache
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from tinygrad_lite.kernels.simd.ir import Block, code
from tinygrad_lite.kernels.simd.lanes import (
    BIT,
    BYTE,
    FLOAT32,
    FLOAT64,
    INT64,
    Lanes,
    Pointer,
    call,
    lift,
    where,
    widest,
)

Function = TypeVar("Function", bound=Callable[..., Any])
Variables = dict[str, Any]
Path = tuple[Block, Variables]  # where a path ends, and what it has set

SCRATCH = Pointer("%scratch", BYTE)  # the last parameter of every function

_sources: dict[CodeType, list[str]] = {}


def inline(function: Function) -> Function:
    """Let `function` branch and loop on run-time values. Each call writes its code afresh."""
    # Read now, as the file may be replaced before the function is first compiled.
    filename = function.__code__.co_filename
    _sources[function.__code__] = linecache.getlines(filename, function.__globals__)

    @functools.wraps(function)
    def write(*arguments: Any, **keywords: Any) -> Any:
        return _Call(function, arguments, keywords).result()

    return cast(Function, write)


def subroutine(function: Function) -> Function:
    """Do as `inline`, but write the code once and call it. It returns one value at most."""
    body = inline(function)

    @functools.wraps(function)
    def write_call(*arguments: Any) -> Any:
        arguments = map_leaves(lift, arguments)
        key = function, _types(arguments)
        if key not in code.subroutines:
            name = code.new_name()[1:]
            code.subroutines[key] = name, define(name, body, arguments, "internal")
        return call(*code.subroutines[key], *_run_time_leaves(arguments), SCRATCH)

    return cast(Function, write_call)


def define(name: str, body: Callable[..., Any], like: Sequence[Any], linkage: str = "") -> Any:
    """Write a function whose parameters have the types in `like`. Return a result of its type."""
    outer = code.blocks, getattr(code, "block", None)
    code.blocks = []
    code.block = Block()
    arguments = map_leaves(_renamed, tuple(like))
    result = lift(body(*arguments))
    code.block.end = "ret void" if result is None else f"ret {result}"
    parameters = [*map(str, _run_time_leaves(arguments)), f"ptr noalias {SCRATCH.name}"]
    returned = "void" if result is None else result.type
    head = f"define {linkage} {returned} @{name}({', '.join(parameters)}) noinline nounwind"
    code.definitions[f"@{name}"] = "\n".join([f"{head} {{", *map(str, code.blocks), "}"])
    code.blocks, code.block = cast(Any, outer)
    return result


def map_leaves(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Apply `function` to the items of nested tuples, keeping the names of named ones."""
    if not isinstance(tree, tuple):
        return function(tree, *others)
    if not all(isinstance(other, tuple) and len(other) == len(tree) for other in others):
        raise TypeError(f"expected a tuple of {len(tree)} on every path")
    columns = zip(tree[:], *(other[:] for other in others), strict=True)
    return tuple.__new__(type(tree), [map_leaves(function, *column) for column in columns])


def _map_values(function: Callable[[Any], Any], variables: Variables) -> Variables:
    return {name: map_leaves(function, value) for name, value in variables.items()}


def _is_run_time(value: Any) -> bool:
    return isinstance(value, Lanes | Pointer)


def _run_time_leaves(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    map_leaves(leaves.append, tree)
    return list(filter(_is_run_time, leaves))


def _renamed(value: Any) -> Any:
    return value.named(code.new_name()) if _is_run_time(value) else value


def _types(tree: Any) -> Any:
    return map_leaves(lambda x: (x.type, x.element) if _is_run_time(x) else x, tree)


# Where paths meet.


def _common(first: Any, second: Any) -> Any:
    """Return the value if both are the same, and otherwise a new one that can hold either."""
    if first is second or (type(first) is type(second) is int and first == second):
        return first
    like = widest(first, second)
    if any(_is_run_time(x) and x.type != like.type and "<" in like.type for x in (first, second)):
        raise TypeError(f"one path gives {lift(first).type}, and another {lift(second).type}")
    return _renamed(like)


def _merged(paths: Sequence[Variables], strict: bool = False) -> Variables:
    merged = {}
    for name in paths[0]:
        with contextlib.suppress(*(() if strict else (KeyError, TypeError))):
            values = [path[name] for path in paths]
            merged[name] = functools.reduce(functools.partial(map_leaves, _common), values)
    return merged


def _connect(paths: Iterable[Path], target: Block, variables: Variables) -> None:
    """Lead the paths to `target`, where each variable takes the value that its path gave it."""

    def feed(phi: Any, value: Any) -> None:
        if _is_run_time(phi) and (phi is not value or phi.name in target.phis):
            incoming = f"[{phi.like(value).name}, {code.block.label}]"
            target.phis.setdefault(phi.name, (phi.type, []))[1].append(incoming)

    for block, values in paths:
        code.block = block
        block.jump(target)
        for name, variable in variables.items():
            map_leaves(feed, variable, values[name])
    code.block = target


def _join(paths: Sequence[Path], strict: bool = False) -> Variables:
    """Go on from where the paths meet, and return the variables there."""
    variables = _merged([values for _, values in paths], strict)
    if len(paths) > 1:
        _connect(paths, Block(), variables)
    else:
        code.block = paths[0][0]
    return variables


# Expressions that Python does not let an object overload.


def truth(value: Any) -> Any:
    """Return `bool(value)`, at run time if need be."""
    if not isinstance(value, Lanes):
        return bool(value)
    if value.count:
        raise TypeError(f"a condition must be one number, got {value.type}; use `where`")
    return value if value.element == BIT else value != 0


def _not(value: Any) -> Any:
    return ~truth(value) if isinstance(value, Lanes) else not value


def _choose(test: Any, chosen: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    if isinstance(test := truth(test), bool):
        return chosen() if test else otherwise()
    paths = []
    for block, evaluate in zip(code.branch(test), (chosen, otherwise), strict=True):
        code.block = block
        value = evaluate()
        paths.append((code.block, {"": value}))
    return _join(paths, strict=True)[""]


class _Range(NamedTuple):
    start: Any
    stop: Any
    step: Any = 1

    def __iter__(self) -> Iterator[Any]:
        raise TypeError("only a `for` statement can loop over a range that is known at run time")


_ON_RUN_TIME_VALUES: dict[Any, Any] = {
    range: lambda *bounds: _Range(*bounds) if len(bounds) > 1 else _Range(0, *bounds),
    min: lambda *values: functools.reduce(lambda a, b: where(b < a, b, a), values),
    max: lambda *values: functools.reduce(lambda a, b: where(b > a, b, a), values),
    bool: truth,
    math.sqrt: lambda x: (x if x.is_float else x.to(FLOAT64)).intrinsic("sqrt"),
    np.float32: lambda x: x.to(FLOAT32),
    **dict.fromkeys([float, np.float64], lambda x: x.to(FLOAT64)),
    **dict.fromkeys([int, np.int64], lambda x: x.to(INT64)),
}


def _apply(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if any(isinstance(argument, Lanes) for argument in arguments):
        function = _ON_RUN_TIME_VALUES.get(function, function)
    return function(*arguments, **keywords)


_HELPERS: Variables = {
    "<apply>": _apply,
    "<choose>": _choose,
    "<not>": _not,
    "<and>": lambda first, second: _choose(first, second, lambda: first),
    "<or>": lambda first, second: _choose(first, lambda: first, second),
}


class _Rewriter(ast.NodeTransformer):
    """Turns those expressions into calls of `_HELPERS`."""

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.Compare) and len(node.ops) > 1:  # a < b < c is a < b and b < c
            name = f"<{node.lineno}:{node.col_offset}:{len(node.ops)}>"
            middle = ast.NamedExpr(ast.Name(name, ast.Store()), node.comparators[0])
            rest = ast.Compare(ast.Name(name, ast.Load()), node.ops[1:], node.comparators[1:])
            both = [ast.Compare(node.left, node.ops[:1], [middle]), ast.copy_location(rest, node)]
            node = ast.copy_location(ast.BoolOp(ast.And(), cast(Any, both)), node)
        self.generic_visit(node)

        def helper(name: str, first: Any, *delayed: Any) -> Any:
            no_parameters = ast.arguments([], [], None, [], [], None, [])
            arguments = [first, *(ast.Lambda(no_parameters, each) for each in delayed)]
            return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), arguments, []), node)

        match node:
            case ast.Call():
                node.func, node.args = ast.Name("<apply>", ast.Load()), [node.func, *node.args]
            case ast.IfExp():
                return helper("<choose>", node.test, node.body, node.orelse)
            case ast.UnaryOp(op=ast.Not()):
                return helper("<not>", node.operand)
            case ast.BoolOp():
                name = "<and>" if isinstance(node.op, ast.And) else "<or>"
                return functools.reduce(lambda rest, x: helper(name, x, rest), node.values[::-1])
        return node


# Statements.


@functools.cache
def _parse(function: CodeType) -> list[ast.stmt]:
    first, lines = function.co_firstlineno, _sources[function]
    if not lines:
        raise OSError(f"compiling {function.co_name} needs its source, {function.co_filename}")
    text = "".join(inspect.getblock(lines[first - 1 :]))
    nested = text[0].isspace()
    tree: Any = ast.parse("\n" * (first - 1 - nested) + "if 1:\n" * nested + text).body[0]
    definition = tree.body[0] if nested else tree
    return [ast.fix_missing_locations(_Rewriter().visit(each)) for each in definition.body]


@functools.cache
def _bytecode(node: ast.AST, function: CodeType) -> CodeType:
    if isinstance(node, ast.stmt):
        compiled = compile(ast.Module([node], []), function.co_filename, "exec")
    elif isinstance(getattr(node, "ctx", None), ast.Store):  # the target of a `for`
        assignment = ast.Assign([cast(Any, node)], ast.Name("<item>", ast.Load()))
        return _bytecode(ast.fix_missing_locations(ast.copy_location(assignment, node)), function)
    else:
        compiled = compile(ast.Expression(cast(Any, node)), function.co_filename, "eval")
    return compiled.replace(co_name=function.co_name)


@functools.cache
def _assigned(node: ast.AST) -> list[str]:
    names = (x for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store))
    return sorted({name.id for name in names})


class _Loop(NamedTuple):
    names: list[str]
    continues: list[Path]
    breaks: list[Path]


class _Call:
    """Runs one call of an `inline` function. Methods tell whether any path goes on after them."""

    def __init__(self, function: Any, arguments: Sequence[Any], keywords: Variables) -> None:
        self.function: CodeType = function.__code__
        cells = zip(self.function.co_freevars, function.__closure__ or (), strict=True)
        given = inspect.signature(function).bind(*arguments, **keywords)
        given.apply_defaults()
        self.scope: Variables = function.__globals__ | _HELPERS
        for name in self.function.co_varnames:
            self.scope.pop(name, None)
        self.scope |= {name: cell.cell_contents for name, cell in cells} | given.arguments
        self.loops: list[_Loop] = []
        self.returns: list[Path] = []
        self.line = self.function.co_firstlineno

    def result(self) -> Any:
        try:
            if self.run(_parse(self.function)):
                self.returns.append((code.block, {"": None}))
            return _join(self.returns, strict=True)[""]
        except Exception as error:
            if isinstance(error, NameError) and error.name in self.function.co_varnames:
                error.add_note("A variable must be set, with one type, on every path to its use.")
            error.add_note(f"{self.function.co_filename}:{self.line}: in {self.function.co_name}")
            raise

    def evaluate(self, node: ast.AST) -> Any:
        return eval(_bytecode(node, self.function), self.scope)

    def path(self, names: list[str]) -> Path:
        return code.block, {name: self.scope[name] for name in names if name in self.scope}

    def enter(self, names: list[str], variables: Variables) -> None:
        for name in names:
            self.scope.pop(name, None)
        self.scope.update(variables)

    def join(self, names: list[str], paths: list[Path]) -> bool:
        if paths:
            self.enter(names, _join(paths))
        return bool(paths)

    def run(self, statements: list[ast.stmt]) -> bool:
        return all(self.statement(statement) for statement in statements)

    def statement(self, node: ast.stmt) -> bool:
        self.line = node.lineno
        match node:
            case ast.If():
                return self.branch(node)
            case ast.For(orelse=[]):
                return self.for_loop(node)
            case ast.While(orelse=[]):
                return self.loop(node, _assigned(node), lambda: self.evaluate(node.test))
            case ast.For() | ast.While():
                raise SyntaxError("a kernel's loop cannot have an `else`")
            case ast.Return():
                value = node.value and self.evaluate(node.value)
                self.returns.append((code.block, {"": value}))
            case ast.Break():
                self.loops[-1].breaks.append(self.path(self.loops[-1].names))
            case ast.Continue():
                self.loops[-1].continues.append(self.path(self.loops[-1].names))
            case _:
                self.evaluate(node)
                return True
        return False

    def branch(self, node: ast.If) -> bool:
        if isinstance(test := truth(self.evaluate(node.test)), bool):
            return self.run(node.body if test else node.orelse)
        names, paths = _assigned(node), []
        _, before = self.path(names)
        for block, body in zip(code.branch(test), (node.body, node.orelse), strict=True):
            code.block = block
            self.enter(names, before)
            if self.run(body):
                paths.append(self.path(names))
        return self.join(names, paths)

    def iterate(
        self, node: ast.For | ast.While, names: list[str], breaks: list[Path]
    ) -> list[Path]:
        """Write a loop's body once, and return the paths to its next turn."""
        self.loops.append(loop := _Loop(names, [], breaks))
        if isinstance(node, ast.For):
            self.evaluate(node.target)
        if self.run(node.body):
            loop.continues.append(self.path(names))
        return self.loops.pop().continues

    def for_loop(self, node: ast.For) -> bool:
        items, names = self.evaluate(node.iter), _assigned(node)
        if not isinstance(items, range | _Range):
            breaks: list[Path] = []
            for self.scope["<item>"] in items:
                if not self.join(names, self.iterate(node, names, breaks)):
                    return self.join(names, breaks)
            return self.join(names, [*breaks, self.path(names)])

        counter, stop, step = f"<{node.lineno}>", items.stop, items.step
        if any(lift(x).is_float or lift(x).count for x in (items.start, stop, step)):
            raise TypeError("the bounds of a range must be integers")
        self.scope[counter] = lift(items.start).to(INT64)

        def advance() -> Any:
            index = self.scope["<item>"] = self.scope[counter]
            self.scope[counter] = index.new(f"add nsw {index}, {index.like(step).name}")
            if isinstance(step, int):
                return index < stop if step > 0 else index > stop
            return where(step > 0, index < stop, (step < 0) & (index > stop))

        return self.loop(node, [*names, counter], advance)

    def loop(self, node: ast.For | ast.While, names: list[str], test: Callable[[], Any]) -> bool:
        entry = self.path(names)
        like, blocks, returns = _map_values(lift, entry[1]), len(code.blocks), len(self.returns)
        while True:
            variables, breaks = _map_values(_renamed, like), []
            _connect([entry], head := Block(), variables)
            self.enter(names, variables)
            if (condition := truth(test())) is not True:
                code.block, leaving = code.branch(lift(condition))
                breaks.append((leaving, self.path(names)[1]))
            continues = self.iterate(node, names, breaks)
            like = _merged([variables, *(values for _, values in continues)])
            if _map_values(_types, like) == _map_values(_types, variables):
                _connect(continues, head, variables)
                return self.join(names, breaks)
            # The body widened a variable, so it has to be written again.
            del code.blocks[blocks:], self.returns[returns:]
