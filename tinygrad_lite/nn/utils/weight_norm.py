"""Weight normalisation in its older form, as a hook that sets the weight before each call."""

from __future__ import annotations

from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.nn.utils.parametrizations import AnyModule, _WeightNorm, weight_of

__all__ = ["remove_weight_norm", "weight_norm"]


class WeightHook:
    """Computes the attribute `name` from those that add the `suffixes` to it."""

    name: str
    suffixes: tuple[str, ...]

    def compute_weight(self, module: Module) -> Tensor:
        """Return the weight as it stands."""
        raise NotImplementedError

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module))

    def _sources(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def _take_over(self, module: Module, *sources: Tensor) -> None:
        if self.name not in module._parameters:
            raise RuntimeError(f"{self.name!r} must be a parameter that is not yet normalised")
        delattr(module, self.name)
        for suffix, source in zip(self.suffixes, sources, strict=True):
            is_learnt = isinstance(source, Parameter)
            register: Any = module.register_parameter if is_learnt else module.register_buffer
            register(self.name + suffix, source)
        module.register_forward_pre_hook(self)

    @classmethod
    def _remove(cls, module: Module, name: str) -> None:
        for key, entry in module._call_hooks.items():
            if isinstance(hook := entry.callback, cls) and hook.name == name:
                learnt = any(source.requires_grad for source in hook._sources(module))
                weight = Parameter(hook.compute_weight(module).detach(), learnt)
                for suffix in ("", *hook.suffixes):
                    delattr(module, name + suffix)
                module.register_parameter(name, weight)
                del module._call_hooks[key]
                return
        raise ValueError(f"{type(module).__name__} has no {cls.__name__} on {name!r}")


class WeightNorm(WeightHook):
    """The hook of `weight_norm`."""

    suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self._formula = name, _WeightNorm(dim)

    def compute_weight(self, module: Module) -> Tensor:
        """Return the direction, scaled to the length."""
        return self._formula.forward(*self._sources(module))


def weight_norm(module: AnyModule, name: str = "weight", dim: int | None = 0) -> AnyModule:
    """Do `parametrizations.weight_norm`, with the parameters `weight_g` and `weight_v`."""
    hook, weight = WeightNorm(name, dim), weight_of(module, name)
    parts = hook._formula.right_inverse(weight.detach())
    hook._take_over(module, *[Parameter(part, weight.requires_grad) for part in parts])
    hook(module, ())
    return module


def remove_weight_norm(module: AnyModule, name: str = "weight") -> AnyModule:
    """Make the weight a plain parameter again, with its present value."""
    WeightNorm._remove(module, name)
    return module
