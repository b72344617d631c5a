"""Writing the pickle that PyTorch would write, without PyTorch."""

from __future__ import annotations

import codecs
import enum
import functools
import io
import math
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import devices, dtypes
from tinygrad_lite.core.shapes import Size
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.parameter import Parameter, is_lazy
from tinygrad_lite.serialization import allowed, objects
from tinygrad_lite.serialization.limits import MOST_LEVELS
from tinygrad_lite.serialization.storages import UNTYPED, storage_class


class Position(NamedTuple):
    """Where an array lies, in elements."""

    storage: int
    offset: int
    strides: tuple[int, ...]


class _Span(NamedTuple):
    """The addresses that an array covers. Spans sort by dtype and alignment, then address."""

    kind: tuple[str, int]
    start: int
    stop: int
    number: int


def pack(arrays: list[Array]) -> tuple[list[Array], list[Position]]:
    """Return flat storages, which are views wherever possible, and each array's position in them.

    Sharing is judged by address, which holds however a view was made. Only the range that is
    in use gets stored, so a slice does not bring its whole base along.
    """
    arrays = [array if _expressible(array) else copies.copy(array) for array in arrays]
    groups: list[list[_Span]] = []
    stops: list[int] = []
    for span in sorted(map(_span, arrays, range(len(arrays)))):
        if groups and span.kind == groups[-1][0].kind and span.start < min(stops[-1], span.stop):
            groups[-1].append(span)
            stops[-1] = max(stops[-1], span.stop)
        else:
            groups.append([span])
            stops.append(span.stop)

    storages: list[Array] = []
    positions: dict[int, Position] = {}
    # In order of first use, not of address, so that equal checkpoints make equal files.
    for group in sorted(groups, key=lambda group: min(span.number for span in group)):
        first = group[0]
        array = arrays[first.number]
        count = (max(span.stop for span in group) - first.start) // array.itemsize
        if len(group) == 1 and count > array.size:  # it has gaps, which nothing else looks into
            array = arrays[first.number] = copies.copy(array)
            count = array.size
        for span in group:
            offset = (span.start - first.start) // array.itemsize
            positions[span.number] = Position(len(storages), offset, _strides(arrays[span.number]))
        whole = count == array.size and array.flags.c_contiguous
        storages.append(array.ravel() if whole else as_strided(array, [count], [array.itemsize]))
    return storages, [positions[number] for number in range(len(arrays))]


def _expressible(array: Array) -> bool:
    """Tell whether the strides are whole elements and not negative, as the format needs."""
    return array.flags.c_contiguous or all(
        stride >= 0 and stride % array.itemsize == 0 for stride in array.strides
    )


def _strides(array: Array) -> tuple[int, ...]:
    # NumPy lets a dimension of size 1, or an empty array, have any stride at all.
    if array.flags.c_contiguous:
        return _contiguous_strides(array.shape)
    return tuple(stride // array.itemsize for stride in array.strides)


@functools.lru_cache
def _contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(size or 1 for size in shape[dim + 1 :]) for dim in range(len(shape)))


def _span(array: Array, number: int) -> _Span:
    if array.size == 0:
        return _Span(("", 0), 0, 0, number)
    start, length = array.ctypes.data, array.nbytes
    if not array.flags.c_contiguous:
        dims = zip(array.shape, array.strides, strict=True)
        length = array.itemsize + sum((size - 1) * stride for size, stride in dims)
    return _Span((array.dtype.str, start % array.itemsize), start, start + length, number)


PROTOCOL = 2  # the only one that PyTorch's default loader reads
_NATIVE = frozenset({type(None), bool, int, float, str, tuple, list, dict})


@functools.lru_cache
def _global(dotted: str) -> bytes:
    module, _, name = dotted.rpartition(".")
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


@functools.lru_cache(typed=True)
def _integer(value: int) -> bytes:
    return pickle.dumps(value, PROTOCOL)[2:-1]


@functools.lru_cache(typed=True)
def _integers(*values: int) -> bytes:
    return pickle.MARK + b"".join(map(_integer, values)) + pickle.TUPLE


def _text(value: str) -> bytes:
    return pickle.BINUNICODE + len(value).to_bytes(4, "little") + value.encode("ascii")


_STORAGE, _CPU = _text("storage"), _text("cpu")


@functools.cache
def _flag_and_hooks(requires_grad: bool) -> bytes:
    flag = pickle.NEWTRUE if requires_grad else pickle.NEWFALSE
    return flag + _global("collections.OrderedDict") + pickle.EMPTY_TUPLE + pickle.REDUCE


