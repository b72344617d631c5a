"""Modules that change a tensor's shape and nothing else."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.modules.module import Module

__all__ = ["Flatten"]


class Flatten(Module):
    """Merges a range of dimensions: by default, all but the batch."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return f"start_dim={self.start_dim}, end_dim={self.end_dim}"
