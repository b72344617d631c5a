"""Invertible maps, with which one distribution is made from another."""

# ruff: noqa: D102 (`Transform` documents what is overridden here)

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import finfo
from tinygrad_lite.distributions import constraints
from tinygrad_lite.distributions.utils import broadcast_all, sum_last
from tinygrad_lite.nn.functional import logsigmoid, softplus

__all__ = [
    "AffineTransform",
    "ComposeTransform",
    "ExpTransform",
    "PowerTransform",
    "SigmoidTransform",
    "SoftplusTransform",
    "TanhTransform",
    "Transform",
    "identity_transform",
]


class Transform:
    """A map from `domain` to `codomain`. Subclasses give `_call`, `_inverse` and the Jacobian.

    With `cache_size=1` it remembers its last pair, so that rounding does not enter the inverse.
    """

    bijective = False
    domain = codomain = constraints.real

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"cache_size must be 0 or 1, got {cache_size}")
        self._cache_size = cache_size
        self._last: tuple[Any, Any] = None, None

    @property
    def event_dim(self) -> int:
        """How many of the last dimensions are mapped together."""
        return self.domain.event_dim

    @property
    def sign(self) -> Tensor | int:
        """1 where the map rises, and -1 where it falls."""
        raise NotImplementedError(f"{type(self).__name__} has no sign")

    @property
    def inv(self) -> Transform:
        """The inverse map."""
        return _Inverse(self)

    def with_cache(self, cache_size: int = 1) -> Self:
        """Return the same map with another `cache_size`."""
        Transform.__init__(other := copy.copy(self), cache_size)
        return other

    def __call__(self, x: Tensor) -> Tensor:
        """Return the image of `x`."""
        y: Tensor = self._last[1] if x is self._last[0] else self._call(x)
        if self._cache_size:
            self._last = x, y
        return y

    def _inv_call(self, y: Tensor) -> Tensor:
        x: Tensor = self._last[0] if y is self._last[1] else self._inverse(y)
        if self._cache_size:
            self._last = x, y
        return x

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no _call")

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no _inverse")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the logarithm of how much the map stretches volume at `x`, whose image is `y`."""
        raise NotImplementedError(f"{type(self).__name__} has no log_abs_det_jacobian")

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """Return the shape of the image of a tensor of this shape."""
        return shape

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """Return the shape that the inverse gives."""
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _same(a: Any, b: Any) -> bool:
    same = a == b
    return bool(same.all() if isinstance(same, Tensor) else same)


class _Bijection(Transform):
    """An invertible map that its class and the attributes in `_settings` describe in full."""

    bijective = True
    _settings: tuple[str, ...] = ()

    @property
    def sign(self) -> Tensor | int:
        return 1

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        shapes = [getattr(getattr(self, name), "shape", ()) for name in self._settings]
        return np.broadcast_shapes(shape, *shapes)

    inverse_shape = forward_shape

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and all(
            _same(getattr(self, name), getattr(other, name)) for name in self._settings
        )

    def __hash__(self) -> int:
        return hash(type(self))


class _Inverse(_Bijection):
    _settings = ("_forward",)

    def __init__(self, forward: Transform) -> None:
        super().__init__()
        self._forward, self.bijective = forward, forward.bijective
        self.domain, self.codomain = forward.codomain, forward.domain

    @property
    def sign(self) -> Tensor | int:
        return self._forward.sign

    @property
    def inv(self) -> Transform:
        return self._forward

    def _call(self, x: Tensor) -> Tensor:
        return self._forward._inv_call(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._forward(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._forward.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._forward.inverse_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._forward.forward_shape(shape)


class ComposeTransform(_Bijection):
    """The maps in `parts`, one after another."""

    _settings = ("parts",)

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [part.with_cache() if cache_size else part for part in parts]
        self.bijective = all(part.bijective for part in parts)
        if parts:
            gained = rank = 0
            for part in parts:
                gain = part.codomain.event_dim - part.domain.event_dim
                gained, rank = gained + gain, max(rank, part.domain.event_dim) + gain
            self.domain = of_rank(parts[0].domain, rank - gained)
            self.codomain = of_rank(parts[-1].codomain, rank)

    @property
    def sign(self) -> Tensor | int:
        return math.prod(part.sign for part in self.parts)

    def _call(self, x: Tensor) -> Tensor:
        return functools.reduce(lambda x, part: part(x), self.parts, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return functools.reduce(lambda y, part: part._inv_call(y), reversed(self.parts), y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        rank = self.event_dim
        total = x.new_zeros(x.shape[: x.ndim - rank])
        for count, part in enumerate(self.parts, 1):
            image = y if count == len(self.parts) else part(x)
            terms = part.log_abs_det_jacobian(x, image)
            total = total + sum_last(terms, rank - part.domain.event_dim)
            x, rank = image, rank + part.codomain.event_dim - part.domain.event_dim
        return total

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return functools.reduce(lambda s, part: part.forward_shape(s), self.parts, shape)

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return functools.reduce(lambda s, part: part.inverse_shape(s), reversed(self.parts), shape)


def of_rank(members: constraints.Constraint, rank: int) -> constraints.Constraint:
    """Return the events of `rank` dimensions that are made of these members."""
    extra = rank - members.event_dim
    return constraints.independent(members, extra) if extra > 0 else members


identity_transform = ComposeTransform([])


class AffineTransform(_Bijection):
    """The map to `loc + scale * x`."""

    _settings = ("loc", "scale")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, event_dim: int = 0, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.loc, self.scale = loc, scale
        self.domain = self.codomain = of_rank(constraints.real, event_dim)

    @property
    def sign(self) -> Tensor | int:
        return self.scale.sign() if isinstance(self.scale, Tensor) else int(np.sign(self.scale))

    def _call(self, x: Tensor) -> Tensor:
        return x * self.scale + self.loc

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return sum_last(broadcast_all(self.scale, x)[0].abs().log(), self.event_dim)


class ExpTransform(_Bijection):
    """The map to `exp(x)`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class PowerTransform(_Bijection):
    """The map to `x ** exponent`."""

    domain = codomain = constraints.positive
    _settings = ("exponent",)

    def __init__(self, exponent: Tensor | float, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = broadcast_all(exponent)

    @property
    def sign(self) -> Tensor:
        return self.exponent.sign()

    def _call(self, x: Tensor) -> Tensor:
        return x.pow(self.exponent)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.pow(1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (self.exponent * y / x).abs().log()


def _inside_unit(y: Tensor) -> Tensor:
    limits = finfo(y.dtype)
    return y.clamp(limits.tiny, 1 - limits.eps)


class SigmoidTransform(_Bijection):
    """The map to `sigmoid(x)`."""

    codomain = constraints.unit_interval

    def _call(self, x: Tensor) -> Tensor:
        return _inside_unit(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        return _inside_unit(y).logit()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return logsigmoid(x) + logsigmoid(-x)


class SoftplusTransform(_Bijection):
    """The map to `log(1 + exp(x))`."""

    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return logsigmoid(x)


class TanhTransform(_Bijection):
    """The map to `tanh(x)`. That rounds to 1 early, so `cache_size=1` is wise."""

    codomain = constraints.interval(-1.0, 1.0)

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return math.log(4) + logsigmoid(2 * x) + logsigmoid(-2 * x)
