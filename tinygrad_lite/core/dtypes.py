"""Element types, and PyTorch's rules for mixing them."""

from __future__ import annotations

import builtins
import functools
import string
from collections.abc import Iterable
from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime import plans
from tinygrad_lite.kernels.runtime.routine import is_half as is_half

FLOATING = "fV"  # the kinds of NumPy's floating dtypes. That of bfloat16 is "V"


class dtype:
    """The type of a tensor's elements, such as `float32`."""

    def __init__(self, name: str, older_name: str) -> None:
        self.name = name
        self.tensor_type = f"{older_name}Tensor"
        self.itemsize = int(name.lstrip(string.ascii_letters) or 8) // 8
        self.is_floating_point = "float" in name
        self.is_signed = not name.startswith(("uint", "bool"))
        self.is_complex = False

    @functools.cached_property
    def numpy(self) -> np.dtype[Any]:
        """NumPy's dtype."""
        if self.name == "bfloat16":
            import ml_dtypes  # noqa: F401 (it takes longer to import than this whole library)
        BY_NUMPY[element := np.dtype(self.name)] = self
        return element

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return self.name


float32, float64 = dtype("float32", "Float"), dtype("float64", "Double")
int8, int16, int32, int64 = (
    dtype("int8", "Char"),
    dtype("int16", "Short"),
    dtype("int32", "Int"),
    dtype("int64", "Long"),
)
uint8, bool = dtype("uint8", "Byte"), dtype("bool", "Bool")

uint16, uint32 = dtype("uint16", "UInt16"), dtype("uint32", "UInt32")
float16, bfloat16 = dtype("float16", "Half"), dtype("bfloat16", "BFloat16")

ALL = (float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32, bool)


class _ByNumpy(dict[Any, dtype]):
    def __missing__(self, element: np.dtype[Any]) -> dtype:
        """Let bfloat16 join at first use, which may be an array from elsewhere."""
        if element.name == "bfloat16" and element == bfloat16.numpy:
            return bfloat16
        supported = ", ".join(each.name for each in ALL)
        raise TypeError(f"can't make a tensor of {element}; the supported types are {supported}")


BY_NUMPY = _ByNumpy()
BY_NUMPY.update({each.numpy: each for each in ALL if each is not bfloat16})

_default = float32
_PYTHON_NUMBERS = frozenset({float, int, builtins.bool})
_FLOATS: dict[Any, np.dtype[Any]] = {each.numpy: each.numpy for each in (float32, float64)}
CATEGORY = {"b": 0, "u": 1, "i": 1, "f": 2, "V": 2}


def get_default_dtype() -> dtype:
    """Return the type that Python floats become."""
    return _default


def set_default_dtype(d: dtype, /) -> None:
    """Choose the type that Python floats become."""
    global _default
    if d not in (float32, float64, float16, bfloat16):
        raise TypeError(f"the default dtype must be a floating one, got {d!r}")
    if d is not _default:
        _default = d
        plans.clear()


def limits(element: np.dtype[Any]) -> Any:
    """Return `np.finfo`, which by itself does not know bfloat16."""
    if element.kind != "V":
        return np.finfo(element)
    import ml_dtypes

    return ml_dtypes.finfo(element)  # type: ignore[no-untyped-call]


class finfo:
    """The limits of a floating dtype, by default the default one."""

    def __init__(self, type: dtype | None = None) -> None:
        if to_numpy(type).kind not in FLOATING:
            raise TypeError(f"finfo needs a floating point dtype, got {type}; use iinfo")
        info = limits(to_numpy(type))
        self.dtype = to_numpy(type).name
        self.bits, self.eps, self.resolution = info.bits, float(info.eps), 10.0**-info.precision
        self.min, self.max = float(info.min), float(info.max)
        self.tiny = self.smallest_normal = float(info.tiny)


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: dtype) -> None:
        if to_numpy(type).kind not in "iu":
            raise TypeError(f"iinfo needs an integer dtype, got {type}")
        info = np.iinfo(to_numpy(type))
        self.bits, self.min, self.max = info.bits, info.min, info.max


