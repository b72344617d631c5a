"""Layers that learn their input's size from the first call, and then become the ordinary layer."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any, ClassVar

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.nn.modules import convolution, normalization
from tinygrad_lite.nn.modules.docstrings import explained_by
from tinygrad_lite.nn.modules.linear import Linear
from tinygrad_lite.nn.parameter import UninitializedBuffer, UninitializedParameter, is_lazy

if TYPE_CHECKING:
    from tinygrad_lite.nn.modules.module import Module as _Base
else:
    _Base = object  # so that the mixin may come before or after a module among the bases

__all__ = [
    "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyBatchNorm3d", "LazyConv1d", "LazyConv2d",
    "LazyConv3d", "LazyConvTranspose1d", "LazyConvTranspose2d", "LazyConvTranspose3d",
    "LazyInstanceNorm1d", "LazyInstanceNorm2d", "LazyInstanceNorm3d", "LazyLinear",
]  # fmt: skip


def _before_load(module: Any, state_dict: Any, prefix: str, *rest: Any) -> None:
    for name, tensor in module._own_state().items():
        given = state_dict.get(prefix + name)
        if is_lazy(tensor) and isinstance(given, Tensor) and not is_lazy(given):
            tensor.materialize(given.shape)


def _before_first_call(module: Any, args: Any, kwargs: Any) -> None:
    with no_grad():
        module.initialize_parameters(*args, **kwargs)
    if module.has_uninitialized_params():
        raise RuntimeError(f"{type(module).__name__} has not been fully initialized")
    for name in ("_initialize_hook", "_load_hook"):
        vars(module).pop(name).remove()
    module.__class__ = module.cls_to_become or type(module)


class LazyModuleMixin(_Base):
    """Has a module's first call run `initialize_parameters`, and then sets its class."""

    cls_to_become: ClassVar[type | None] = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._load_hook = self.register_load_state_dict_pre_hook(_before_load)
        self._initialize_hook = self.register_forward_pre_hook(_before_first_call, with_kwargs=True)

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Override this to `materialize` and fill the parameters, given a call's arguments."""
        raise NotImplementedError(f"{type(self).__name__} does not define initialize_parameters")

    def has_uninitialized_params(self) -> bool:
        """Tell whether any of the module's own parameters or buffers has no shape yet."""
        return any(map(is_lazy, (*self._parameters.values(), *self._buffers.values())))


class _WithoutFirstParameter:
    """The signature of a lazy layer's class. A subclass with its own `__init__` shows that."""

    def __get__(self, module: Any, kind: Any) -> inspect.Signature | None:
        if module is not None or kind.__init__.__module__ != __name__ or not kind.cls_to_become:
            return None
        signature = inspect.signature(kind.cls_to_become)
        shown = list(signature.parameters.values())[1:]
        if issubclass(kind, _LazyNorm):  # whose defaults are not those of an instance norm
            shown[:4] = list(inspect.signature(_LazyNorm.__init__).parameters.values())[1:5]
        return signature.replace(parameters=shown)


class _LazyLayer(LazyModuleMixin):
    """The first call finds that size, and turns the module into the ordinary layer, as below."""

    _size_name: ClassVar[str]
    __signature__ = _WithoutFirstParameter()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ == __name__:
            cls.cls_to_become = cls.__bases__[-1]
            explained_by(_LazyLayer, cls.cls_to_become)(cls)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, *args, **kwargs)  # the missing size comes first
        for name, tensor in self._own_state().items():
            if tensor.is_floating_point():
                kind = UninitializedParameter if name in self._parameters else UninitializedBuffer
                setattr(self, name, kind(device=tensor.device, dtype=tensor.dtype))

    def reset_parameters(self) -> None:
        """Do as the ordinary layer does, once the size is known."""
        if getattr(self, self._size_name) and not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]

    def _sizes(self, input: Tensor) -> tuple[int, tuple[int, ...], int]:
        """Return the size that was missing, the weight's shape, and the length of the rest."""
        raise NotImplementedError

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        """Give the parameters their shapes and first values, unless they have been loaded."""
        size, weight_shape, length = self._sizes(input)
        members: dict[str, Any] = {n: x for n, x in self._own_state().items() if x.ndim}
        shapes = {name: weight_shape if name == "weight" else (length,) for name in members}
        for name, tensor in members.items():
            if not is_lazy(tensor) and tensor.shape != shapes[name]:
                raise RuntimeError(
                    f"an input of shape {tuple(input.shape)} needs a {name} of shape "
                    f"{shapes[name]}, and the one loaded has {tuple(tensor.shape)}"
                )
        setattr(self, self._size_name, size)
        loaded = {name: x.clone() for name, x in members.items() if not is_lazy(x)}
        if len(loaded) < len(members):
            for name in members.keys() - loaded:
                members[name].materialize(shapes[name])
            self.reset_parameters()
            for name, values in loaded.items():
                members[name].copy_(values)


class LazyLinear(_LazyLayer, Linear):
    """A `Linear` without the argument `in_features`.

    >>> layer = nn.LazyLinear(out_features=3)
    >>> layer(torch.ones(32, 4)).shape, layer
    (torch.Size([32, 3]), Linear(in_features=4, out_features=3, bias=True))
    """

    _size_name = "in_features"

    def _sizes(self, input: Tensor) -> tuple[int, tuple[int, ...], int]:
        return input.size(-1), (self.out_features, input.size(-1)), self.out_features


