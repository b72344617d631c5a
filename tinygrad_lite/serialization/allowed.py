"""The allow-list: everything that a checkpoint may name, and what calling each name does.

A file never reaches the real constructors, some of which allocate or import on request. It
reaches the builders here, which accept only what an honest pickle passes.
"""

from __future__ import annotations

import argparse
import codecs
import math
import re
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PosixPath, PurePath, PurePosixPath, PureWindowsPath, WindowsPath
from types import SimpleNamespace
from typing import Any

import numpy as np

from tinygrad_lite import _typed_tensors
from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import devices, dtypes
from tinygrad_lite.core.shapes import Size
from tinygrad_lite.nn.parameter import Parameter
from tinygrad_lite.serialization.storages import (
    ELEMENTS,
    CheckpointError,
    Element,
    Storage,
    shown,
    storage_class,
)

PLAIN_NUMPY_KINDS = "biufcSU"


def _expect(value: Any, *kinds: type) -> Any:
    if not isinstance(value, kinds):
        raise CheckpointError(
            f"it has a {type(value).__name__} where a {kinds[0].__name__} belongs"
        )
    return value


def _tensor(
    storage: Storage,
    offset: int,
    shape: Any,
    strides: Any,
    requires_grad: bool = False,
    hooks: Any = None,
    flags: Any = None,
    element: Element | None = None,
) -> Tensor:
    if flags and any(_expect(flags, dict).values()):
        raise CheckpointError("it has a lazily negated tensor; resolve_neg() it before saving")
    element = _expect(element or _expect(storage, Storage).element, Element)
    tensor: Tensor = _expect(storage, Storage).view(
        element, offset, _expect(shape, tuple, list), _expect(strides, tuple, list)
    )
    return tensor.requires_grad_() if requires_grad else tensor


def _tensor_of_newer_dtype(*arguments: Any) -> Tensor:
    storage, offset, shape, strides, requires_grad, hooks, dtype, *flags = arguments
    element = ELEMENTS[_expect(dtype, dtypes.dtype).name]
    return _tensor(
        storage, offset, shape, strides, requires_grad, hooks, flags and flags[0], element
    )


def _tensor_with_attributes(builder: Any, kind: Any, arguments: Any, state: Any) -> Any:
    known = callable(builder) and builder in (_tensor, _tensor_of_newer_dtype)
    if not (known and callable(kind) and kind in (Tensor, Parameter)):
        raise CheckpointError(f"it has a tensor of class {shown(kind)}, which is not supported")
    return set_attributes(builder(*_expect(arguments, tuple)), state)


def _tensor_from_accelerator(data: Any, dtype: Any, device: Any, requires_grad: bool) -> Any:
    return _expect(data, Tensor).requires_grad_(_expect(requires_grad, bool))


def _parameter(data: Any, requires_grad: bool = True, hooks: Any = None, state: Any = None) -> Any:
    return set_attributes(Parameter(_expect(data, Tensor), _expect(requires_grad, bool)), state)


def own_attributes(target: Any, state: dict[str, Any]) -> dict[str, Any]:
    """Leave out what would shadow a method, a property or the hooks."""
    return {name: value for name, value in state.items() if not hasattr(type(target), name)}


def set_attributes(target: Any, state: Any) -> Any:
    """Give a tensor or an `OrderedDict` the attributes that it was saved with."""
    if state:
        vars(target).update(own_attributes(target, _expect(state, dict)))
    return target


def _collection(kind: type) -> Callable[..., Any]:
    return lambda items=(): kind(_expect(items, list, tuple, dict))


def keys_hashed(called: Any, arguments: tuple[Any, ...]) -> Iterable[Any]:
    """Return what a call will put into a hash table."""
    if called in _PATHS:  # pathlib interns each name
        return (name for part in _all(arguments, str) for name in re.split(r"[/\\]", part))
    if not arguments or called not in (OrderedDict, Counter, set, frozenset):
        return ()
    items: Iterable[Any] = _expect(arguments[0], list, tuple, dict)
    if called is OrderedDict and not isinstance(items, dict):
        return (_expect(pair, list, tuple)[0] for pair in items)
    return items


