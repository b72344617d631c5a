"""Where plans are kept: a tree that a call walks down, one part of its signature at a time.

Missing branches grow as they are asked for, and a plan lies under the key None. Once the tree
has outgrown its budget it is dropped whole, so a hit has no bookkeeping to do.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

BUDGET = 32 << 20  # in bytes
_BRANCH_BYTES = 400

WHOLE = frozenset({bool, int, str})  # options of these types are their own keys
_END = object()  # of a tuple or a list

_used = 0


def charge(size: int) -> None:
    """Count bytes that the tree is about to keep alive."""
    global _used
    _used += size
    if _used > BUDGET:
        clear()


def clear() -> None:
    """Forget every plan. One that another thread is still making will not be kept."""
    global _used
    root.clear()
    _used = 0


def _branch() -> defaultdict[Any, Any]:
    charge(_BRANCH_BYTES)
    return defaultdict(_branch)


root: defaultdict[Any, Any] = defaultdict(_branch)


def by_option(branch: Any, value: Any) -> Any:
    """Walk on by an option's value, once its type has been taken.

    This tells 1 from 1.0 and True, and 0.0 from -0.0, however deep they lie.
    """
    if isinstance(value, (tuple, list)):
        for item in value:
            if (kind := type(item)) is int:
                branch = branch[item]
            else:
                branch = branch[kind][item] if kind in WHOLE else by_option(branch[kind], item)
        return branch[_END]
    if isinstance(value, float):
        return branch[value.hex()]
    if type(value) is slice:
        return by_option(branch, (value.start, value.stop, value.step))
    return branch if value is None else branch[value]
