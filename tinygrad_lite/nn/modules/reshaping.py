"""Modules that change a tensor's shape at most."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.modules.module import Module

__all__ = ["Flatten", "Identity", "Unflatten"]


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for any layer.

    Shapes: (*) -> (*).

    >>> nn.Identity(512, bias=False)(torch.tensor([1.0, 2.0]))
    tensor([1., 2.])
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Flatten(Module):
    """Merges the dimensions from `start_dim` to `end_dim` into one: by default, all but the batch.

    Shapes: (N, C, H, W) -> (N, C·H·W), and likewise for other ranks.

    >>> nn.Flatten()(torch.ones(32, 1, 28, 28)).shape
    torch.Size([32, 784])
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return f"start_dim={self.start_dim}, end_dim={self.end_dim}"


class Unflatten(Module):
    """Splits dimension `dim` into several. One of the sizes may be -1.

    Shapes: the result has `unflattened_size` in place of `dim`, whose size is their product.

    >>> nn.Unflatten(1, (-1, 28, 28))(torch.ones(32, 784)).shape
    torch.Size([32, 1, 28, 28])
    """

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        if not isinstance(unflattened_size, tuple | list) or not all(
            isinstance(number, Integral) for number in (dim, *unflattened_size)
        ):
            raise TypeError(
                f"Unflatten expects an int and a tuple of ints, got {dim!r} and "
                f"{unflattened_size!r}"
            )
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, unflattened_size={self.unflattened_size}"