def _all(values: Any, *kinds: type) -> list[Any]:
    return [_expect(value, *kinds) for value in _expect(values, tuple, list)]


def _path(kind: type[PurePath]) -> Callable[..., PurePath]:
    def build(*parts: str) -> PurePath:
        _all(parts, str)
        if not issubclass(kind, Path) or kind in (Path, type(Path())):
            return kind(*parts)
        # A path on another kind of system keeps its spelling, but cannot be opened here.
        pure = (PureWindowsPath if kind is WindowsPath else PurePosixPath)(*parts)
        return pure if pure.anchor else Path(*pure.parts)

    return build


def _bytes(text: Any = b"", encoding: str = "latin1") -> bytes:
    if _expect(encoding, str) not in ("latin1", "latin-1"):
        raise CheckpointError(f"it has bytes in the encoding {shown(encoding)}, and not latin1")
    return text if type(text) is bytes else bytes(_expect(text, str), "latin1")


def _numpy_dtype(code: Any, align: bool = False, copy: bool = True) -> Any:
    if len(_expect(code, str)) > 32:  # NumPy would parse any number of fields
        raise CheckpointError(f"it has NumPy data of type {code[:32]}..., and not numbers or text")
    dtype = np.dtype(code, False, True)
    if dtype.kind not in PLAIN_NUMPY_KINDS:
        raise CheckpointError(f"it has NumPy data of type {dtype}, and not numbers or text")
    return dtype


def _numpy_shape(shape: Any) -> list[int]:
    if len(sizes := _all(shape, int)) > 64 or not all(0 <= size < 1 << 63 for size in sizes):
        raise CheckpointError(f"it has NumPy data of shape {shown(shape)}")
    return sizes


def _numpy_from_buffer(raw: Any, dtype: Any, shape: Any, order: Any, axes: Any = None) -> Any:
    """Build an array as pickle's protocol 5 holds it."""
    flat = np.frombuffer(_expect(raw, bytes, bytearray), _expect(dtype, np.dtype))
    array = flat.reshape(_numpy_shape(shape), order="F" if _expect(order, str) == "F" else "C")
    return (array if axes is None else array.transpose(_numpy_shape(axes))).copy("K")


def set_numpy_state(target: Any, state: Any) -> None:
    """Finish a NumPy dtype or array. NumPy itself would believe any flags and sizes."""
    if isinstance(target, np.dtype):
        _all(state, int, str, type(None))
        sound = state == target.newbyteorder(state[1]).__reduce__()[2]
    else:
        _, shape, dtype, _, raw = _expect(state, tuple)
        count, itemsize = math.prod(_numpy_shape(shape)), _expect(dtype, np.dtype).itemsize
        sound = count * max(itemsize, 1) == len(_expect(raw, bytes, str))
    if not sound:
        raise CheckpointError("it has NumPy data that does not match its description")
    target.__setstate__(state)


_numpy_array, _numpy_scalar = np.empty(0).__reduce__()[0], np.float64().__reduce__()[0]
_PATHS = (Path, PosixPath, WindowsPath, PurePath, PurePosixPath, PureWindowsPath)
_TENSOR_BUILDERS = {
    "_utils._rebuild_tensor": _tensor,
    "_utils._rebuild_tensor_v2": _tensor,
    "_utils._rebuild_tensor_v3": _tensor_of_newer_dtype,
    "_utils._rebuild_device_tensor_from_cpu_tensor": _tensor_from_accelerator,
    "_utils._rebuild_parameter": _parameter,
    "_utils._rebuild_parameter_with_state": _parameter,
    "_tensor._rebuild_from_type_v2": _tensor_with_attributes,
}

