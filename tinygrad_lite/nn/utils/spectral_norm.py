"""Spectral normalisation in its older form, as a hook that sets the weight before each call."""

from __future__ import annotations

from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.utils.parametrizations import AnyModule, PowerIteration, weight_of
from tinygrad_lite.nn.utils.weight_norm import WeightHook

__all__ = ["remove_spectral_norm", "spectral_norm"]


class SpectralNorm(WeightHook):
    """The hook of `spectral_norm`."""

    suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str, power: PowerIteration) -> None:
        self.name, self._power = name, power

    def compute_weight(self, module: Module) -> Tensor:
        """Return the weight over the estimate of its largest singular value."""
        return self._power.divide(*self._sources(module))

    def __call__(self, module: Module, inputs: Any) -> None:
        if module.training:
            weight, u, v = self._sources(module)
            self._power.improve(weight, u, v, self._power.count, u_first=False)
        super().__call__(module, inputs)


def spectral_norm(
    module: AnyModule,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> AnyModule:
    """Do `parametrizations.spectral_norm`, with `weight_orig`, `weight_u` and `weight_v`."""
    power, weight = PowerIteration(module, n_power_iterations, eps, dim), weight_of(module, name)
    SpectralNorm(name, power)._take_over(module, weight, *power.start(weight))
    setattr(module, name, weight.data)  # so that initialising it reaches the parameter
    return module


def remove_spectral_norm(module: AnyModule, name: str = "weight") -> AnyModule:
    """Make the weight a plain parameter again, with its present value."""
    SpectralNorm._remove(module, name)
    return module