def _is_plain(obj: Any) -> bool:
    kind: Any = type(obj)
    is_named = "<locals>" not in kind.__qualname__
    return (
        is_named
        and not callable(obj)
        and kind.__new__ is object.__new__
        and hasattr(obj, "__dict__")
    )


@functools.cache
def _fixed_names() -> dict[int, str]:
    return {id(thing): name for name, thing in (allowed.WRITTEN | objects.functions()).items()}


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
        self._names = {id(thing): name for name, thing in allowed.trusted.items()} | _fixed_names()
        self._in_dataclass = False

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
        elif isinstance(obj, Module) or (id(kind) not in self._names and objects.is_rebuilt(kind)):
            self._save_object(obj)
        elif objects.is_rebuilt(obj) or objects.is_enum(obj):
            self._save_class(obj)
        elif isinstance(obj, enum.Enum):
            self.save_reduce(kind, (obj.value,), obj=obj)
        elif self._in_dataclass and id(kind) not in self._names and _is_plain(obj):
            # Trainers save their arguments, helper objects and all, and seldom load them again.
            self._names[id(kind)] = f"{kind.__module__}.{kind.__qualname__}"
            super().save(obj)  # type: ignore[misc]
        else:
            self._check(obj)
            super().save(obj)  # type: ignore[misc]
        self._depth -= 1

    def _save_class(self, kind: type) -> None:
        module, name = objects.name_of(kind)
        if objects.find(module, name) is not kind:
            raise TypeError(
                f"cannot save a {name}, because load could not find that class in {module}; "
                "define it at the top level, or save a state_dict()"
            )
        self.write(pickle.GLOBAL + f"{module}\n{name}\n".encode())
        self.memoize(kind)

    def _save_object(self, obj: Any) -> None:
        kind, outer = type(obj), self._in_dataclass
        if reason := objects.obstacle(kind):
            raise TypeError(f"cannot save a {kind.__name__}, which {reason}")
        is_module = isinstance(obj, Module)
        state = objects.module_state(obj) if is_module else obj.__getstate__() or {}
        self.save(kind)
        self.write(pickle.EMPTY_TUPLE + pickle.NEWOBJ)
        self.memoize(obj)
        self._in_dataclass = not is_module
        self.save(state)
        self._in_dataclass = outer
        self.write(pickle.BUILD)

    def _check(self, obj: Any) -> None:
        name = type(obj).__name__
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
        if is_lazy(tensor):
            raise TypeError(f"cannot save an {type(tensor).__name__}; call its module first")
        attributes = allowed.own_attributes(tensor, vars(tensor))
        rebuild = _global(f"torch._utils._rebuild_tensor_v{3 if tensor.dtype in UNTYPED else 2}")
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
        dtype = dtypes.BY_NUMPY[array.dtype]
        named = _global(repr(dtype)) if dtype in UNTYPED else b""
        self.write(_flag_and_hooks(requires_grad) + named + pickle.TUPLE)


@functools.cache
def _storage_class(dtype: dtypes.dtype) -> bytes:
    return _global(
        f"torch.{'storage.UntypedStorage' if dtype in UNTYPED else storage_class(dtype)}"
    )


def _layout(array: Array, where: Position, count: int, legacy: bool) -> bytes:
    """Return a reference to the storage, and then the array's offset, shape and strides in it."""
    kind = _storage_class(dtypes.BY_NUMPY[array.dtype])
    reference = _STORAGE + kind + _text(str(where.storage)) + _CPU + _integer(count)
    storage = pickle.MARK + reference + pickle.NONE * legacy + pickle.TUPLE + pickle.BINPERSID
    return storage + _integer(where.offset) + _integers(*array.shape) + _integers(*where.strides)


def _little_endian(storage: Array) -> Array:
    bits = storage.view(f"u{storage.itemsize}").astype(f"<u{storage.itemsize}", copy=False)
    return bits.view(np.uint8) if dtypes.BY_NUMPY[storage.dtype] in UNTYPED else bits


def dumps(obj: Any, legacy: bool) -> tuple[bytes, list[Array]]:
    """Return the pickle of `obj`, and the little-endian storages that it refers to by number."""
    pickler = _Pickler()
    pickler.dump(obj)
    # Only now that every tensor is known can we tell which of them share memory.
    storages, positions = pack(pickler.arrays)
    storages = list(map(_little_endian, storages))
    outline, parts, done = pickler.output.getvalue(), [], 0
    for gap, array, where in zip(pickler.gaps, pickler.arrays, positions, strict=True):
        parts += [outline[done:gap], _layout(array, where, storages[where.storage].size, legacy)]
        done = gap
    return b"".join([*parts, outline[done:]]), storages
