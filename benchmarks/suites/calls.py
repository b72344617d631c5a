"""Single calls on 10 to 100 elements, where a library's own overhead is all that counts."""

from __future__ import annotations

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from tinygrad_lite.benchmark.case import Case, Work, as_tensors, on_both

# The harness costs as much as a quick call, and would pull every ratio towards 1. So one piece of
# work is this many calls, written out in a row, and its microseconds are nanoseconds for a call.
_CALLS = 1000

# a and b are 8×8, v has 10 elements, and `rows` and `labels` have 8. g and h require gradients.
# fmt: off
FAMILIES = {
    "arithmetic": [
        "a + b", "a * 2", "1 - a", "a / b", "-a", "a ** 2", "a > b", "a @ b", "a.exp()",
        "a.sigmoid()", "a.tanh()", "a.clamp(0, 1)", "torch.where(mask, a, b)", "g + b", "g * h",
        "g * 0.5", "g @ h", "g.relu()", "g.sigmoid()",
    ],
    "views": [
        "a.reshape(64)", "a.view(4, -1)", "a.T", "a.unsqueeze(0)", "a.flatten()", "g.detach()",
        "g.reshape(64)", "g.transpose(0, 1)", "g.unsqueeze(0)", "v.expand(4, 10)",
    ],
    "indexing": [
        "a[1]", "a[1, 2]", "a[:, 2:5]", "a[rows]", "a[mask]", "g[1]", "g[:, -1]", "g[rows]",
        "g[rows, labels]", "g.gather(1, labels[:, None])",
    ],
    "reductions": [
        "a.sum()", "a.mean(0)", "a.max()", "a.argmax(1)", "a.std()", "a.norm()", "v.sum().item()",
        "g.sum()", "g.mean(1)", "g.softmax(1)", "g.logsumexp(1)",
    ],
    "joining": [
        "torch.cat([a, b])", "torch.stack([a, b])", "torch.cat([g, h], 1)", "torch.stack([g, h])",
        "a.chunk(2)[0]",
    ],
    "creation": [
        "torch.zeros(8, 8)", "torch.ones_like(a)", "torch.arange(10)", "torch.tensor(numbers)",
        "torch.from_numpy(array)", "a.clone()", "a.double()",
    ],
    "random draws": [
        "torch.rand(10)", "torch.randn(8, 8)", "torch.randn_like(a)", "torch.randint(10, (10,))",
        "torch.multinomial(v, 1)", "F.dropout(g)",
    ],
    "in-place updates": [
        "a.add_(b)", "a.mul_(-1)", "a.add_(b, alpha=0.1)", "a.copy_(b)", "a.zero_()",
        "g.data.sub_(b)", "a[1] = 0.5", "a[:, 2] = b[0]",
    ],
    "small layers": [
        "linear(a)", "norm(g)", "embedding(rows)", "F.mse_loss(g, b)", "F.cross_entropy(g, labels)",
    ],
    "with a backward pass": [
        "(g + b).backward(b)", "(g * h).sum().backward()", "g[1].sum().backward()",
        "linear(g).backward(b)",
    ],
}
# fmt: on


def _names(library: ModuleType) -> dict[str, Any]:
    random, nn = np.random.default_rng(0), library.nn
    squares = list(random.standard_normal((6, 8, 8), np.float32))
    g, h, a, b = as_tensors(library, squares[:4], trained=2)
    linear, embedding = nn.Linear(8, 8), nn.Embedding(8, 8)
    linear.weight.data, embedding.weight.data = as_tensors(library, squares[4:], trained=0)
    nn.init.zeros_(linear.bias)
    array = random.random(10, np.float32)
    v, rows, labels = as_tensors(library, [array, *random.integers(8, size=(2, 8))], trained=0)
    return {
        "torch": library,
        "F": nn.functional,
        "array": array,
        "numbers": array.tolist(),
        "a": a,
        "b": b,
        "g": g,
        "h": h,
        "v": v,
        "mask": a > 0,
        "rows": rows,
        "labels": labels,
        "linear": linear,
        "embedding": embedding,
        "norm": nn.LayerNorm(8),
    }


def _repeated(family: str, statement: str, library: ModuleType) -> Work:
    compared = "g.grad" if "backward" in statement else "a" if " = " in statement else statement
    results = "[]" if family == "random draws" else f"[{compared}]"
    lines = [statement] * (_CALLS - (statement in results)) + [f"return {results}"]
    names = _names(library)
    exec("\n    ".join(["def work():", *lines]), names)
    work: Work = names["work"]
    return work


def cases() -> Iterator[Case]:
    """Yield each call. The libraries' random draws differ, and are not compared."""
    for family, statements in FAMILIES.items():
        for statement in statements:
            yield Case(
                f"{family}, {_CALLS} calls", statement, on_both(_repeated, family, statement)
            )
