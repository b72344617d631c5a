"""The base class of layers, losses and whole networks."""

from __future__ import annotations

import importlib
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, Self, TypeVar

from tinygrad_lite.core.accumulation import clear_gradients
from tinygrad_lite.nn.modules.conversions import Convertible
from tinygrad_lite.nn.modules.global_hooks import *  # noqa: F403 (PyTorch has them here)
from tinygrad_lite.nn.modules.global_hooks import call_with_global_hooks
from tinygrad_lite.nn.modules.hooks import COMPILED, Hookable, _Hook, call_with_hooks
from tinygrad_lite.nn.modules.state_dict import IncompatibleKeys, Stateful

__all__ = ["Module"]


_IncompatibleKeys = IncompatibleKeys
_EXTRA_STATE_KEY_SUFFIX = "_extra_state"
_P = ParamSpec("_P")
_R = TypeVar("_R", covariant=True)


class _HasForward(Protocol[_P, _R]):
    def forward(self, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...


def _forward(module: Module, /, *args: Any, **kwargs: Any) -> Any:
    return module.forward(*args, **kwargs)


class Module(Stateful, Hookable, Convertible):
    """A function with parameters. Subclass it, assign layers in `__init__`, and write `forward`.

    What is assigned is registered, so `parameters()`, `state_dict()` and `train()` reach it.

    Shapes: whatever `forward` takes and gives.

    >>> class Scale(nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.factor = nn.Parameter(torch.tensor(2.0))
    ...
    ...     def forward(self, x):
    ...         return self.factor * x
    >>> Scale()(torch.ones(2)).tolist(), list(Scale().state_dict())
    ([2.0, 2.0], ['factor'])
    """

    training: bool

    def __init__(self) -> None:
        super().__init__()
        self.training = True
        self._call_hooks = {}

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output. Call the module itself, and not this method."""
        raise NotImplementedError(f'{type(self).__name__} is missing the required "forward" method')

    if TYPE_CHECKING:  # a call has the types of the subclass's own `forward`

        def __call__(self: _HasForward[_P, _R], /, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...

    else:

        def __call__(self, *args: Any, **kwargs: Any) -> Any:
            if self._any_global_hooks:
                return call_with_global_hooks(self, args, kwargs)
            if self._call_hooks:
                return call_with_hooks(self, args, kwargs)
            return self.forward(*args, **kwargs) if kwargs else self.forward(*args)

    def compile(self, **options: Any) -> None:
        """Have calls of this module run `compile(forward, **options)`. Copies are not compiled."""
        compiled = importlib.import_module("tinygrad_lite").compile(_forward, **options)
        self._call_hooks[COMPILED] = _Hook("instead", compiled)

    def train(self, mode: bool = True) -> Self:
        """Put this module and all below it in training mode, or with False in evaluation mode."""
        if not isinstance(mode, bool):
            raise ValueError(f"training mode must be True or False, got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Do `train(False)`."""
        return self.train(False)

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module, children before their parent."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or thaw all parameters."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, or fill them with zeros."""
        clear_gradients(self.parameters(), set_to_none)

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """Return the options to show between the parentheses when the module is printed."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        lines = self.extra_repr().splitlines() + self._child_lines()
        body = "\n".join(lines)
        if len(lines) > 1 or self._modules:
            body = f"\n{textwrap.indent(body, '  ')}\n"
        return f"{self._get_name()}({body})"
