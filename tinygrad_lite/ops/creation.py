"""Making tensors from data, or from a shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import Device, require_cpu
from tinygrad_lite.core.modes import quiet
from tinygrad_lite.core.shapes import Size, new_shape
from tinygrad_lite.core.state import TensorState, array_of, wrap
from tinygrad_lite.kernels import memory
from tinygrad_lite.kernels.memory import Array
from tinygrad_lite.ops.conversion import to

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "arange", "as_tensor", "empty", "empty_like", "eye", "from_numpy", "full", "full_like",
    "linspace", "ones", "ones_like", "tensor", "zeros", "zeros_like",
]  # fmt: skip


class Options(TypedDict, total=False):
    """The keyword arguments of every function that makes a tensor."""

    dtype: dtypes.dtype | None
    device: Device
    requires_grad: bool
    pin_memory: bool  # a speed hint for transfers to a GPU


def element_type(options: Options, otherwise: np.dtype[Any] | None = None) -> np.dtype[Any]:
    """Check the options, and return the NumPy dtype that they ask for."""
    for name in options:
        if name not in Options.__optional_keys__:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
    require_cpu(options.get("device"))
    return dtypes.to_numpy(options.get("dtype"), otherwise)


def new_leaf(array: Array, options: Options) -> Tensor:
    """Wrap a new array as the options ask."""
    return wrap(array).requires_grad_() if options.get("requires_grad") else wrap(array)


def _natural_type(data: Any, array: Array) -> np.dtype[Any]:
    """Choose as PyTorch does: Python floats take the default dtype, and the rest keep theirs."""
    if array.dtype != np.float64 or isinstance(data, np.ndarray):
        return dtypes.from_numpy(array.dtype).numpy
    found, pending = set(), [data]
    while pending:
        item = pending.pop()
        if isinstance(item, TensorState | np.ndarray | np.generic):
            found.add((item._array if isinstance(item, TensorState) else item).dtype)
        elif isinstance(item, float):
            found.add(dtypes.get_default_dtype().numpy)
        elif not isinstance(item, int):
            plain = set(map(type, item)) <= {float, int, bool}
            pending.extend([0.0] if plain else item)
    return array.dtype if array.dtype in found else dtypes.float32.numpy


def _without_tensors(data: Any) -> Any:
    if isinstance(data, TensorState):
        return data._array
    if isinstance(data, Sequence) and not isinstance(data, str | bytes | range):
        if not set(map(type, data)) <= {float, int, bool}:
            # PyTorch reads a tensor of one element inside a sequence as a number.
            items = map(_without_tensors, data)
            return [
                item.reshape(()) if isinstance(given, TensorState) and item.size == 1 else item
                for given, item in zip(data, items, strict=True)
            ]
    return data


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """Copy a number, a nested sequence, an array or a tensor into a new tensor."""
    data = _without_tensors(data)
    array = np.asarray(data)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a tensor holds real numbers, got {type(data).__name__} of {array.dtype}")
    natural = None if options.get("dtype") else _natural_type(data, array)
    return new_leaf(quiet().run(memory.copy, array, element_type(options, natural)), options)


def from_numpy(ndarray: Array) -> Tensor:
    """Return a tensor that shares the array's memory."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected np.ndarray, got {type(ndarray).__name__}")
    # A view of our own, as reshaping theirs in place must not reach us.
    return wrap(ndarray.view(dtypes.from_numpy(ndarray.dtype).numpy, np.ndarray))


def as_tensor(data: Any, dtype: dtypes.dtype | None = None, device: Device = None) -> Tensor:
    """Convert to a tensor, sharing memory and history where that is possible."""
    if isinstance(data, np.ndarray) and data.dtype in dtypes.BY_NUMPY:
        data = from_numpy(data)
    if isinstance(data, TensorState):
        return to(data, dtype=dtype, device=device)  # type: ignore[arg-type]
    return tensor(data, dtype=dtype, device=device)


def empty(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """Return a tensor whose elements are not set."""
    return new_leaf(memory.empty(new_shape(sizes, size), element_type(options)), options)


def sized_or_copied(arguments: tuple[Any, ...], dtype: dtypes.dtype | None) -> Tensor:
    """Read the arguments of `Tensor(...)`: sizes to allocate, or data to copy."""
    dtype = dtype or dtypes.get_default_dtype()
    if len(arguments) == 1 and not isinstance(arguments[0], int | np.integer | Size):
        return tensor(arguments[0], dtype=dtype)
    return empty(*(arguments or [0]), dtype=dtype)


def full(size: Sequence[int], fill_value: float, **options: Unpack[Options]) -> Tensor:
    """Return a tensor filled with one value, whose type also decides the dtype."""
    value = fill_value.item() if hasattr(fill_value, "item") else fill_value
    array = memory.empty(new_shape([size]), element_type(options, dtypes.result_type([value])))
    wrap(array).fill_(value)
    return new_leaf(array, options)


def zeros(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """Return a tensor of zeros."""
    return new_leaf(memory.zeros(new_shape(sizes, size), element_type(options)), options)


def ones(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """Return a tensor of ones."""
    array = memory.empty(new_shape(sizes, size), element_type(options))
    array.fill(1)
    return new_leaf(array, options)


def like(input: Tensor, options: Options) -> Options:
    """Return the options with the dtype of `input` as their default."""
    return {**options, "dtype": options.get("dtype") or dtypes.BY_NUMPY[array_of(input).dtype]}


def empty_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """Return an unset tensor of the same shape and dtype."""
    return empty(array_of(input).shape, **like(input, options))


def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """Return zeros of the same shape and dtype."""
    return zeros(array_of(input).shape, **like(input, options))


def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """Return ones of the same shape and dtype."""
    return ones(array_of(input).shape, **like(input, options))


def full_like(input: Tensor, fill_value: float, **options: Unpack[Options]) -> Tensor:
    """Return one value in the same shape and dtype."""
    return full(array_of(input).shape, fill_value, **like(input, options))


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """Return an n by m matrix with ones on the diagonal."""
    rows, columns = new_shape([n, n if m is None else m])
    return new_leaf(np.eye(rows, columns, dtype=element_type(options)), options)


def arange(
    start: float = 0, end: float | None = None, step: float = 1, **options: Unpack[Options]
) -> Tensor:
    """Return start, start + step and so on, stopping before `end`. One argument is the end."""
    given: list[Any] = [0, start, step] if end is None else [start, end, step]
    start, end, step = bounds = [x.item() if hasattr(x, "item") else x for x in given]
    if step == 0 or not math.isfinite(end - start) or (end - start) * step < 0:
        raise RuntimeError(f"arange cannot go from {start} to {end} in steps of {step}")
    natural = dtypes.result_type([0, *bounds])
    count = math.ceil((end - start) / step) if natural.kind == "f" else -((start - end) // step)
    values = start + np.arange(count) * step
    return new_leaf(values.astype(element_type(options, natural), copy=False), options)


def linspace(start: float, end: float, steps: int, **options: Unpack[Options]) -> Tensor:
    """Return `steps` evenly spaced values from `start` to `end`, both included."""
    values = np.linspace(float(start), float(end), new_shape([steps])[0])
    return new_leaf(values.astype(element_type(options), copy=False), options)
