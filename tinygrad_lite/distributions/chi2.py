"""The chi-squared distribution."""

from __future__ import annotations

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.distributions.gamma import Gamma


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal values."""

    def __init__(self, df: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(df / 2, 0.5, validate_args)

    @property
    def df(self) -> Tensor:
        """The degrees of freedom."""
        return 2 * self.concentration
