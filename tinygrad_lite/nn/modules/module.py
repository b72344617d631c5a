"""The base class of layers, losses and whole networks."""

from __future__ import annotations

import itertools
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, Self

from tinygrad_lite.core import devices, dtypes
from tinygrad_lite.core.accumulation import clear_gradients
from tinygrad_lite.nn.modules.hooks import Hookable, call_with_hooks
from tinygrad_lite.nn.modules.registry import Registry
from tinygrad_lite.nn.modules.state_dict import IncompatibleKeys, collect, restore
from tinygrad_lite.ops.conversion import wanted_dtype

__all__ = ["Module"]


class Module(Registry, Hookable):
    """A function with parameters. Subclass it, assign layers in `__init__`, and write `forward`.

    What is assigned is registered, so `parameters()`, `state_dict()` and `train()` reach it.
    """

    training: bool

    def __init__(self) -> None:
        super().__init__()
        self.training = True
        self._call_hooks = {}

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output. Call the module itself, and not this method."""
        raise NotImplementedError(f'{type(self).__name__} is missing the required "forward" method')

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._call_hooks:
            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs) if kwargs else self.forward(*args)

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

    def to(
        self,
        *destination: Any,
        dtype: dtypes.dtype | None = None,
        device: devices.Device = None,
        non_blocking: bool = False,
    ) -> Self:
        """Convert the floating parameters and buffers in place. The only device is the CPU."""
        wanted = wanted_dtype(destination, dtype, device)
        if wanted is not None:
            if not wanted.is_floating_point:
                raise TypeError(f"Module.to only accepts floating point dtypes, got {wanted}")
            for tensor in itertools.chain(self.parameters(), self.buffers()):
                if tensor.is_floating_point():
                    tensor.data = tensor.data.to(wanted)
        return self

    def state_dict(
        self, *, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> OrderedDict[str, Any]:
        """Return the parameters and persistent buffers by path. They share the module's memory.

        What a module's `get_extra_state` returns is saved too, for its `set_extra_state`.
        """
        return collect(self, destination, prefix, keep_vars)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy values in. If `strict`, the keys must match. On an error nothing has changed."""
        return restore(self, state_dict, strict)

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
        return f"{type(self).__name__}({body})"

    def cpu(self) -> Self:
        """Return the module, which is on the CPU already."""
        return self

    def cuda(self, device: Any = None) -> Self:
        """Raise, as the only device is the CPU."""
        return self.to("cuda")

    def share_memory(self) -> Self:
        """Raise if there is any tensor to share, as other processes get copies."""
        for tensor in (*self.parameters(), *self.buffers()):
            tensor.share_memory_()
        return self

    def double(self) -> Self:
        """Convert to float64."""
        return self.to(dtypes.float64)

    def float(self) -> Self:
        """Convert to float32."""
        return self.to(dtypes.float32)
