"""Modules that compare pairs of vectors."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn import functional
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.module import Module

__all__ = ["CosineSimilarity", "PairwiseDistance"]


@explained_by(functional.cosine_similarity)
class CosineSimilarity(Module):
    """Gives the cosine of the angle between vectors: 1 if they point the same way.

    >>> nn.CosineSimilarity()(torch.tensor([[1.0, 0.0]]), torch.tensor([[3.0, 4.0]]))
    tensor([0.6000])
    """

    def __init__(self, dim: int = 1, eps: float = 1e-8) -> None:
        super().__init__()
        self.dim, self.eps = dim, eps

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return functional.cosine_similarity(x1, x2, self.dim, self.eps)


@explained_by(functional.pairwise_distance)
class PairwiseDistance(Module):
    """Gives the distance between each vector and its partner, by default the Euclidean one.

    >>> nn.PairwiseDistance(eps=0)(torch.tensor([[3.0, 4.0]]), torch.zeros(1, 2))
    tensor([5.])
    """

    def __init__(self, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False) -> None:
        super().__init__()
        self.norm, self.eps, self.keepdim = p, eps, keepdim

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return functional.pairwise_distance(x1, x2, self.norm, self.eps, self.keepdim)
