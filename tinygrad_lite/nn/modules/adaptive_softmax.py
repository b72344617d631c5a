"""A softmax over many classes that spends less on the rare ones (Grave et al., 2017)."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device
from tinygrad_lite.nn.functional import cross_entropy
from tinygrad_lite.nn.modules.containers import ModuleList
from tinygrad_lite.nn.modules.linear import Linear
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.modules.sequential import Sequential
from tinygrad_lite.ops.joining import cat

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """A last layer and its cross-entropy for very many classes, which spends less on rare ones.

    Number the classes commonest first. A head scores those below `cutoffs[0]`, and the clusters
    into which `cutoffs` split the rest. A rare class's probability is its cluster's times its own
    within the cluster, which is found from `div_value` times fewer features than in the one before
    (Grave et al., 2017).

    A call returns `output`, the log-probability of each target, and `loss`, minus their mean.

    Shapes: input ([N,] in_features) and int64 target ([N]) -> output ([N]) and a scalar loss.

    >>> head = nn.AdaptiveLogSoftmaxWithLoss(16, n_classes=1000, cutoffs=[10, 100])
    >>> output, loss = head(torch.ones(2, 16), torch.tensor([3, 999]))
    >>> output.shape, head.log_prob(torch.ones(2, 16)).shape
    (torch.Size([2]), torch.Size([2, 1000]))
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Device = None,
        dtype: dtypes.dtype | None = None,
    ) -> None:
        super().__init__()
        self.cutoffs = [*cutoffs, n_classes]
        if len(self.cutoffs) < 2 or any(a >= b for a, b in itertools.pairwise([0, *self.cutoffs])):
            raise ValueError(f"cutoffs must rise strictly from 0 to {n_classes}, got {cutoffs}")
        self.in_features, self.n_classes = in_features, n_classes
        self.div_value, self.head_bias = div_value, head_bias
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(self.cutoffs) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for depth, (low, high) in enumerate(itertools.pairwise(self.cutoffs), 1):
            width = int(in_features // div_value**depth)
            sizes = (in_features, width), (width, high - low)
            self.tail.append(Sequential(*(Linear(*pair, False, device, dtype) for pair in sizes)))

    def reset_parameters(self) -> None:
        """Draw the weights afresh."""
        for layer in self.modules():
            if isinstance(layer, Linear):
                layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        if target_.ndim > 1 or input_.ndim == 0 or input_.shape[:-1] != target_.shape:
            raise RuntimeError(
                f"expected shapes ([N,] features) and ([N]), "
                f"got {tuple(input_.shape)} and {tuple(target_.shape)}"
            )
        input, target = input_.reshape(-1, input_.shape[-1]), target_.reshape(-1)
        if (outside := (target < 0) | (target >= self.n_classes)).any():
            raise RuntimeError(
                f"targets must be from 0 to {self.n_classes - 1}, got {int(target[outside][0])}"
            )
        losses, in_head = input.new_zeros(len(target)), target
        for cluster, (low, high) in enumerate(itertools.pairwise(self.cutoffs)):
            if (rows := (target >= low) & (target < high)).any():
                scores = self.tail[cluster](input[rows])
                losses[rows] = cross_entropy(scores, target[rows] - low, reduction="none")
                in_head = in_head.masked_fill(rows, self.shortlist_size + cluster)
        losses = losses + cross_entropy(self.head(input), in_head, reduction="none")
        return _ASMoutput(-losses.reshape(target_.shape), losses.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """Return the log-probabilities of all classes."""
        sizes = [self.shortlist_size] + [1] * self.n_clusters
        common, *shares = self.head(input).log_softmax(-1).split(sizes, -1)
        pairs = zip(self.tail, shares, strict=True)
        return cat([common, *(tail(input).log_softmax(-1) + share for tail, share in pairs)], -1)

    def predict(self, input: Tensor) -> Tensor:
        """Return the likeliest class. Clusters are scored only for rows where one leads."""
        best: Tensor = self.head(input).argmax(-1)
        rare = best >= self.shortlist_size
        best[rare] = self.log_prob(input[rare]).argmax(-1)
        return best
