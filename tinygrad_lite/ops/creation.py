"""Making tensors from data, or from a shape."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.devices import CPU, META, Device, default, usable
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.meta import is_meta, meta_array, meta_like
from tinygrad_lite.core.modes import quiet
from tinygrad_lite.core.observers import constant
from tinygrad_lite.core.shapes import Size, new_shape
from tinygrad_lite.core.state import TensorState, array_of, wrap
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.conversion import to
from tinygrad_lite.ops.docstrings import FROM_SIZES, SAME_SHAPE, add_help
from tinygrad_lite.ops.formats import layout, memory_format, order_of, preserve_format, strided
from tinygrad_lite.ops.promotions import check_holds

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = [
    "arange", "as_tensor", "empty", "empty_like", "eye", "from_numpy", "full", "full_like",
    "linspace", "logspace", "ones", "ones_like", "tensor", "zeros", "zeros_like",
]  # fmt: skip

_MOST_DIMENSIONS = 64  # of a NumPy array


class Options(TypedDict, total=False):
    """The keyword arguments of every function that makes a tensor."""

    dtype: dtypes.dtype | None
    device: Device
    layout: layout | None
    requires_grad: bool
    pin_memory: bool  # a speed hint for transfers to a GPU


def element_type(options: Options, otherwise: np.dtype[Any] | None = None) -> np.dtype[Any]:
    """Check the options, and return the NumPy dtype that they ask for."""
    if not options:
        return dtypes.to_numpy(None) if otherwise is None else otherwise
    for name in options:
        if name not in Options.__optional_keys__:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
    if options.get("layout", strided) not in (strided, None):
        raise TypeError(f"layout must be {strided}, got {options['layout']!r}")
    return dtypes.to_numpy(options.get("dtype"), otherwise)


def on_meta(options: Options, model: Array | None = None) -> bool:
    """Tell whether a new tensor goes on the meta device: as asked, as `model` is, or by default."""
    if options and (device := options.get("device")) is not None:
        return usable(device) is META
    return default.device is META if model is None else is_meta(model)


def _new_array(array: Array, model: Any) -> Any:
    """Declare a new array. If its model is batched by `vmap`, each example gets its own."""
    batched = model is not None and hasattr(model, "repeated")
    return model.repeated(constant(array)) if batched else constant(array)


def new_leaf(array: Array, options: Options, model: Array | None = None) -> Tensor:
    """Wrap a new array as the options ask."""
    meta = on_meta(options, model)
    leaf = wrap(meta_like(array, array.dtype) if meta else _new_array(array, model))
    return leaf.requires_grad_() if options and options.get("requires_grad") else leaf


def _filled(
    shape: tuple[int, ...], element: Any, value: Any, options: Options, model: Array | None = None
) -> Tensor:
    """Make a leaf that holds one value, or for None unset elements."""
    if on_meta(options, model):
        leaf = wrap(meta_array(shape, element))
    elif value == 0 and type(value) is int:
        leaf = wrap(_new_array(copies.zeros(shape, element), model))
    else:
        leaf = wrap(_new_array(copies.full(shape, element, value), model))
    return leaf.requires_grad_() if options and options.get("requires_grad") else leaf


def _read(data: Any, types: set[Any], depth: int = 0) -> Any:
    """Return nested lists of numbers and arrays, and add the dtypes that floats ask for to `types`.

    Only what cannot convert itself is iterated over: a data frame would yield its column names.
    """
    if isinstance(data, TensorState):
        array = data.numpy(force=True)  # type: ignore[attr-defined]
        # PyTorch reads a tensor of one element inside a sequence as a number.
        data = array.reshape(()) if depth and array.size == 1 else array
    if hasattr(data, "__array__"):
        data = np.asarray(data)
        types.add(data.dtype)
    elif isinstance(data, float):
        types.add(dtypes.to_numpy(None, None))
    elif _is_sequence(data):
        if depth == _MOST_DIMENSIONS:
            raise ValueError(f"a {type(data).__name__} holds itself, or nests over {depth} deep")
        kinds = set(map(type, data))
        if not kinds <= {float, int, bool}:
            return [_read(item, types, depth + 1) for item in data]
        if float in kinds:
            types.add(dtypes.to_numpy(None, None))
    return data


def _is_sequence(data: Any) -> bool:
    return isinstance(data, (list, tuple)) or (
        hasattr(data, "__getitem__")
        and hasattr(data, "__len__")
        and not isinstance(data, str | bytes | Mapping)
    )


def as_array(data: Any) -> Array:
    """Do `np.asarray`, which by itself takes for ever over a list that holds itself twice."""
    return np.asarray(_read(data, set()))


def tensor(data: Any, **options: Unpack[Options]) -> Tensor:
    """Copy a number, a tensor, anything with `__array__`, or nested sequences of them.

    Python floats take the default dtype, and the rest keep theirs. The copy has no history, and
    gets a gradient only with `requires_grad=True`.

    Shapes: A lists of B numbers -> (A, B). A number gives ().

    >>> torch.tensor([[1, 2.5], [3, 4]])
    tensor([[1.0000, 2.5000],
            [3.0000, 4.0000]])
    """
    if isinstance(data, TensorState) and on_meta(options, data._array):
        return _made_like(data, None, preserve_format, options)  # type: ignore[arg-type]
    types: set[Any] = set()
    array = np.asarray(_read(data, types))
    if array.dtype.kind not in "biuf" and array.dtype.name != "bfloat16":
        raise TypeError(f"a tensor holds real numbers, got {type(data).__name__} of {array.dtype}")
    if options.get("dtype") or not (types or array.size):
        natural = None
    elif array.dtype == np.float64 and array.dtype not in types:
        natural = dtypes.to_numpy(None) if dtypes.to_numpy(None) in types else dtypes.float32.numpy
    else:
        natural = dtypes.from_numpy(array.dtype).numpy
    element = element_type(options, natural)
    if element != array.dtype and element.kind in "iu":
        if not isinstance(data, np.ndarray | TensorState):
            for extreme in (array.min(initial=0), array.max(initial=0)):
                check_holds(element, extreme.item())
    return new_leaf(quiet().run(copies.copy, array, element), options)


class Borrowed(np.ndarray[Any, Any]):
    """Marks a tensor's storage within some larger array of the user's."""


def from_numpy(ndarray: Array) -> Tensor:
    """Return a tensor that shares the array's memory.

    It keeps the array's dtype, which is often float64, where layers expect float32.

    Shapes: the result has the shape of the array.

    >>> array = torch.zeros(2).numpy()
    >>> _ = torch.from_numpy(array).add_(1)
    >>> array
    array([1., 1.], dtype=float32)
    """
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected np.ndarray, got {type(ndarray).__name__}")
    if ndarray.base is not None:
        # NumPy skips a view when it names the base of the next, unless that view's own base has
        # another class. So it takes two.
        ndarray = ndarray.view(Borrowed).view(Borrowed)
    # A view of our own, as reshaping theirs in place must not reach us.
    array = ndarray.view(dtypes.from_numpy(ndarray.dtype).numpy, np.ndarray)
    counter: list[Any] = [0, [1, True]]  # as `core.loans.lend_for_good` leaves one
    return wrap(constant(array, borrowed=True), counter)


def as_tensor(data: Any, dtype: dtypes.dtype | None = None, device: Device = None) -> Tensor:
    """Convert to a tensor, sharing memory and history where that is possible.

    Shapes: the result has the shape of `data`.

    >>> x = torch.tensor([1, 2])
    >>> torch.as_tensor(x) is x, torch.as_tensor([1, 2], dtype=torch.float32)
    (True, tensor([1., 2.]))
    """
    if isinstance(data, np.ndarray) and data.dtype in dtypes.BY_NUMPY:
        data = from_numpy(data)
    if isinstance(data, TensorState):
        device = META if device is None and default.device is META else device
        return to(data, dtype=dtype, device=device)  # type: ignore[arg-type]
    return tensor(data, dtype=dtype, device=device)


def sized_or_copied(
    arguments: tuple[Any, ...], dtype: dtypes.dtype | None, device: Device = CPU
) -> Tensor:
    """Read the arguments of `Tensor(...)`: sizes to allocate, or data to copy."""
    dtype = dtype or dtypes.get_default_dtype()
    if len(arguments) == 1 and not isinstance(arguments[0], int | np.integer | Size):
        return tensor(arguments[0], dtype=dtype, device=device)
    return empty(*(arguments or [0]), dtype=dtype, device=device)


def _number(value: Any) -> Any:
    number = value.item() if hasattr(value, "item") else value
    if not isinstance(number, (int, float)):
        raise TypeError(f"expected a number, got {type(value).__name__}")
    return number


def _storable(value: Any, element: np.dtype[Any]) -> Any:
    """Check a number to fill a tensor with."""
    value = _number(value)
    check_holds(element, value)
    return int(value) % (1 << 8 * element.itemsize) if element.kind == "u" else value


def full(size: Sequence[int], fill_value: float, **options: Unpack[Options]) -> Tensor:
    """Return a tensor filled with one value, whose type also decides the dtype.

    Shapes: the result has the shape `size`.

    >>> torch.full((2,), 7), torch.full((2,), 7.0)
    (tensor([7, 7]), tensor([7., 7.]))
    """
    value = _number(fill_value)
    element = element_type(options, None if type(value) is float else dtypes.result_type([value]))
    return _filled(new_shape([size]), element, _storable(value, element), options)


def _made_like(input: Tensor, value: Any, wanted: memory_format, options: Options) -> Tensor:
    model = array_of(input)
    element = element_type(options, model.dtype)
    if value not in (None, 0, 1):
        value = _storable(value, element)
    if wanted is preserve_format and model.flags.c_contiguous:
        return _filled(model.shape, element, value, options, model)
    order = order_of(wanted, model)
    shape = model.transpose(order).shape
    array = (
        meta_array(shape, element)
        if on_meta(options, model)
        else copies.full(shape, element, value)
    )
    return new_leaf(array.transpose(memory.inverse(order)), options, model)


def _makers(name: str, value: int | None, what: str) -> tuple[Callable[..., Tensor], ...]:
    """Return three ways to make a tensor of one value: from sizes, like another, as a method."""

    def sized(
        *sizes: Any,
        size: Sequence[int] | None = None,
        memory_format: memory_format | None = None,
        **options: Unpack[Options],
    ) -> Tensor:
        if memory_format is not None:
            model = wrap(meta_array(new_shape(sizes, size), element_type(options)))
            options["device"] = options.get("device") or default.device
            return _made_like(model, value, memory_format, options)
        return _filled(new_shape(sizes, size), element_type(options), value, options)

    def like(
        input: Tensor, *, memory_format: memory_format = preserve_format, **options: Unpack[Options]
    ) -> Tensor:
        return _made_like(input, value, memory_format, options)

    def new(
        self: Tensor, *sizes: Any, size: Sequence[int] | None = None, **options: Unpack[Options]
    ) -> Tensor:
        element = element_type(options, self._array.dtype)
        return _filled(new_shape(sizes, size), element, value, options, self._array)

    for function, title, doc in (
        (sized, name, f"Return a tensor of {what}, in the default floating type or `dtype`."),
        (like, f"{name}_like", f"Return {what} in the shape of `input`, and by default its dtype."),
        (new, f"new_{name}", f"Return {what}, by default of this tensor's dtype."),
    ):
        function.__name__, function.__qualname__, function.__doc__ = title, title, doc
    return sized, like, new


empty, empty_like, new_empty = _makers("empty", None, "unset elements")
zeros, zeros_like, new_zeros = _makers("zeros", 0, "zeros")
ones, ones_like, new_ones = _makers("ones", 1, "ones")


def like(input: Tensor, options: Options) -> Options:
    """Return the options with the dtype and device of `input` as their defaults."""
    dtype = options.get("dtype") or dtypes.BY_NUMPY[array_of(input).dtype]
    return {**options, "dtype": dtype, "device": options.get("device") or input.device}


def full_like(
    input: Tensor,
    fill_value: float,
    *,
    memory_format: memory_format = preserve_format,
    **options: Unpack[Options],
) -> Tensor:
    """Return a tensor filled with one value, in the shape and dtype of `input`.

    Shapes: (*) -> (*).

    >>> torch.full_like(torch.tensor([1.0, 2.0]), 7)
    tensor([7., 7.])
    """
    return _made_like(input, _number(fill_value), memory_format, options)


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """Return an n by m matrix with ones on the diagonal."""
    rows, columns = new_shape([n, n if m is None else m])
    if on_meta(options):
        return empty(rows, columns, **options)
    array = copies.zeros((rows, columns), element_type(options))
    array.ravel()[: columns * columns : columns + 1] = 1
    return new_leaf(array, options)


def arange(
    start: float = 0, end: float | None = None, step: float = 1, **options: Unpack[Options]
) -> Tensor:
    """Return start, start + step and so on, stopping before `end`. One argument is the end.

    Integers give int64, and a float among the arguments gives the default floating type.

    Shapes: the result is (ceil((end - start) / step),).

    >>> torch.arange(3), torch.arange(1, 2, 0.25)
    (tensor([0, 1, 2]), tensor([1.0000, 1.2500, 1.5000, 1.7500]))
    """
    given: list[Any] = [0, start, step] if end is None else [start, end, step]
    start, end, step = bounds = list(map(_number, given))
    if step == 0 or not math.isfinite(end - start) or (end - start) * step < 0:
        raise RuntimeError(f"arange cannot go from {start} to {end} in steps of {step}")
    whole = float not in map(type, bounds)
    element = element_type(options, dtypes.int64.numpy if whole else None)
    if element.kind == "b":
        raise RuntimeError("arange expects a dtype of numbers, got bool")
    if on_meta(options):
        count = len(range(*bounds)) if whole else math.ceil((end - start) / step)
        return _filled((count,), element, None, options)
    if whole:
        values = np.arange(start, end, step, dtype=np.int64)
    else:
        values = _progression(start, step, math.ceil((end - start) / step))
    return _converted_leaf(values, element, options)


def _progression(start: float, step: float, count: int) -> Array:
    values = np.arange(count, dtype=np.float64)
    values *= step
    values += start
    return values


def _converted_leaf(values: Array, element: np.dtype[Any], options: Options) -> Tensor:
    if values.dtype != element:
        values = quiet().run(copies.copy, values, element)
    return new_leaf(values, options)


def _evenly_spaced(start: float, end: float, steps: int) -> Array:
    count = new_shape([steps])[0]
    values = _progression(start, (end - start) / max(count - 1, 1), count)
    if count > 1:
        values[-1] = end
    return values


def linspace(start: float, end: float, steps: int, **options: Unpack[Options]) -> Tensor:
    """Return `steps` evenly spaced values from `start` to `end`, both included.

    Shapes: the result is (steps,).

    >>> torch.linspace(0, 1, 5)
    tensor([0.0000, 0.2500, 0.5000, 0.7500, 1.0000])
    """
    element = element_type(options)
    if on_meta(options):
        return empty(steps, **options)
    number = float if element.kind in FLOATING else int
    values = quiet().run(_evenly_spaced, number(start), number(end), steps)
    return _converted_leaf(values, element, options)


def logspace(
    start: float, end: float, steps: int, base: float = 10.0, **options: Unpack[Options]
) -> Tensor:
    """Return `base` to the power of `steps` evenly spaced exponents from `start` to `end`."""
    if on_meta(options):
        return empty(steps, **options)
    exponents = quiet().run(_evenly_spaced, float(start), float(end), steps)
    return _converted_leaf(quiet().run(pow, base, exponents), element_type(options), options)


def new_full(
    self: Tensor, size: Sequence[int], fill_value: float, **options: Unpack[Options]
) -> Tensor:
    """Return a tensor filled with one value, by default of this one's dtype."""
    return full(size, fill_value, **like(self, options))


def new_tensor(self: Tensor, data: Any, **options: Unpack[Options]) -> Tensor:
    """Copy data into a tensor, by default of this one's dtype."""
    return tensor(data, **like(self, options))


def new(self: Tensor, *data_or_sizes: Any) -> Tensor:
    """Do as `Tensor(...)` does, in this tensor's dtype."""
    return sized_or_copied(data_or_sizes, self.dtype, self.device)


add_help(zeros, FROM_SIZES, "torch.zeros(2, 3)", "tensor([[0., 0., 0.],\n        [0., 0., 0.]])")
add_help(ones, FROM_SIZES, "torch.ones(2, dtype=torch.int64)", "tensor([1, 1])")
add_help(empty, FROM_SIZES, "torch.empty(2, 3).shape", "torch.Size([2, 3])")
add_help(new_zeros, FROM_SIZES, "torch.tensor([1, 2]).new_zeros(3)", "tensor([0, 0, 0])")
add_help(zeros_like, SAME_SHAPE, "torch.zeros_like(torch.tensor([1, 2]))", "tensor([0, 0])")
add_help(ones_like, SAME_SHAPE, "torch.ones_like(torch.tensor([0.5, 2.0]))", "tensor([1., 1.])")
