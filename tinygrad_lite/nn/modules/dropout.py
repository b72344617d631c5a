"""Modules that zero parts of their input at random, in training mode only."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn import functional
from tinygrad_lite.nn.functional.dropout import check_probability
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.module import Module

__all__ = ["AlphaDropout", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "FeatureAlphaDropout"]


class _DropoutNd(Module):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        check_probability(p)
        self.p, self.inplace = p, inplace

    def extra_repr(self) -> str:
        return f"p={self.p}, inplace={self.inplace}"


class Dropout(_DropoutNd):
    """Zeroes each element with probability `p` and divides the rest by 1 - p, in training mode.

    After `eval()` it passes its input on (Srivastava et al., 2014).

    Shapes: (*) -> (*).

    >>> drop, x = nn.Dropout(p=0.75), torch.ones(1000)
    >>> drop(x).unique(), drop.eval()(x).unique()
    (tensor([0., 4.]), tensor([1.]))
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout(input, self.p, self.training, self.inplace)


@explained_by(functional.dropout1d)
class Dropout1d(_DropoutNd):
    """A `Dropout` of whole channels of signals, whose neighbouring elements are much alike.

    >>> nn.Dropout1d()(torch.ones(8, 16, 4)).mean(2).unique()
    tensor([0., 2.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout1d(input, self.p, self.training, self.inplace)


@explained_by(functional.dropout2d)
class Dropout2d(_DropoutNd):
    """A `Dropout` of whole channels of images, whose neighbouring pixels are much alike.

    >>> nn.Dropout2d()(torch.ones(8, 16, 4, 4)).mean((2, 3)).unique()
    tensor([0., 2.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout2d(input, self.p, self.training, self.inplace)


@explained_by(functional.dropout3d)
class Dropout3d(_DropoutNd):
    """A `Dropout` of whole channels of volumes, whose neighbouring elements are much alike.

    >>> nn.Dropout3d()(torch.ones(8, 16, 2, 2, 2)).mean((2, 3, 4)).unique()
    tensor([0., 2.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.dropout3d(input, self.p, self.training, self.inplace)


@explained_by(functional.alpha_dropout)
class AlphaDropout(_DropoutNd):
    """The `Dropout` for networks of `SELU`, which keeps their mean and variance.

    >>> nn.AlphaDropout()(torch.zeros(100)).unique()
    tensor([-0.7792,  0.7792])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.alpha_dropout(input, self.p, self.training, self.inplace)


@explained_by(functional.feature_alpha_dropout)
class FeatureAlphaDropout(_DropoutNd):
    """The `Dropout` of whole channels for networks of `SELU`.

    >>> nn.FeatureAlphaDropout()(torch.zeros(8, 16, 4)).mean(2).unique()
    tensor([-0.7792,  0.7792])
    """

    def forward(self, input: Tensor) -> Tensor:
        return functional.feature_alpha_dropout(input, self.p, self.training, self.inplace)
