"""Values nested in tuples, named tuples, lists and dicts."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from tinygrad_lite.core.state import TensorState


def is_branch(value: Any) -> bool:
    """Tell whether a value is a tuple, named tuple, list or dict, and nothing more."""
    return type(value) in (tuple, list, dict) or (
        isinstance(value, tuple) and hasattr(value, "_make")
    )


def is_container(value: Any) -> bool:
    """Tell whether a value is any tuple, list, mapping or dataclass, which may not be rebuilt."""
    return isinstance(value, tuple | list | Mapping) or dataclasses.is_dataclass(type(value))


def children(tree: Any) -> Iterable[tuple[Any, Any]]:
    """Return a container's items, each with its key, index or field name."""
    if dataclasses.is_dataclass(tree):
        return [(x.name, getattr(tree, x.name, None)) for x in dataclasses.fields(tree)]
    return tree.items() if isinstance(tree, Mapping) else enumerate(tree)


def map_leaves(function: Callable[[Any], Any], tree: Any, is_branch: Any = is_branch) -> Any:
    """Return a tree of the same form, with a function applied to each value in it."""
    if not is_branch(tree):
        return function(tree)
    if isinstance(tree, dict):
        mapped = copy.copy(tree)
        for key, item in tree.items():
            mapped[key] = map_leaves(function, item, is_branch)
        return mapped
    return getattr(tree, "_make", type(tree))([map_leaves(function, x, is_branch) for x in tree])


def leaves(tree: Any, is_branch: Any = is_branch) -> list[Any]:
    """Return the values in a tree, in order."""
    if not is_branch(tree):
        return [tree]
    return [leaf for _, item in children(tree) for leaf in leaves(item, is_branch)]


def named_tensors(tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the tensors in containers of any kind, each with the subscripts that lead to it."""
    if isinstance(tree, TensorState):
        yield path, tree
    for key, item in children(tree) if is_container(tree) else ():
        step = f".{key}" if dataclasses.is_dataclass(tree) else f"[{key}]"
        yield from named_tensors(item, path + step)


def tensors_in(tree: Any) -> list[Any]:
    """Return the tensors in containers of any kind."""
    return [leaf for leaf in leaves(tree, is_container) if isinstance(leaf, TensorState)]
