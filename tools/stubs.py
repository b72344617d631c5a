"""Writes the stubs that editors and type checkers read: `python tools/stubs.py`.

Many functions are made by others, or gain `out=` from a wrapper, and no annotation can say that.
So their signatures are read from the running library. Other names only point at their source.
"""

from __future__ import annotations

import ast
import builtins
import collections.abc
import importlib
import inspect
import re
import textwrap
import types
import typing
from collections import defaultdict
from pathlib import Path
from typing import Any

import tinygrad_lite
from tinygrad_lite import _typed_tensors
from tinygrad_lite._tensor.methods import Methods
from tinygrad_lite.compat.names import TABLE
from tinygrad_lite.ops.creation import Options

ROOT = Path(__file__).resolve().parents[1]
HEADER = "# Written by `python tools/stubs.py`. Do not edit.\n"
_LENIENCE = """\
# mypy: disable-error-code="overload-overlap, override"
# pyright: reportOverlappingOverload=false, reportIncompatibleMethodOverride=false
"""
_PRELUDE = """\
import builtins
from collections.abc import Sequence
from typing import Any, Literal, Self, overload
"""
NAMESPACES = ("", "linalg", "special", "nn.functional")
# The modules of `torch`, as `as_torch/` installs it, that type checkers can import.
TORCH_MODULES = """amp autograd distributed distributions func linalg multiprocessing nn
    nn.functional nn.init nn.parallel nn.parameter nn.utils nn.utils.rnn optim optim.lr_scheduler
    profiler special testing utils utils.checkpoint utils.data"""

_OFF, _SEVERAL = "Literal[False]", "tuple[Tensor, ...]"
_POOLS = "max_pool1d max_pool2d max_pool3d adaptive_max_pool1d adaptive_max_pool2d"
# Results that depend on the arguments. A call gets the first case whose narrower types it fits.
RESULTS: dict[str, list[tuple[dict[str, str], str]]] = {
    "max min": [({"dim": "Tensor | None", "axis": "None"}, "Tensor"), ({}, "ValuesAndIndices")],
    "median nanmedian": [({"dim": "None", "axis": "None"}, "Tensor"), ({}, "ValuesAndIndices")],
    "nonzero": [({"as_tuple": _OFF}, "Tensor"), ({}, _SEVERAL)],
    "unique unique_consecutive": [
        ({"return_inverse": _OFF, "return_counts": _OFF}, "Tensor"),
        ({}, _SEVERAL),
    ],
    "where": [({"input": "None", "other": "None"}, _SEVERAL), ({}, "Tensor")],
    "type": [({"dtype": "None"}, "str"), ({}, "Tensor")],
    f"{_POOLS} adaptive_max_pool3d fractional_max_pool2d fractional_max_pool3d": [
        ({"return_indices": _OFF}, "Tensor"),
        ({}, "tuple[Tensor, Tensor]"),
    ],
    "std var lp_pool1d lp_pool2d lp_pool3d gru_cell rnn_relu_cell rnn_tanh_cell": [({}, "Tensor")],
    "std_mean var_mean lstm_cell": [({}, "tuple[Tensor, Tensor]")],
}
_CASES = {name: cases for names, cases in RESULTS.items() for name in names.split()}
_IN_PLACE = re.compile(r"[a-z]\w*_|__i(?!nvert)\w+__")


def _is_plain(function: Any) -> bool:
    """Tell whether a function's source is a `def` at the top of a module."""
    return "." not in function.__code__.co_qualname


class _Stub:
    """Collects the lines of one stub, and the imports that they need."""

    def __init__(self, shadowed: typing.Iterable[str]) -> None:
        self.lines: list[str] = []
        self.imports: dict[str, set[str]] = defaultdict(set)
        self._shadowed = set(shadowed)

    def text(self) -> str:
        imports, everything = [], set().union(*self.imports.values())
        for module, names in sorted(self.imports.items()):
            needed = sorted(name for name in names if f"{name} as {name}" not in everything)
            imports += [f"from {module} import {', '.join(needed)}"] if needed else []
        return "\n".join([HEADER + _LENIENCE, _PRELUDE, *imports, "", *self.lines, ""])

    def written(self, hint: Any) -> str:
        origin, parts = typing.get_origin(hint), typing.get_args(hint)
        if origin in (types.UnionType, typing.Union):
            return " | ".join(map(self.written, parts))
        if origin is typing.Literal:
            return f"Literal[{', '.join(map(repr, parts))}]"
        if origin is not None:
            return f"{self.written(origin)}[{', '.join(map(self.written, parts))}]"
        if hint in (..., types.NoneType):
            return "..." if hint is ... else "None"
        name = hint.__name__
        if hasattr(builtins, name):
            return f"builtins.{name}" if name in self._shadowed else name
        if hint not in (Any, collections.abc.Sequence):
            home = "tinygrad_lite._tensor" if name == "Tensor" else hint.__module__
            self.imports[home].add(name)
        return str(name)

    def _parameters(self, function: Any, narrowed: dict[str, str], is_method: bool) -> str:
        hints = typing.get_type_hints(Options) | typing.get_type_hints(function)
        listed = list(inspect.signature(function).parameters.values())
        parts = ["self"] if is_method else []
        for each in listed[is_method:]:
            if each.name == "out" and is_method:
                continue
            if each.kind is each.KEYWORD_ONLY and not any(part[0] == "*" for part in parts):
                parts.append("*")
            stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
            kind = narrowed.get(each.name) or self.written(hints.get(each.name, Any))
            part = f"{stars}{each.name}: {kind}"
            if each.default is not each.empty:
                is_literal = isinstance(each.default, int | float | str | tuple | None)
                part += f" = {each.default!r}" if is_literal else " = ..."
            parts += [part, "/"] if each.kind is each.POSITIONAL_ONLY else [part]
        return ", ".join(parts)

    def define(self, name: str, function: Any, is_method: bool = False) -> None:
        """Write a function's signature, once for each kind of result."""
        returned = typing.get_type_hints(function)["return"]
        returned = tinygrad_lite.Tensor if returned is typing.Self else returned
        cases = _cases(name, function) or [({}, self.written(returned))]
        if is_method and _IN_PLACE.fullmatch(name):
            cases = [({}, "Self")]
        # Editors find the docstring of a `def` in its source. Others have to be repeated here.
        is_in_source = _is_plain(inspect.unwrap(function)) and not _IN_PLACE.fullmatch(name)
        doc = "" if is_in_source else inspect.cleandoc(function.__doc__ or "")
        doc = doc.partition("\n\n")[0] if is_method else doc
        end = "\n" if "\n" in doc else ""
        body = "\n" + textwrap.indent(f'r"""{doc}{end}"""', "    ") if doc else " ..."
        for narrowed, result in cases:
            if result == "ValuesAndIndices":
                self.imports["tinygrad_lite.ops.reductions"].add(result)
            parameters = self._parameters(function, narrowed, is_method)
            line = "@overload\n" * (len(cases) > 1) + f"def {name}({parameters}) -> {result}:{body}"
            self.lines.append(textwrap.indent(line, "    " * is_method))


