"""Every tensor operation, forward and (where it has a gradient) backward, beside PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks import loss_inputs as inputs
from benchmarks.loss_inputs import Shape
from tinygrad_lite.benchmark.case import (
    Case,
    Work,
    as_tensors,
    forward_and_backward,
    label,
    on_both,
)

SHAPES = [(20, 25), (1000, 1024)]

# An expression's free names say what it is given. Floating operands get gradients.
OPERANDS: dict[str, Callable[[Shape], Any]] = {
    "x": inputs.scores,
    "y": lambda shape: inputs.scores(shape, 1),
    "p": inputs.fractions,
    "q": lambda shape: inputs.fractions(shape, 5) + 0.5,
    "near_1": lambda shape: 1 + inputs.scores(shape) / 100,
    "row": lambda shape: inputs.scores(shape[1:], 6),
    "flat": lambda shape: inputs.scores(shape).ravel(),
    "column": lambda shape: inputs.scores(shape[:1], 7),
    "narrow": lambda shape: inputs.scores((shape[1], 16), 8),
    "stack": lambda shape: inputs.scores((shape[0] // 4, 4, shape[1]), 9),
    "image": lambda shape: (inputs.fractions((*shape, 3)) * 255).astype(np.uint8),
    "mask": lambda shape: inputs.scores(shape, 10) > 0,
    "rows": lambda shape: np.random.default_rng(0).integers(shape[0], size=shape[0]),
    "index": lambda shape: np.random.default_rng(0).integers(shape[1], size=shape),
    "order": lambda shape: np.argsort(inputs.scores(shape, 11)),
}


def _each(template: str, names: str) -> list[str]:
    return [template.format(name) for name in names.split()]


FAMILIES = {
    "Arithmetic": [
        *_each("x {} q", "+ - * / %"),
        "x.detach() // q.detach()",  # PyTorch has no gradient for it
        *["x + row", "x * 2.5", "-x", "x ** 2", "x ** 3", "p ** 1.7", "p ** y", "x.fmod(q)"],
        *_each("x.{}(y)", "maximum minimum atan2 logaddexp"),
        *["x.lerp(y, p)", "x.addcmul(y, p)", "x.addcdiv(y, q)", "(x * 2).add_(y)"],
        *["x.clamp(-1, 1)", "T.where(mask, x, y)", "x.masked_fill(mask, 0)"],
    ],
    "Functions": [
        *_each("x.{}()", "abs sign exp expm1 square sin cos atan sinh cosh tanh sigmoid relu erf"),
        *_each("x.{}()", "floor ceil round trunc nan_to_num"),
        *_each("p.{}()", "log log1p log2 log10 sqrt rsqrt reciprocal tan asin acos"),
    ],
    "Comparisons": [
        *_each("x.{}(y)", "eq ne lt le gt ge isclose logical_and logical_or"),
        *_each("x.{}()", "isnan isinf isfinite logical_not"),
        *_each("T.tensor(x.{}(x))", "equal allclose"),
    ],
    "Reductions": [
        *_each("x.{}()", "sum mean var std max min norm argmax"),
        *_each("x.{}(0)", "sum mean var amax argmax cumsum"),
        *_each("x.{}(1)", "sum mean var std amax amin argmax argmin cumsum argsort"),
        *_each("x.{}(1)", "logsumexp softmax log_softmax"),
        *_each("x.{}(1).values", "max min sort"),
        *_each("near_1.{}(1)", "prod cumprod"),
        *_each("mask.{}(1)", "all any"),
        *["x.cummax(1).values", "x.median(1).values", "T.pdist(narrow)"],
        *["x.topk(5).values", "T.linalg.norm(x)", "T.linalg.vector_norm(x, 1, 1)"],
    ],
    "Shapes": [
        *_each("x.{}(-1)", "reshape view unsqueeze squeeze"),
        *_each("x.{}()", "flatten t clone tril triu diag diagonal trace"),
        *_each("x.{}(1, 0)", "transpose permute movedim"),
        *["x.unflatten(0, (4, -1))", "x.narrow(1, 2, 10)", "x.t().contiguous()"],
        *["x.expand(2, -1, -1)", "row.expand_as(x)", "row.broadcast_to(x.shape)"],
        *["x.repeat(2, 1)", "x.tile((2,))", "x.repeat_interleave(2, 1)"],
        *["x.flip(1)", "x.roll(3, 1)", "T.cat([x, y], 1)", "T.stack([x, y])"],
        *["x.split(10)[1]", "x.chunk(2, 1)[1]", "stack.unbind(1)[1]"],
        *["image.flip(1)", "image.permute(2, 0, 1).float()", "x.half().float()"],
    ],
    "Indexing": [
        *["x[3]", "x[:, 2:9]", "x[rows]", "x[mask]", "x.index_select(0, rows)"],
        *["x.gather(1, index)", "x.index_add(0, rows, y)", "x.masked_select(mask)"],
        *["x.scatter(1, order, y)", "x.scatter_add(1, index, y)"],
        *_each("x.scatter_reduce(0, rows[:, None].expand_as(y), y, '{}')", "mean amax"),
        "T.nn.functional.embedding_bag(index, narrow)",
        "T.bucketize(x.detach(), T.linspace(-2, 2, 30))",
        *["mask.nonzero()", "index.unique()", "index.view(-1).bincount()"],
    ],
    "Random": [
        *_each("T.{}_like(p)", "rand randn"),
        *["T.randint(10, mask.shape)", "T.randperm(mask.numel())", "T.bernoulli(p.detach())"],
        *["T.nn.functional.dropout(x, 0.1)", "T.multinomial(p.detach(), 1)"],
    ],
    "Products": [
        *["x @ narrow", "x.mm(y.t())", "stack.bmm(stack.mT)", "x.mv(row)", "flat.dot(flat)"],
        *["column.outer(row)", "T.addmm(narrow[0], x, narrow)"],
        *["T.einsum('ij,jk->ik', x, narrow)", "T.einsum('ij,ij->i', x, y)"],
    ],
}


def _prepare(expression: str, shape: Shape, library: ModuleType) -> Work:
    used = compile(expression, "<op>", "eval").co_names
    names = [name for name in OPERANDS if name in used and f"T.{name}" not in expression]
    arrays = [OPERANDS[name](shape) for name in names]
    trained = sum(array.dtype.kind == "f" for array in arrays)
    function = eval(f"lambda {', '.join(names)}: {expression}", {"T": library})
    library.manual_seed(0)
    return forward_and_backward(function, as_tensors(library, arrays, trained))


def cases() -> Iterator[Case]:
    """Yield each expression at about 500 and about a million elements."""
    for shape in SHAPES:
        for family, expressions in FAMILIES.items():
            for expression in expressions:
                contenders = on_both(_prepare, expression, shape)
                yield Case(f"{family}, {label(shape)}", f"`{expression}`", contenders)
