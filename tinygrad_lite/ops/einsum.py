"""Einstein summation, planned once for each equation and set of shapes.

Operands are multiplied in pairs, the pair with the smallest result first. Each pair becomes one
batched matrix product, or a broadcast product when it sums over nothing.
"""

from __future__ import annotations

import functools
import itertools
import math
import re
import string
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import TensorState, array_of
from tinygrad_lite.ops.arithmetic import MUL
from tinygrad_lite.ops.products import MATMUL
from tinygrad_lite.ops.reductions import SUM
from tinygrad_lite.ops.reshaping import PERMUTE, RESHAPE

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["einsum", "tensordot"]

Shape = tuple[int, ...]
Label = str | int  # a letter, or a dimension under an ellipsis, counted from its end
Step = tuple[Any, tuple[int, ...], tuple[Any, ...]]  # a function, its operands' slots, its options

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")

_TINY_MATRIX = 32  # elements


def _labels(term: str, ndim: int | None, covered: int = 0) -> list[Label]:
    """Label each dimension of an operand, or of the result, whose ellipsis spans `covered`."""
    match = _TERM.fullmatch(term)
    if match is None:
        raise RuntimeError(f"einsum: subscripts are letters with at most one '...', got {term!r}")
    head, dots, tail = match.groups()
    if ndim is not None:
        covered = ndim - len(head + tail)
        if covered < 0 or (covered and not dots):
            raise RuntimeError(f"einsum: subscripts {term!r} do not fit {ndim} dimensions")
    return [*head, *range(-covered if dots else 0, 0), *tail]


def _parse(equation: str, shapes: Sequence[Shape]) -> tuple[list[list[Label]], list[Label]]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes):
        raise RuntimeError(f"einsum: {equation!r} names {len(terms)} operands, got {len(shapes)}")
    inputs = [_labels(term, len(shape)) for term, shape in zip(terms, shapes, strict=True)]
    used = {label for labels in inputs for label in labels}
    if not arrow:
        right = "..." + "".join(letter for letter in _LETTERS if left.count(letter) == 1)
    output = _labels(right, None, sum(type(label) is int for label in used))
    if len(set(output)) < len(output) or not used.issuperset(output):
        raise RuntimeError(f"einsum: output {right!r} must name subscripts of {left!r}, once each")
    return inputs, output


class _Plan:
    """The steps of a summation. Each adds one to a list of values that begins with the operands."""

    def __init__(self, equation: str, shapes: tuple[Shape, ...]) -> None:
        inputs, output = _parse(equation, shapes)
        self.steps: list[Step] = []
        self._shapes, self._sizes = list(shapes), _sizes_of(inputs, shapes)
        # The labels of each value that has yet to be used, by its slot.
        self._live = dict(self._simplify(slot, labels) for slot, labels in enumerate(inputs))
        while len(self._live) > 1:
            pairs = itertools.combinations(self._live, 2)
            self._contract(*min(pairs, key=lambda pair: self._cost(pair, output)), output)
        slot, labels = self._sum_unless(*self._live.popitem(), set(output))
        self.result = self._arrange(slot, labels, [[label] for label in output])

    def _add(self, function: Any, slots: tuple[int, ...], shape: Shape, *options: Any) -> int:
        if isinstance(function, Op):
            function = functools.partial(apply, function)
        self.steps.append((function, slots, options))
        self._shapes.append(shape)
        return len(self._shapes) - 1

    def _shape(self, labels: Sequence[Label]) -> Shape:
        return tuple(self._sizes[label] for label in labels)

    def _reshape(self, slot: int, shape: Shape) -> int:
        return slot if shape == self._shapes[slot] else self._add(RESHAPE, (slot,), shape, shape)

    def _simplify(self, slot: int, labels: list[Label]) -> tuple[int, list[Label]]:
        """Drop the dimensions that broadcast, and take the diagonal of those that share a label."""
        sized = zip(labels, self._shapes[slot], strict=True)
        labels = [label for label, size in sized if size == self._sizes[label]]
        slot = self._reshape(slot, self._shape(labels))
        for label in list(labels):
            while labels.count(label) > 1:
                first = labels.index(label)
                second = labels.index(label, first + 1)
                labels = [x for at, x in enumerate(labels) if at not in (first, second)] + [label]
                slot = self._add(_diagonal, (slot,), self._shape(labels), first, second)
        return slot, labels

    def _needed(self, pair: tuple[int, int], output: list[Label]) -> set[Label]:
        return set(output).union(*(each for at, each in self._live.items() if at not in pair))

    def _cost(self, pair: tuple[int, int], output: list[Label]) -> int:
        labels = {*self._live[pair[0]], *self._live[pair[1]]} & self._needed(pair, output)
        return math.prod(self._sizes[label] for label in labels)

    def _sum_unless(
        self, slot: int, labels: list[Label], needed: set[Label]
    ) -> tuple[int, list[Label]]:
        axes = tuple(axis for axis, label in enumerate(labels) if label not in needed)
        kept = [label for label in labels if label in needed]
        return self._add(_total, (slot,), self._shape(kept), axes) if axes else slot, kept

    def _arrange(self, slot: int, labels: list[Label], groups: list[list[Label]]) -> int:
        """Make each group of labels one dimension."""
        ordered = [label for group in groups for label in group]
        if ordered != labels:
            order = tuple(map(labels.index, ordered))
            slot = self._add(PERMUTE, (slot,), self._shape(ordered), order)
        return self._reshape(slot, tuple(math.prod(self._shape(group)) for group in groups))

    def _contract(self, a: int, b: int, output: list[Label]) -> None:
        needed = self._needed((a, b), output)
        left, right = self._live.pop(a), self._live.pop(b)
        a, left = self._sum_unless(a, left, needed.union(right))
        b, right = self._sum_unless(b, right, needed.union(left))
        batch = [label for label in left if label in right and label in needed]
        inner = [label for label in left if label not in needed]
        rows = [label for label in left if label not in right]
        columns = [label for label in right if label not in left]
        stack = [[label] for label in batch]
        free, labels = rows + columns, batch + rows + columns
        tiny = not (rows and columns) and math.prod(self._shape(free + inner)) <= _TINY_MATRIX
        a = self._arrange(a, left, [*stack, rows, inner])
        if batch and inner and (tiny or not free):  # many short products would waste the kernel
            b = self._arrange(b, right, [*stack, columns, inner])
            shape = self._shapes[a if rows else b]
            terms = self._add(MUL, (a, b), shape)
            product = self._add(SUM, (terms,), shape[:-1], (len(shape) - 1,), False)
        else:
            b = self._arrange(b, right, [*stack, inner, columns])
            shape = (*self._shapes[a][:-1], self._shapes[b][-1])
            product = self._add(MATMUL if inner else MUL, (a, b), shape)
        self._live[self._reshape(product, self._shape(labels))] = labels


