"""Counting the arithmetic of matrix products and convolutions."""

from collections.abc import Callable
from typing import Any

from tinygrad_lite.core.op import Op

# How many products an op adds up, from its result and its first two arguments.
_PRODUCTS: dict[str, Callable[[Any, Any, Any], int]] = dict.fromkeys(
    ("mm", "bmm", "addmm"), lambda out, x, _: out.numel() * x.shape[-1]
) | {
    "convolution": lambda out, _, weight: out.numel() * weight.shape[1:].numel(),
    "convolution_transposed": lambda _, x, weight: x.numel() * weight.shape[1:].numel(),
}


def flops_of(op: Op, arguments: tuple[Any, ...], output: Any) -> int:
    """Return the multiplications and additions of a forward call, or 0 for any other kind of op."""
    return 2 * _PRODUCTS[op.name](output, *arguments[:2]) if op.name in _PRODUCTS else 0
