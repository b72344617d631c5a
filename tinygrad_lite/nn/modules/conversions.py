"""Converting all of a module's tensors to another dtype or device."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import devices, dtypes
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.nn.modules.registry import Registry
from tinygrad_lite.nn.parameter import Parameter, is_lazy
from tinygrad_lite.ops.creation import empty


class Convertible(Registry):
    """Part of `Module`."""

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