class _LazyConv(_LazyLayer):
    _size_name = "in_channels"

    def _sizes(self, input: Tensor) -> tuple[int, tuple[int, ...], int]:
        dims = len(self.kernel_size)
        if input.ndim - dims not in (1, 2) or input.shape[-dims - 1] % self.groups:
            raise RuntimeError(
                f"expected a {dims + 1}D or {dims + 2}D input whose channels make "
                f"{self.groups} equal groups, got shape {tuple(input.shape)}"
            )
        size = input.shape[-dims - 1]
        first, second = (size, self.out_channels)[:: 1 if self.transposed else -1]
        return size, (first, second // self.groups, *self.kernel_size), self.out_channels


class _LazyNorm(_LazyLayer):
    _size_name = "num_features"

    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(eps, momentum, affine, track_running_stats, *args, **kwargs)

    def _sizes(self, input: Tensor) -> tuple[int, tuple[int, ...], int]:
        self._check_input_dim(input)
        size = input.shape[self._channel_axis]
        return size, (size,), size


class LazyConv1d(_LazyConv, convolution.Conv1d):
    """A `Conv1d` without the argument `in_channels`.

    >>> nn.LazyConv1d(out_channels=8, kernel_size=3)(torch.ones(4, 2, 10)).shape
    torch.Size([4, 8, 8])
    """


class LazyConv2d(_LazyConv, convolution.Conv2d):
    """A `Conv2d` without the argument `in_channels`.

    >>> nn.LazyConv2d(out_channels=8, kernel_size=3)(torch.ones(4, 2, 10, 10)).shape
    torch.Size([4, 8, 8, 8])
    """


class LazyConv3d(_LazyConv, convolution.Conv3d):
    """A `Conv3d` without the argument `in_channels`.

    >>> nn.LazyConv3d(out_channels=8, kernel_size=3)(torch.ones(4, 2, 5, 5, 5)).shape
    torch.Size([4, 8, 3, 3, 3])
    """


class LazyConvTranspose1d(_LazyConv, convolution.ConvTranspose1d):
    """A `ConvTranspose1d` without the argument `in_channels`.

    >>> nn.LazyConvTranspose1d(out_channels=8, kernel_size=3)(torch.ones(4, 2, 10)).shape
    torch.Size([4, 8, 12])
    """


class LazyConvTranspose2d(_LazyConv, convolution.ConvTranspose2d):
    """A `ConvTranspose2d` without the argument `in_channels`.

    >>> nn.LazyConvTranspose2d(out_channels=8, kernel_size=3)(torch.ones(4, 2, 10, 10)).shape
    torch.Size([4, 8, 12, 12])
    """


class LazyConvTranspose3d(_LazyConv, convolution.ConvTranspose3d):
    """A `ConvTranspose3d` without the argument `in_channels`.

    >>> nn.LazyConvTranspose3d(out_channels=8, kernel_size=3)(torch.ones(4, 2, 5, 5, 5)).shape
    torch.Size([4, 8, 7, 7, 7])
    """


class LazyBatchNorm1d(_LazyNorm, normalization.BatchNorm1d):
    """A `BatchNorm1d` without the argument `num_features`.

    >>> norm = nn.LazyBatchNorm1d()
    >>> norm(torch.ones(4, 3)).shape, norm.num_features
    (torch.Size([4, 3]), 3)
    """

    _channel_axis = 1


class LazyBatchNorm2d(_LazyNorm, normalization.BatchNorm2d):
    """A `BatchNorm2d` without the argument `num_features`.

    >>> norm = nn.LazyBatchNorm2d()
    >>> norm(torch.ones(4, 3, 8, 8)).shape, norm.num_features
    (torch.Size([4, 3, 8, 8]), 3)
    """

    _channel_axis = 1


class LazyBatchNorm3d(_LazyNorm, normalization.BatchNorm3d):
    """A `BatchNorm3d` without the argument `num_features`.

    >>> norm = nn.LazyBatchNorm3d()
    >>> norm(torch.ones(4, 3, 2, 8, 8)).shape, norm.num_features
    (torch.Size([4, 3, 2, 8, 8]), 3)
    """

    _channel_axis = 1


class LazyInstanceNorm1d(_LazyNorm, normalization.InstanceNorm1d):
    """An `InstanceNorm1d` without the argument `num_features`, and with batch norm's defaults.

    >>> norm = nn.LazyInstanceNorm1d()
    >>> norm(torch.ones(4, 3, 8)).shape, norm.num_features
    (torch.Size([4, 3, 8]), 3)
    """

    _channel_axis = -2


class LazyInstanceNorm2d(_LazyNorm, normalization.InstanceNorm2d):
    """An `InstanceNorm2d` without the argument `num_features`, and with batch norm's defaults.

    >>> norm = nn.LazyInstanceNorm2d()
    >>> norm(torch.ones(4, 3, 8, 8)).shape, norm.num_features
    (torch.Size([4, 3, 8, 8]), 3)
    """

    _channel_axis = -3


class LazyInstanceNorm3d(_LazyNorm, normalization.InstanceNorm3d):
    """An `InstanceNorm3d` without the argument `num_features`, and with batch norm's defaults.

    >>> norm = nn.LazyInstanceNorm3d()
    >>> norm(torch.ones(4, 3, 2, 8, 8)).shape, norm.num_features
    (torch.Size([4, 3, 2, 8, 8]), 3)
    """

    _channel_axis = -4