# What runs when a file calls a name. The other names are values, and cannot be called.
BUILDERS: dict[Any, Callable[..., Any]] = {
    **{builder: builder for builder in _TENSOR_BUILDERS.values()},
    **{kind: _collection(kind) for kind in (OrderedDict, Counter, set, frozenset)},
    **{kind: _path(kind) for kind in _PATHS},
    Size: lambda sizes=(): Size(_all(sizes, int)),
    SimpleNamespace: lambda: SimpleNamespace(),
    Parameter: _parameter,
    devices.device: lambda kind, index=None: devices.device(
        _expect(kind, str), _expect(index, int, type(None))
    ),
    defaultdict: lambda factory=None: defaultdict(factory),
    complex: lambda *parts: complex(*_all(parts, float, int)),
    bytes: _bytes,
    codecs.encode: _bytes,
    bytearray: lambda *arguments: bytearray(_bytes(*arguments)),
    np.dtype: _numpy_dtype,
    _numpy_from_buffer: _numpy_from_buffer,
    _numpy_array: lambda kind, shape, code: np.empty(0),
    _numpy_scalar: lambda dtype, raw: np.frombuffer(_bytes(raw), _expect(dtype, np.dtype))[0],
}

_BUILTINS = (set, frozenset, complex, bytes, bytearray, list, dict, int, float)
# The names that `save` writes.
WRITTEN: dict[str, Any] = {
    **{f"builtins.{kind.__name__}": kind for kind in _BUILTINS},
    **{f"collections.{kind.__name__}": kind for kind in (OrderedDict, Counter, defaultdict)},
    **{f"torch.{each.name}": each for each in dtypes.ALL},
    **{f"torch.{name}": getattr(_typed_tensors, name) for name in _typed_tensors.__all__},
    **{f"pathlib.{kind.__name__}": kind for kind in _PATHS},
    "_codecs.encode": codecs.encode,
    "torch.Size": Size,
    "torch.device": devices.device,
    "torch.Tensor": Tensor,
    "torch.nn.parameter.Parameter": Parameter,
    "numpy.dtype": np.dtype,
    "numpy.ndarray": np.ndarray,
    "numpy._core.multiarray._reconstruct": _numpy_array,
    "numpy._core.multiarray.scalar": _numpy_scalar,
}

_STORAGE_CLASSES = {storage_class(each): ELEMENTS[each.name] for each in dtypes.ALL}
# The names that `load` reads.
READ: dict[str, Any] = {
    **WRITTEN,
    **{f"__builtin__.{kind.__name__}": kind for kind in _BUILTINS},
    **{f"torch.{name}": builder for name, builder in _TENSOR_BUILDERS.items()},
    **{f"torch.{name}": element for name, element in _STORAGE_CLASSES.items()},
    **{f"torch.cuda.{name}": element for name, element in _STORAGE_CLASSES.items()},
    **{f"pathlib._local.{kind.__name__}": kind for kind in _PATHS},  # as Python 3.13 has them
    "torch.storage.UntypedStorage": ELEMENTS["uint8"],
    "__builtin__.long": int,
    "numpy._core.numeric._frombuffer": _numpy_from_buffer,
    "numpy.core.numeric._frombuffer": _numpy_from_buffer,
    "numpy.core.multiarray._reconstruct": _numpy_array,
    "numpy.core.multiarray.scalar": _numpy_scalar,
}

# Classes and functions that a file may use as pickle ordinarily does, by name.
trusted: dict[str, Any] = {}


def is_trusted(thing: Any) -> bool:
    """Tell whether this was passed to `add_safe_globals`."""
    return any(thing is each for each in trusted.values())


def get_safe_globals() -> list[Any]:
    """Return what has been passed to `add_safe_globals`."""
    return list(trusted.values())


def clear_safe_globals() -> None:
    """Undo every call of `add_safe_globals`."""
    trusted.clear()


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let checkpoints hold these classes or functions, which a file can then call as it likes.

    An entry may be a pair, of the object and the dotted name that files know it by.
    """
    for entry in safe_globals:
        if not isinstance(entry, tuple):
            entry = (entry, f"{entry.__module__}.{entry.__qualname__}")
        trusted[entry[1]] = entry[0]


@contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """Do as `add_safe_globals` does, until the end of a `with` block."""
    before = set(trusted)
    add_safe_globals(safe_globals)
    added = set(trusted) - before
    try:
        yield
    finally:
        for name in added:
            trusted.pop(name, None)


# Training options are often saved beside the weights, and these classes only hold data.
add_safe_globals([argparse.Namespace, SimpleNamespace])
