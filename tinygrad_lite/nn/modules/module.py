"""The base class of layers, losses and whole networks."""

from __future__ import annotations

import importlib
import textwrap
from collections.abc import Callable
from typing import Any, Self

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import devices, dtypes
from tinygrad_lite.core.accumulation import clear_gradients
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.nn.modules.global_hooks import *  # noqa: F403 (PyTorch has them here)
from tinygrad_lite.nn.modules.global_hooks import call_with_global_hooks
from tinygrad_lite.nn.modules.hooks import COMPILED, Hookable, _Hook, call_with_hooks
from tinygrad_lite.nn.modules.state_dict import IncompatibleKeys, Stateful
from tinygrad_lite.nn.parameter import Parameter, is_lazy
from tinygrad_lite.ops.creation import empty

__all__ = ["Module"]


_IncompatibleKeys = IncompatibleKeys
_EXTRA_STATE_KEY_SUFFIX = "_extra_state"


def _forward(module: Module, /, *args: Any, **kwargs: Any) -> Any:
    return module.forward(*args, **kwargs)


class Module(Stateful, Hookable):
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

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert each parameter, gradient and buffer. `to` and its kin all come through here."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for name, parameter in list(self._parameters.items()):
            if parameter is not None:
                with no_grad():
                    data = fn(parameter)
                    grad = None if parameter.grad is None else fn(parameter.grad)
                if data is parameter:
                    continue
                if data.device == parameter.device:
                    parameter.data = data  # so optimizers and ties still hold
                else:
                    parameter = Parameter(data, parameter.requires_grad)
                    self._put("_parameters", name, parameter)
                parameter.grad = grad
        for name, buffer in list(self._buffers.items()):
            if buffer is not None and is_lazy(buffer):
                buffer.data = fn(buffer)
            elif buffer is not None:
                self._put("_buffers", name, fn(buffer))
        return self

    def to(
        self,
        *destination: Any,
        dtype: dtypes.dtype | None = None,
        device: devices.Device = None,
        non_blocking: bool = False,
        memory_format: Any = None,
    ) -> Self:
        """Move the parameters and buffers, and convert the floating ones.

        `memory_format` is a hint about speed, which the kernels have no use for.
        """
        for given in destination:
            if isinstance(given, Tensor):
                dtype, device = given.dtype, given.device
            elif isinstance(given, dtypes.dtype | type):
                dtype = given  # type: ignore[assignment]
            elif given is not None and not isinstance(given, bool):
                device = given
        probe = empty(0, dtype=dtype, device=device)
        if not probe.is_floating_point():
            raise TypeError(f"Module.to only accepts floating point dtypes, got {probe.dtype}")
        return self._apply(
            lambda x: x.to(device=device, dtype=dtype if x.is_floating_point() else None)
        )

    def to_empty(self, *, device: devices.Device, recurse: bool = True) -> Self:
        """Give the parameters and buffers new memory on `device`, without copying their values."""
        return self._apply(
            lambda x: empty(x.shape, dtype=x.dtype, device=device or x.device), recurse=recurse
        )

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

    def cpu(self) -> Self:
        """Move to the CPU."""
        return self._apply(lambda x: x.cpu())

    def cuda(self, device: Any = None) -> Self:
        """Raise, as the only device is the CPU."""
        return self.to("cuda")

    def share_memory(self) -> Self:
        """Raise if there is any tensor to share, as other processes get copies."""
        for tensor in (*self.parameters(), *self.buffers()):
            tensor.share_memory_()
        return self

    def _cast(self, dtype: dtypes.dtype) -> Self:
        # Not by `to`, which some libraries override to refuse or to keep their own precision.
        return self._apply(lambda x: x.to(dtype) if x.is_floating_point() else x)

    def double(self) -> Self:
        """Convert to float64."""
        return self._cast(dtypes.float64)

    def float(self) -> Self:
        """Convert to float32."""
        return self._cast(dtypes.float32)

    def half(self) -> Self:
        """Convert to float16."""
        return self._cast(dtypes.float16)

    def bfloat16(self) -> Self:
        """Convert to bfloat16."""
        return self._cast(dtypes.bfloat16)

    def type(self, dst_type: Any) -> Self:
        """Convert all parameters and buffers, whether floating or not."""
        return self._apply(lambda x: x.type(dst_type))
