from collections import OrderedDict, defaultdict, namedtuple

import pytest

from tinygrad_lite.compat import pytree

Point = namedtuple("Point", "x y")
TREE = {"b": [1, (2, None)], "a": OrderedDict(p=Point(3, [])), "c": defaultdict(list, k="text")}


def test_trees_are_taken_apart_as_by_pytorch(real_torch):
    theirs = real_torch.utils._pytree
    assert pytree.tree_leaves(TREE) == theirs.tree_leaves(TREE)
    assert repr(pytree.tree_map(str, TREE)) == repr(theirs.tree_map(str, TREE))


def test_the_wrong_number_of_leaves_is_refused():
    with pytest.raises(ValueError, match="holds 5 values, got 1"):
        pytree.tree_unflatten([1], pytree.tree_flatten(TREE)[1])


def test_only_a_leaf_has_a_leaf_spec():
    assert pytree.tree_flatten(1)[1] == pytree.LeafSpec()
    assert not isinstance(pytree.tree_flatten([1])[1], pytree.LeafSpec)
