"""The table of learnt vectors."""

from __future__ import annotations

from typing import Self

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.core.state import array_of
from tinygrad_lite.nn import init
from tinygrad_lite.nn.functional.bags import embedding_bag
from tinygrad_lite.nn.functional.embeddings import embedding, padding_row, refuse_sparse
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.ops.creation import empty

__all__ = ["Embedding", "EmbeddingBag"]

_DEFAULTS = {"padding_idx": None, "max_norm": None, "norm_type": 2, "scale_grad_by_freq": False}


@explained_by(embedding)
class Embedding(Module):
    """A table with a learnt vector for each index, such as each token of a vocabulary.

    Rows start standard normal, and row `padding_idx` at 0.

    Shapes: int32 or int64 indices (*) -> (*, embedding_dim).

    >>> nn.Embedding(1000, 16)(torch.tensor([[5, 42, 7], [5, 0, 0]])).shape
    torch.Size([2, 3, 16])
    """

    weight: Parameter

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        refuse_sparse(sparse)
        self.num_embeddings, self.embedding_dim = shape = num_embeddings, embedding_dim
        self.padding_idx = padding_row(padding_idx, num_embeddings)
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        if _weight is None:
            self.weight = Parameter(empty(shape, device=device, dtype=dtype), not _freeze)
            self.reset_parameters()
        elif (given := array_of(_weight, "_weight").shape) != shape:
            raise AssertionError(f"expected a weight of shape {shape}, got {given}")
        else:
            self.weight = Parameter(_weight, not _freeze)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """Make a layer whose weight shares the memory of `embeddings`, by default not learnt."""
        shape = array_of(embeddings, "embeddings").shape
        if len(shape) != 2:
            raise AssertionError(f"expected 2-d embeddings, got shape {shape}")
        options = (padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
        return cls(shape[0], shape[1], *options, _weight=embeddings, _freeze=freeze)

    def reset_parameters(self) -> None:
        """Draw the weight afresh."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0

    def forward(self, input: Tensor) -> Tensor:
        return embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.sparse,
        )

    def extra_repr(self) -> str:
        changed = [name for name, usual in _DEFAULTS.items() if getattr(self, name) != usual]
        options = "".join(f", {name}={getattr(self, name)}" for name in changed)
        return f"{self.num_embeddings}, {self.embedding_dim}{options}"


@explained_by(embedding_bag)
class EmbeddingBag(Module):
    """An `Embedding` that gives one vector for each bag of indices, by default their mean.

    >>> bags = nn.EmbeddingBag.from_pretrained(torch.tensor([[1.0], [3.0], [8.0]]))
    >>> bags(torch.tensor([0, 1, 2]), offsets=torch.tensor([0, 2]))
    tensor([[2.],
            [8.]])
    """

    weight: Parameter

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        self.num_embeddings, self.embedding_dim = shape = num_embeddings, embedding_dim
        table = Embedding(
            *shape, padding_idx, sparse=sparse, _weight=_weight, device=device, dtype=dtype
        )
        self.weight, self.padding_idx = table.weight, table.padding_idx
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.mode, self.include_last_offset = mode, include_last_offset

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> Self:
        """Make a layer whose weight shares the memory of `embeddings`, by default not learnt."""
        rows, width = Embedding.from_pretrained(embeddings).weight.shape
        options = max_norm, norm_type, scale_grad_by_freq, mode, sparse
        bag = cls(rows, width, *options, embeddings, include_last_offset, padding_idx)
        return bag.requires_grad_(not freeze)

    reset_parameters = Embedding.reset_parameters

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        options = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse
        bags = per_sample_weights, self.include_last_offset, self.padding_idx
        return embedding_bag(input, self.weight, offsets, *options, *bags)

    def extra_repr(self) -> str:
        padding, *names = _DEFAULTS
        changed = [
            name for name in (*names, "mode", padding) if getattr(self, name) != _DEFAULTS.get(name)
        ]
        options = "".join(f", {name}={getattr(self, name)!r}" for name in changed)
        return f"{self.num_embeddings}, {self.embedding_dim}{options}"