def _sizes_of(inputs: list[list[Label]], shapes: Sequence[Shape]) -> dict[Label, int]:
    sizes: dict[Label, int] = {}
    for labels, shape in zip(inputs, shapes, strict=True):
        own: dict[Label, int] = {}
        for label, size in zip(labels, shape, strict=True):
            known = sizes.get(label, 1)
            if own.setdefault(label, size) != size or (size != known and 1 not in (size, known)):
                name = label if isinstance(label, str) else "..."
                raise RuntimeError(f"einsum: the sizes of {name!r} differ in shapes {list(shapes)}")
            sizes[label] = known if size == 1 else size
    return sizes


def _diagonal(x: Tensor, first: int, second: int) -> Tensor:
    return x.diagonal(0, first, second)


def _total(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    return x.sum(axes)


_plan_for = functools.lru_cache(maxsize=1024)(_Plan)


def _spell(sublist: Sequence[Any]) -> str:
    if not all(item is ... or 0 <= item < len(_LETTERS) for item in sublist):
        raise ValueError(f"einsum: subscripts must be from 0 to 51 or ..., got {sublist}")
    return "".join("..." if item is ... else _LETTERS[item] for item in sublist)


def einsum(*args: Any) -> Tensor:
    """Sum products of elements as an equation such as `"bij,bjk->bik"` says.

    Each letter names a dimension, and those left out after `->` are summed over. `...` stands for
    any further dimensions. The operands follow the equation, one by one or in a list. Or each
    operand is followed by a list of integer subscripts, with the result's list last.

    Shapes: as the equation says, so (B, I, J) and (B, J, K) -> (B, I, K) above.

    >>> x = torch.tensor([[1, 2], [3, 4]])
    >>> torch.einsum("ij,j->i", x, torch.tensor([10, 1])), torch.einsum("ii", x)
    (tensor([12, 34]), tensor(5))
    """
    if len(args) < 2:
        raise ValueError("einsum expects an equation and at least one operand")
    if isinstance(args[0], TensorState):
        equation = ",".join(map(_spell, args[1::2]))
        equation += "->" + _spell(args[-1]) if len(args) % 2 else ""
        values = list(args[:-1:2])
    else:
        equation = args[0]
        values = list(args[1] if len(args) == 2 and isinstance(args[1], list | tuple) else args[1:])
    plan = _plan_for(equation, tuple([array_of(value, "operands").shape for value in values]))
    for function, slots, options in plan.steps:
        operands = [values[slot] for slot in slots]
        for slot in slots:  # each value is used once, so its memory can go now
            values[slot] = None
        values.append(function(*operands, *options))
    result: Tensor = values[plan.result]
    return result if plan.steps else result.view_as(result)


def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Sum products over the last `dims` dimensions of `a` and the first of `b`, or two lists."""
    first, second = array_of(a, "a").ndim, array_of(b, "b").ndim
    dims = dims.tolist() if isinstance(dims, TensorState) else dims  # type: ignore[attr-defined]
    if isinstance(dims, int):
        if not 0 <= dims <= min(first, second):
            raise RuntimeError(
                f"tensordot: dims must be from 0 to {min(first, second)}, got {dims}"
            )
        dims = range(-dims, 0), range(dims)
    ours, theirs = (
        [axis_of(dim, first) for dim in dims[0]],
        [axis_of(dim, second) for dim in dims[1]],
    )
    if not len(ours) == len(theirs) == len(set(ours)) == len(set(theirs)):
        raise RuntimeError(f"tensordot expects two equally long lists of distinct dims, got {dims}")
    shared = dict(zip(theirs, ours, strict=True))
    return einsum(a, range(first), b, [shared.get(axis, first + axis) for axis in range(second)])