def _cases(name: str, function: Any) -> Any:
    return None if function.__annotations__["return"] == "Tensor" else _CASES.get(name)


def _imported(module: Any) -> dict[str, tuple[str, str]]:
    """Return where each name that a module imports comes from, and what it is called there."""
    found = {}
    for node in ast.parse(inspect.getsource(module)).body:
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            if alias.name == "*":
                names = importlib.import_module(node.module).__all__
                found |= {name: (node.module, name) for name in names}
            else:
                found[alias.asname or alias.name] = (node.module, alias.name)
    return found


def _namespace(module: Any) -> str:
    homes = _imported(module)
    if module is tinygrad_lite:
        lazy = module._LAZY_FUNCTIONS.items()
        homes |= {name: (f"tinygrad_lite.{home}", name) for name, home in lazy}
    public = set(homes).union(getattr(module, "__all__", ()))
    stub = _Stub(public)
    if module is tinygrad_lite:
        submodules = module._LAZY_MODULES + module._LAZY_EXTRAS
        homes |= {name: ("tinygrad_lite", name) for name in submodules}
        public.update(submodules)
        stub.lines.append("__version__: str")
    for name in sorted(name for name in public if name[0] != "_"):
        value = getattr(module, name)
        home, there = homes.get(name, (None, None))
        if inspect.isfunction(value) and not _is_described(name, value, there):
            stub.define(name, value)
        elif name in _typed_tensors.__all__:
            stub.lines.append(f"{name} = Tensor")
        elif home:
            stub.imports[home].add(f"{name} as {name}")
        elif not inspect.ismodule(value):
            stub.lines.append(f"{name}: {stub.written(type(value))}")
    return stub.text()


def _is_described(name: str, function: Any, there: str | None) -> bool:
    """Tell whether importing a function from its home tells a type checker all about it."""
    return (
        there == name and _is_plain(function) and not (name.endswith("_") or _cases(name, function))
    )


def _methods() -> str:
    members = {name: x for kind in Methods.__mro__[-2::-1] for name, x in vars(kind).items()}
    stub = _Stub(members)
    stub.lines.append("class Methods:")
    for name, member in sorted(members.items()):
        if isinstance(member, property):
            stub.lines.append(f"    @property\n    def {name}(self) -> Tensor: ...")
        elif not inspect.isfunction(member):
            continue
        elif _is_plain(member) and not (_cases(name, member) or _IN_PLACE.fullmatch(name)):
            package, _, family = member.__globals__["__name__"].rpartition(".")
            stub.imports[package].add(f"{family} as _{family}")
            stub.lines.append(f"    {name} = _{family}.{member.__code__.co_name}")
        else:
            stub.define(name, member, is_method=True)
    return stub.text()


def _torch_stubs() -> dict[Path, str]:
    paths, stubs = TORCH_MODULES.split(), {}
    for path in ["", *paths]:
        ours = importlib.import_module(f"tinygrad_lite.{path}".rstrip("."))
        rows = [
            row.removeprefix(f"{path}.") for row in TABLE if row.startswith(path and f"{path}.")
        ]
        extra = {row.partition(".")[0] for row in rows if row}
        extra.update(TABLE[path].contents(path) if path in TABLE else ())
        lines = [f"{HEADER}from {ours.__name__} import *"]
        # What only `torch` has is known to exist, and no more.
        if extra := sorted(x for x in extra if x[0] != "_" and not hasattr(ours, x)):
            lines += ["from typing import Any", *(f"{name}: Any" for name in extra)]
        lines += [] if path else ["__version__: str"]
        is_package = not path or any(other.startswith(f"{path}.") for other in paths)
        file = Path(ROOT, "as_torch", "torch-stubs", *path.split("."), "__init__" * is_package)
        stubs[file.with_suffix(".pyi")] = "\n".join([*lines, ""])
    return stubs


def render() -> dict[Path, str]:
    """Return the text of each stub."""
    modules = [importlib.import_module(f"tinygrad_lite.{path}".rstrip(".")) for path in NAMESPACES]
    stubs = {Path(f"{module.__file__}i"): _namespace(module) for module in modules}
    return stubs | {Path(f"{inspect.getfile(Methods)}i"): _methods()} | _torch_stubs()


if __name__ == "__main__":
    for file, text in render().items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