def to_numpy(wanted: Any, otherwise: np.dtype[Any] | None = None) -> np.dtype[Any]:
    """Translate a `dtype=` argument. None means `otherwise`, or else the default float."""
    if wanted is None:
        return _default.numpy if otherwise is None else otherwise
    if type(wanted) is dtype:
        return wanted.numpy
    python_types = {float: float64, int: int64, builtins.bool: bool}
    chosen = python_types.get(wanted, wanted)
    if not isinstance(chosen, dtype):
        raise TypeError(f"dtype must be one of {list(ALL)}, got {wanted!r}")
    return chosen.numpy


def from_numpy(element: np.dtype[Any]) -> dtype:
    """Return the dtype for NumPy's, or say that there is none."""
    return BY_NUMPY[element]


def join(first: np.dtype[Any], second: np.dtype[Any]) -> np.dtype[Any]:
    """Return the least dtype that serves both."""
    if CATEGORY[first.kind] == CATEGORY[second.kind]:
        if first != second and "V" in (first.kind, second.kind):
            return np.dtype(f"f{max(4, first.itemsize, second.itemsize)}")
        return np.promote_types(first, second)
    return max(first, second, key=lambda element: CATEGORY[element.kind])


def result_type(values: Iterable[Any]) -> np.dtype[Any]:
    """Return the type in which arrays and Python numbers are combined.

    Arrays with dimensions outrank 0-d arrays, which outrank numbers. A lower rank has a say
    only when it is of a higher category (bool, integer, floating).
    """
    values = list(values)
    found = {x.dtype if type(x) is np.ndarray else type(x) for x in values} - _PYTHON_NUMBERS
    if len(found) == 1 and (only := found.pop()) in _FLOATS:  # the usual case, in short
        return _FLOATS[only]
    ranks: list[list[np.dtype[Any]]] = [[], [], []]
    for value in values:
        if isinstance(value, builtins.bool | np.bool_):
            ranks[2].append(bool.numpy)
        elif isinstance(value, int | np.integer):
            ranks[2].append(int64.numpy)
        elif isinstance(value, float | np.floating):
            ranks[2].append(_default.numpy)
        elif hasattr(value, "__array_ufunc__"):
            ranks[value.ndim == 0].append(from_numpy(value.dtype).numpy)
        elif value is not None:
            raise TypeError(f"expected a Tensor or a number, got {type(value).__name__}")
    candidates = [functools.reduce(join, rank) for rank in ranks if rank]
    return max(candidates, key=lambda element: CATEGORY[element.kind])


# The kinds of promotion. Each casts a list of operands in place.


def promoted(value: Any, common: np.dtype[Any]) -> Any:
    """Convert an array, a number or None to the common type."""
    if not isinstance(value, np.generic | float | int):
        return value if value is None else value.astype(common, copy=False)
    # NumPy refuses an integer that is out of range, where PyTorch wraps it round.
    return float(value) if common.kind in FLOATING else np.array(value).astype(common)


def _cast_all(values: list[Any], common: np.dtype[Any]) -> builtins.bool:
    for position, value in enumerate(values):
        if type(value) not in _PYTHON_NUMBERS or common.kind not in FLOATING:
            values[position] = promoted(value, common)
    return True


def promote(values: list[Any]) -> builtins.bool:
    """Cast to the common type."""
    return _cast_all(values, result_type(values))


def promote_to_float(values: list[Any]) -> builtins.bool:
    """Cast to the common type, or to the default float if that is not floating."""
    common = result_type(values)
    return _cast_all(values, common if common.kind in FLOATING else _default.numpy)


def require_same(values: list[Any]) -> None:
    """Cast nothing, and refuse a mixture."""
    first = values[0].dtype
    for value in values:
        if value is not None and value.dtype is not first and value.dtype != first:
            raise RuntimeError(
                f"expected operands of the same dtype, got {values[0].dtype} and {value.dtype}; "
                "convert one with .float(), .double() or .to()"
            )
