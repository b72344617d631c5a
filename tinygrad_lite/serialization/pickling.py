"""Writing the pickle that PyTorch would write, without PyTorch."""

from __future__ import annotations

import codecs
import io
import pickle
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import devices, dtypes
from tinygrad_lite.core.shapes import Size
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.serialization import allowed
from tinygrad_lite.serialization.limits import MOST_LEVELS
from tinygrad_lite.serialization.packing import Position, pack
from tinygrad_lite.serialization.storages import storage_class

PROTOCOL = 2  # the only one that PyTorch's default loader reads
_NATIVE = frozenset({type(None), bool, int, float, str, tuple, list, dict})


def _global(dotted: str) -> bytes:
    module, _, name = dotted.rpartition(".")
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _integer(value: int) -> bytes:
    return pickle.dumps(value, PROTOCOL)[2:-1]


def _text(value: str) -> bytes:
    return pickle.BINUNICODE + len(value).to_bytes(4, "little") + value.encode("ascii")


def _tuple(items: Iterable[bytes]) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def _flag_and_hooks(requires_grad: bool) -> bytes:
    flag = pickle.NEWTRUE if requires_grad else pickle.NEWFALSE
    return flag + _global("collections.OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE


# The pickler in C cannot be used: it imports every name that it writes.
class _Pickler(pickle._Pickler):
    """Writes only what `load` accepts, and leaves a gap for the layout of each tensor."""

    memo: dict[int, Any]
    write: Callable[[bytes], Any]
    memoize: Callable[[Any], None]
    save_reduce: Callable[..., None]

    def __init__(self) -> None:
        self.output = io.BytesIO()
        super().__init__(self.output, PROTOCOL)
        self.arrays: list[Array] = []
        self.gaps: list[int] = []
        self._depth = 0
        self._names = {id(thing): n for n, thing in (allowed.trusted | allowed.WRITTEN).items()}

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        kind = type(obj)
        self._depth += 1
        if self._depth > MOST_LEVELS:
            raise ValueError(f"cannot save values nested past the limit of {MOST_LEVELS} levels")
        if kind in _NATIVE or id(obj) in self.memo:
            super().save(obj)  # type: ignore[misc]
        elif isinstance(obj, Tensor):
            self._save_tensor(obj)
        elif id(obj) in self._names:
            self.write(_global(self._names[id(obj)]))
            self.memoize(obj)
        elif kind is bytes:  # pickle's own form for empty bytes is one that PyTorch refuses
            self.save_reduce(codecs.encode, (obj.decode("latin1"), "latin1"), obj=obj)
        elif kind is Size:
            self.save_reduce(Size, (tuple(obj),), obj=obj)
        elif kind is devices.device:
            self.save_reduce(kind, (str(obj),), obj=obj)
        else:
            self._check(obj)
            super().save(obj)  # type: ignore[misc]
        self._depth -= 1

    def _check(self, obj: Any) -> None:
        name = type(obj).__name__
        if isinstance(obj, Module):
            raise TypeError(
                f"saving whole modules is not supported, and got a {name}; save its state_dict()"
            )
        if isinstance(obj, np.dtype | np.generic) or type(obj) is np.ndarray:
            dtype = obj if isinstance(obj, np.dtype) else obj.dtype
            if dtype.kind not in allowed.PLAIN_NUMPY_KINDS or dtype.metadata or not dtype.itemsize:
                raise TypeError(f"cannot save NumPy data of type {dtype}; use numbers or text")
        elif id(type(obj)) not in self._names:
            what = obj.__qualname__ if hasattr(obj, "__qualname__") else f"a {name}"
            remedy = "its state_dict()" if hasattr(obj, "state_dict") else "plain values"
            raise TypeError(
                f"cannot save {what}, because load would refuse it. Save {remedy} instead, or "
                "allow it with serialization.add_safe_globals, both here and where it is loaded"
            )

    def _save_tensor(self, tensor: Tensor) -> None:
        attributes = allowed.own_attributes(tensor, vars(tensor))
        rebuild = _global("torch._utils._rebuild_tensor_v2")
        if isinstance(tensor, Parameter):
            name = "_rebuild_parameter_with_state" if attributes else "_rebuild_parameter"
            self.write(_global(f"torch._utils.{name}") + pickle.MARK + rebuild)
            self._save_arguments(tensor._array, False)
            self.write(pickle.REDUCE + _flag_and_hooks(tensor.requires_grad))
        elif attributes:
            self.write(_global("torch._tensor._rebuild_from_type_v2") + pickle.MARK)
            self.write(rebuild + _global("torch.Tensor"))
            self._save_arguments(tensor._array, tensor.requires_grad)
        else:
            self.write(rebuild)
            self._save_arguments(tensor._array, tensor.requires_grad)
        if attributes:
            self.save(attributes)
        if attributes or isinstance(tensor, Parameter):
            self.write(pickle.TUPLE)
        self.write(pickle.REDUCE)
        self.memoize(tensor)

    def _save_arguments(self, array: Array, requires_grad: bool) -> None:
        self.write(pickle.MARK)
        self.arrays.append(array)
        self.gaps.append(self.output.tell())
        self.write(_flag_and_hooks(requires_grad) + pickle.TUPLE)


def _layout(array: Array, position: Position, count: int, legacy: bool) -> bytes:
    kind = _global(f"torch.{storage_class(dtypes.BY_NUMPY[array.dtype])}")
    reference = [
        _text("storage"),
        kind,
        _text(str(position.storage)),
        _text("cpu"),
        _integer(count),
    ]
    storage = _tuple(reference + [pickle.NONE] * legacy) + pickle.BINPERSID
    shape, strides = _tuple(map(_integer, array.shape)), _tuple(map(_integer, position.strides))
    return storage + _integer(position.offset) + shape + strides


def dumps(obj: Any, legacy: bool) -> tuple[bytes, list[Array]]:
    """Return the pickle of `obj`, and the little-endian storages that it refers to by number."""
    pickler = _Pickler()
    pickler.dump(obj)
    # Only now that every tensor is known can we tell which of them share memory.
    storages, positions = pack(pickler.arrays)
    outline, parts, done = pickler.output.getvalue(), [], 0
    for gap, array, position in zip(pickler.gaps, pickler.arrays, positions, strict=True):
        parts += [
            outline[done:gap],
            _layout(array, position, storages[position.storage].size, legacy),
        ]
        done = gap
    storages = [each.astype(each.dtype.newbyteorder("<"), copy=False) for each in storages]
    return b"".join([*parts, outline[done:]]), storages
