"""Making a module's tensor a function of others, computed whenever it is read."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.nn.modules.containers import ModuleDict, ModuleList
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter

__all__ = [
    "ParametrizationList", "cached", "is_parametrized", "register_parametrization",
    "remove_parametrizations", "type_before_parametrizations",
]  # fmt: skip


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _check_alike(source: str, made: Any, like: Tensor) -> None:
    if not isinstance(made, Tensor):
        raise ValueError(f"{source} must give a Tensor, got {type(made).__name__}")
    if made.dtype != like.dtype or made.shape != like.shape:
        raise ValueError(
            f"{source} must give a {like.dtype} tensor of shape {tuple(like.shape)}, got "
            f"{made.dtype} and {tuple(made.shape)}; unsafe=True allows that"
        )


class ParametrizationList(ModuleList):
    """A chain of parametrizations, with its input: `original`, or `original0`, `original1`, ..."""

    _caching = False  # apart from the cache, so that `compile` can guard it
    _cache: ClassVar[dict[Module, Tensor]] = {}

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("ParametrizationList needs at least one module, got none")
        super().__init__(modules)
        self.unsafe, before = unsafe, original.data
        with no_grad():
            new: Any = original
            for module in reversed(modules):
                with contextlib.suppress(NotImplementedError):
                    new = module.right_inverse(new) if hasattr(module, "right_inverse") else new
        self.is_tensor = isinstance(new, Tensor)
        parts = self._parts(new)
        self.ntensors = len(parts)
        if self.is_tensor:
            if new.dtype != original.dtype:
                raise ValueError(f"right_inverse must keep {original.dtype}, got {new.dtype}")
            original.data, parts = new.data, [original]  # the object that optimizers hold
        elif isinstance(original, Parameter):
            parts = [Parameter(part, original.requires_grad) for part in parts]
        for name, part in zip(self._names(), parts, strict=True):
            _register(self, name, part)
        try:
            if not unsafe:
                _check_alike("a parametrization", self(), before)
        except BaseException:
            original.data = before
            raise

    @staticmethod
    def _parts(value: Any) -> list[Tensor]:
        parts = list(value) if isinstance(value, Sequence) else [value]
        if not all(isinstance(part, Tensor) for part in parts):
            raise ValueError(f"right_inverse must give a Tensor or several, got {value!r}")
        return parts

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{n}" for n in range(self.ntensors)]

    def _originals(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._names()]

    def forward(self) -> Any:
        """Compute the parametrized tensor."""
        values = self._originals()
        for module in self:
            values = [module(*values)]
        return values[0]

    def _cached(self) -> Any:
        if self not in self._cache:
            self._cache[self] = self()
        return self._cache[self]

    @no_grad()
    def right_inverse(self, value: Any) -> None:
        """Set the originals to what gives `value`."""
        for module in reversed(list(self)):
            if not hasattr(module, "right_inverse"):
                raise RuntimeError(f"{type(module).__name__} does not implement right_inverse")
            value = module.right_inverse(value)
        originals, parts = self._originals(), self._parts(value)
        wanted, given = ([x.dtype for x in tensors] for tensors in (originals, parts))
        if given != wanted:
            raise ValueError(f"right_inverse must give tensors of {wanted}, got {given}")
        for original, part in zip(originals, parts, strict=True):
            original.data = part.data


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Compute each parametrized tensor only once in this block."""
    outer, ParametrizationList._caching = ParametrizationList._caching, True
    try:
        yield
    finally:
        ParametrizationList._caching = outer
        if not outer:
            ParametrizationList._cache.clear()


def _property(name: str) -> property:
    def read(module: Module) -> Any:
        chain = module.parametrizations[name]
        return chain._cached() if chain._caching else chain()

    return property(read, lambda module, value: module.parametrizations[name].right_inverse(value))


def _set_class(module: Module, base: type, names: Sequence[str]) -> None:
    # Always a new class, as deep copies of the module share the old one.
    properties = {name: _property(name) for name in names}
    kind = type(f"Parametrized{base.__name__}", (base,), properties) if names else base
    module.__class__ = kind


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Tell whether the named tensor of a module, or else any, is parametrized."""
    chains = getattr(module, "parametrizations", None)
    if not isinstance(chains, ModuleDict):
        return False
    return len(chains) > 0 if tensor_name is None else tensor_name in chains


def type_before_parametrizations(module: Module) -> type:
    """Return the class that the module would have without parametrizations."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def register_parametrization(
    module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Module:
    """Make reading a parameter or buffer give `parametrization` of it. Returns the module.

    If that has a method `right_inverse`, the tensor keeps its value and can be assigned to. Unless
    `unsafe`, the shape and dtype must stay the same.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            before = getattr(module, tensor_name)
            _check_alike("a parametrization", after := parametrization(before), before)
            if hasattr(parametrization, "right_inverse"):
                with contextlib.suppress(NotImplementedError):
                    _check_alike("right_inverse", parametrization.right_inverse(after), before)
        module.parametrizations[tensor_name].append(parametrization).unsafe |= unsafe
        return module
    original = module._parameters.get(tensor_name, module._buffers.get(tensor_name))
    if original is None:
        raise ValueError(f"{type(module).__name__} has no parameter or buffer {tensor_name!r}")
    chain = ParametrizationList([parametrization], original, unsafe)
    base = type_before_parametrizations(module)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = chain
    _set_class(module, base, list(module.parametrizations))
    return module


def remove_parametrizations(
    module: Module, tensor_name: str, leave_parametrized: bool = True
) -> Module:
    """Make a tensor plain again, with its computed value or else its original one."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{type(module).__name__} has no parametrization on {tensor_name!r}")
    chain, base = module.parametrizations[tensor_name], type_before_parametrizations(module)
    tensor = chain._originals()[0]
    if leave_parametrized:
        value = getattr(module, tensor_name).detach()
        if chain.is_tensor:
            tensor.data = value
        elif isinstance(tensor, Parameter):
            tensor = Parameter(value, any(x.requires_grad for x in chain._originals()))
        else:
            tensor = value
    elif not chain.is_tensor:
        raise ValueError("a tensor made from several has no original; pass leave_parametrized=True")
    del module.parametrizations[tensor_name]
    _set_class(module, base, list(module.parametrizations))
    if not is_parametrized(module):
        del module.parametrizations
    _register(module, tensor_name, tensor)
    return module
