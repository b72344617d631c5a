"""Weight and spectral normalisation, as parametrizations."""

from __future__ import annotations

import functools
from typing import Any, TypeVar

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.nn import functional as F
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.utils.parametrize import register_parametrization
from tinygrad_lite.ops.norms import vector_norm

__all__ = ["spectral_norm", "weight_norm"]

AnyModule = TypeVar("AnyModule", bound=Module)


def weight_of(module: Module, name: str) -> Tensor:
    """Return the named tensor, or raise."""
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer {name!r}")
    return weight


def norm_except(weight: Tensor, dim: int) -> Tensor:
    """Return the norm of each slice along `dim`. As in PyTorch, -1 means that of the whole."""
    if dim == -1:
        return vector_norm(weight)
    shape = [1] * weight.ndim
    shape[dim] = weight.size(dim)
    return vector_norm(_as_matrix(weight, dim), dim=1).reshape(shape)


def _as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return weight_v * (weight_g / norm_except(weight_v, self.dim))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return norm_except(weight, self.dim), weight


def _rename_keys(name: str, module: Module, state: dict[str, Any], prefix: str, *_: Any) -> None:
    old = [f"{prefix}{name}_g", f"{prefix}{name}_v"]
    if all(key in state for key in old):
        for number, key in enumerate(old):
            state[f"{prefix}parametrizations.{name}.original{number}"] = state.pop(key)


def weight_norm(module: AnyModule, name: str = "weight", dim: int | None = 0) -> AnyModule:
    """Learn a weight's length and direction apart (Salimans and Kingma, 2016).

    Each slice along `dim` has a length, or with None the whole. What `nn.utils.weight_norm` saved
    loads too.
    """
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(functools.partial(_rename_keys, name))
    return module


class PowerIteration:
    """Estimates a weight's largest singular value, from vectors that it improves in place."""

    def __init__(self, module: Module, count: int, eps: float, dim: int | None) -> None:
        if count <= 0:
            raise ValueError(f"n_power_iterations must be positive, got {count}")
        if dim is None:  # the outputs' axis, which is the second in a transposed convolution
            dim = int(getattr(module, "transposed", False) is True)
        self.count, self.eps, self.dim = count, eps, dim

    def start(self, weight: Tensor) -> list[Tensor]:
        """Draw a left and a right vector."""
        sizes = _as_matrix(weight, self.dim).shape
        return [F.normalize(weight.new_empty(n).normal_(), dim=0, eps=self.eps) for n in sizes]

    @no_grad()
    def improve(self, weight: Tensor, u: Tensor, v: Tensor, count: int, u_first: bool) -> None:
        """Update each vector from the other, `count` times."""
        matrix = _as_matrix(weight, self.dim)
        steps = [(u, matrix, v), (v, matrix.t(), u)]
        for new, factor, old in (steps if u_first else steps[::-1]) * count:
            new.copy_(F.normalize(factor @ old, dim=0, eps=self.eps))

    def divide(self, weight: Tensor, u: Tensor, v: Tensor) -> Tensor:
        """Return the weight over the estimate."""
        # Clones, as a second forward pass may change the vectors before backward.
        return weight / (u.clone() @ (_as_matrix(weight, self.dim) @ v.clone()))


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, power: PowerIteration) -> None:
        super().__init__()
        self.power = power
        if weight.ndim > 1:
            for name, vector in zip(("_u", "_v"), power.start(weight), strict=True):
                self.register_buffer(name, vector)
            power.improve(weight, self._u, self._v, 15, u_first=True)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, dim=0, eps=self.power.eps)
        if self.training:
            self.power.improve(weight, self._u, self._v, self.power.count, u_first=True)
        return self.power.divide(weight, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: AnyModule,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> AnyModule:
    """Divide a weight by its largest singular value (Miyato et al., 2018).

    `dim` gives the matrix's rows. In training, each read of the weight improves the estimate.
    """
    power = PowerIteration(module, n_power_iterations, eps, dim)
    register_parametrization(module, name, _SpectralNorm(weight_of(module, name), power))
    return module
