import collections
import dataclasses

import tinygrad_lite as tl
from tinygrad_lite.core import trees

Pair = collections.namedtuple("Pair", "first second")


def test_a_mapped_tree_keeps_its_form():
    tree = {"a": [1, Pair(2, (3,))], "size": tl.Size([4])}
    assert trees.leaves(tree) == [1, 2, 3, tl.Size([4])]
    mapped = trees.map_leaves(lambda x: x * 2, tree)
    assert mapped == {"a": [2, Pair(4, (6,))], "size": (4, 4)}
    assert type(mapped["a"][1]) is Pair
    assert tree["a"][0] == 1


def test_tensors_are_found_in_containers_of_any_kind():
    output = dataclasses.make_dataclass("Output", ["logits", "extra"])
    x, y = tl.zeros(1), tl.ones(1)
    tree = [output(x, collections.UserDict(state=(None, y))), output, "text"]
    assert [*map(id, trees.tensors_in(tree))] == [id(x), id(y)]
    assert [path for path, _ in trees.named_tensors(tree)] == ["[0].logits", "[0].extra[state][1]"]
