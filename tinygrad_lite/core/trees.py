"""Values nested in tuples, named tuples, lists and dicts."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any


def is_branch(value: Any) -> bool:
    """Tell whether a value is a tuple, named tuple, list or dict, and nothing more."""
    return type(value) in (tuple, list, dict) or (
        isinstance(value, tuple) and hasattr(value, "_make")
    )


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
    items = tree.values() if isinstance(tree, dict) else tree
    return [leaf for item in items for leaf in leaves(item, is_branch)]
