"""`torch.utils._pytree`: taking nested containers apart, and putting them back together."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from tinygrad_lite.core import trees

PyTree = Context = Any


class _Node(NamedTuple):
    flatten_fn: Callable[[Any], tuple[list[Any], Any]]
    unflatten_fn: Callable[[Iterable[Any], Any], Any]


def _take_apart(tree: Any) -> tuple[list[Any], Any]:
    outline = trees.map_leaves(lambda _: None, tree, lambda node: node is tree)
    return [item for _, item in trees.children(tree)], outline


def _fill(items: Iterable[Any], outline: Any) -> Any:
    rest = iter(items)
    return trees.map_leaves(lambda _: next(rest), outline, lambda node: node is outline)


_BUILT_IN = _Node(_take_apart, _fill)
SUPPORTED_NODES: dict[type, _Node] = dict.fromkeys(
    (tuple, list, dict, OrderedDict, defaultdict), _BUILT_IN
)


def register_pytree_node(cls: type, flatten_fn: Any, unflatten_fn: Any, **for_export: Any) -> None:
    """Have instances of `cls` count as containers."""
    SUPPORTED_NODES[cls] = _Node(flatten_fn, unflatten_fn)


def _dict_flatten(tree: Any) -> tuple[list[Any], Any]:
    return list(tree.values()), list(tree)


def _dict_flatten_with_keys(tree: Any) -> tuple[list[Any], Any]:
    return list(tree.items()), list(tree)


def _dict_unflatten(values: Iterable[Any], keys: Any) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def _get_node_type(tree: Any) -> type:
    return tuple if isinstance(tree, tuple) and trees.is_branch(tree) else type(tree)


@dataclasses.dataclass
class TreeSpec:
    """The form of a tree. A leaf's has no `type`."""

    type: Any = None
    context: Any = None
    children_specs: list[TreeSpec] = dataclasses.field(default_factory=list)

    @property
    def num_leaves(self) -> int:
        """How many values the tree holds."""
        return 1 if self.type is None else sum(x.num_leaves for x in self.children_specs)


class LeafSpec(TreeSpec):
    """The form of a single value."""


def tree_flatten(tree: Any, is_leaf: Any = None) -> tuple[list[Any], TreeSpec]:
    """Return the values in a tree, in order, and its form."""
    kind = _get_node_type(tree)
    if kind not in SUPPORTED_NODES or (is_leaf and is_leaf(tree)):
        return [tree], LeafSpec()
    items, context = SUPPORTED_NODES[kind].flatten_fn(tree)
    parts = [tree_flatten(item, is_leaf) for item in items]
    leaves = [leaf for values, _ in parts for leaf in values]
    return leaves, TreeSpec(kind, context, [spec for _, spec in parts])


def _build(spec: TreeSpec, leaves: Iterator[Any]) -> Any:
    if spec.type is None:
        return next(leaves)
    items = [_build(child, leaves) for child in spec.children_specs]
    return SUPPORTED_NODES[spec.type].unflatten_fn(items, spec.context)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    """Undo `tree_flatten`."""
    leaves = list(leaves)
    if len(leaves) != treespec.num_leaves:
        raise ValueError(f"the tree holds {treespec.num_leaves} values, got {len(leaves)}")
    return _build(treespec, iter(leaves))


def tree_leaves(tree: Any, is_leaf: Any = None) -> list[Any]:
    """Return the values in a tree, in order."""
    return tree_flatten(tree, is_leaf)[0]


def tree_map(func: Callable[[Any], Any], tree: Any, *, is_leaf: Any = None) -> Any:
    """Return a tree of the same form, with `func` applied to each value."""
    leaves, spec = tree_flatten(tree, is_leaf)
    return tree_unflatten(map(func, leaves), spec)


def tree_map_only(kind: Any, func: Callable[[Any], Any], tree: Any) -> Any:
    """Apply `func` to the values that are instances of `kind`."""
    return tree_map(lambda leaf: func(leaf) if isinstance(leaf, kind) else leaf, tree)
