"""The one rule for float16 and bfloat16: compute in float32, and round the result."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from tinygrad_lite.core import dtypes, writes
from tinygrad_lite.core.builtin_ops import ASSIGN, unchanged
from tinygrad_lite.core.dtypes import FLOATING, is_half
from tinygrad_lite.core.meta import is_meta
from tinygrad_lite.core.modes import mode, no_grad, quiet
from tinygrad_lite.core.op import Function, Op, apply
from tinygrad_lite.core.plan import REDIRECTS, Plan
from tinygrad_lite.core.state import TensorState, wrap
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.buffers import Buffer
from tinygrad_lite.kernels.runtime.planner import Planner
from tinygrad_lite.kernels.runtime.routine import Routine

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_WIDE = dtypes.float32.numpy
_RECAST = Op("to_copy", copies.recast, [unchanged])

# These only move elements, so they need no arithmetic, and a lookup never widens its table.
_MOVES = frozenset({
    "cat", "clone", "constant", "copy_slices", "embedding", "flip", "gather", "index",
    "index_select", "positions", "roll", "stack", "to_copy", "view_dtype",
})  # fmt: skip
# These round a number first, so that `tensor(0.1).half() == 0.1`.
_COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge", "isin", "searchsorted"})
# These give the dtype of their input, even with float32 parameters.
_LIKE_INPUT = frozenset({
    "batch_norm", "group_norm", "instance_norm", "layer_norm", "rms_norm",
    "scaled_dot_product_attention", "self_attention",
})  # fmt: skip
# Their kernels keep the rule themselves, and widen a weight as they read it.
_MATRIX_PRODUCTS = frozenset({"addmm", "mm", "mv"})
# Outside `autocast`, these refuse operands of different dtypes.
_PRODUCTS = _MATRIX_PRODUCTS | {"convolution", "convolution_transposed"}


class _Autocasting(threading.local):
    """What `amp.autocast` has set, by type of device."""

    matmul_precision = "highest"  # set on the class, as all threads share it

    def __init__(self) -> None:
        self.enabled: dict[str, bool] = {}
        self.dtypes: dict[str, dtypes.dtype] = {}
        self.cache_enabled = True
        self.outer: list[Any] = []


autocasting = _Autocasting()


def may_round() -> bool:
    """Tell whether products may now round their operands to bfloat16.

    They then use other ops, so plans and recorded nodes keep the choice without being told.
    """
    state = autocasting
    if state.enabled.get("cpu") and state.dtypes.get("cpu", dtypes.bfloat16) is dtypes.bfloat16:
        return True
    return state.matmul_precision == "medium"


def widened(value: Any) -> Any:
    """Return a tensor or a dtype of half precision as float32, and anything else as it is."""
    if isinstance(value, TensorState):
        return apply(_RECAST, value, _WIDE) if is_half(value._array.dtype) else value
    if isinstance(value, np.dtype) and is_half(value):
        return _WIDE
    return dtypes.float32 if value is dtypes.float16 or value is dtypes.bfloat16 else value


def rounded(result: Any, dtype: np.dtype[Any]) -> Any:
    """Round a float32 tensor, or those in a tuple, to a half dtype. Other dtypes change nothing."""
    if type(result) is tuple:
        return tuple(rounded(each, dtype) for each in result)
    if isinstance(result, TensorState) and result._array.dtype == _WIDE and is_half(dtype):
        return apply(_RECAST, result, dtype)
    return result


def can_mix(*elements: np.dtype[Any]) -> bool:
    """Tell whether `autocast` lets operands of these different dtypes meet."""
    return autocasting.enabled.get("cpu", False) and len(set(map(widened, elements))) == 1


def rounding_once(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Apply the rule to a function made of several ops as a whole, and not to each of them."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = (*args, *kwargs.values())
        for x in given:
            if isinstance(x, TensorState) and x._array.itemsize == 2 and is_half(x._array.dtype):
                break
        else:
            return function(*args, **kwargs)
        tensors = [x._array for x in given if isinstance(x, TensorState)]
        arrays = [np.empty([0] * x.ndim, x.dtype) for x in tensors]  # some may be meta
        asked = kwargs.get("dtype")
        dtype = dtypes.result_type(arrays) if asked is None else dtypes.to_numpy(asked)
        keywords = {name: widened(x) for name, x in kwargs.items()}
        return rounded(function(*map(widened, args), **keywords), dtype)

    return call


def _redirect(op: Op, arguments: Sequence[Any]) -> Function | None:
    if op.view or op.name in _MOVES or op.name == "update":  # which widens a parameter at a time
        return None
    if op.name == "nextafter":  # a step in float32 would be rounded away
        return None
    arrays = [x._array for x in arguments if isinstance(x, TensorState)]
    if not arrays or any(map(is_meta, arrays)):  # a draw rounds by itself, and meta has no values
        return None
    asked = [x for x in arguments if isinstance(x, np.dtype) and is_half(x)]
    if not asked and not any(is_half(array.dtype) for array in arrays):
        return functools.partial(_from_integers, op) if _becomes_half(op, arguments) else None
    if op.writes:
        return functools.partial(_write, op)
    dtype = (
        asked[0] if asked else dtypes.result_type(arrays[: 1 if op.name in _LIKE_INPUT else None])
    )
    if op.name in _COMPARISONS and is_half(dtype):
        return lambda x, y, *rest: apply(op, _comparable(x, dtype), _comparable(y, dtype), *rest)
    mixed = op.name in _PRODUCTS and len({array.dtype for array in arrays}) > 1
    if op.name in _MATRIX_PRODUCTS and (not mixed or op.promotion is None):
        return None
    native = None if mixed or asked else _in_one_call(op, arguments, dtype)

    def run(*given: Any) -> Any:
        if native is not None and not mode.observers:
            out = native(*[x._array if isinstance(x, TensorState) else x for x in given])
            if out is not None:
                return wrap(out)
        if mixed and not autocasting.enabled.get("cpu"):
            dtypes.require_same([x._array for x in given if isinstance(x, TensorState)])
        if op.name in _MATRIX_PRODUCTS and dtype == _WIDE:
            return apply(_unpromoted(op), *given)
        return rounded(apply(op, *map(widened, given)), dtype)

    return run


def _in_one_call(op: Op, arguments: Sequence[Any], dtype: np.dtype[Any]) -> Function | None:
    """Join the casts to the op's own launches, if it has any and the call is not recorded."""
    if op.routine.plan is None or op.draws or op.sized_by_values:
        return None
    values, stand_ins = list(arguments), list(arguments)
    for at, x in enumerate(arguments):
        if isinstance(x, TensorState):
            if type(x._array) is not np.ndarray or (mode.grad_enabled and x._requires_grad):
                return None
            values[at] = x._array
            stand_ins[at] = wrap(np.empty_like(x._array, widened(x._array.dtype)))
    plan = Plan(op, stand_ins)  # which checks the arguments

    def state_launches(planner: Planner, *operands: Any) -> Any:
        wide = map(copies.widened, operands)
        out = op.forward(*wide) if op.definition is None else op.forward(plan.wanted, *wide)[0]
        if type(out) is not Buffer:
            return None
        return copies.recast(out, dtype) if out.dtype == _WIDE else out

    routine: Routine[Any] = Routine(plan=state_launches, halves=True)
    routine.operand_types = op.operand_types
    return None if plan.redirect or plan.promote else routine.choose(values)


@functools.cache
def _unpromoted(op: Op) -> Op:
    """Return a form of a product that lets half precision meet float32."""
    rules = [rule if rule in (None, unchanged) else _widening(rule) for rule in op.rules]
    return Op(op.name, op.forward, rules, check=op.check)


def _widening(rule: Any) -> Function:
    """Let a rule take tensors of mixed dtypes, as backward may run after `autocast` has ended."""
    return functools.wraps(rule)(lambda *given: rule(*map(widened, given)))


def _write(op: Op, *arguments: Any) -> Any:
    for position in op.writes:
        writes.check_writable(arguments[position], False)
    with no_grad():  # only assignments are recorded, and they are moves
        wide = list(map(widened, arguments))
        apply(op, *wide)
        for position in op.writes:
            if wide[position] is not arguments[position]:
                apply(ASSIGN, arguments[position], wide[position], (...,))
    return arguments[op.writes[0]]


def _comparable(value: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(value, TensorState):
        return widened(value if value._array.dtype == dtype else apply(_RECAST, value, dtype))
    return float(quiet().run(dtype.type, float(value))) if np.isscalar(value) else value  # type: ignore[arg-type]


def _becomes_half(op: Op, arguments: Sequence[Any]) -> bool:
    """Tell whether integers are promoted to a default dtype of half precision."""
    if op.promotion is None or not is_half(dtypes.to_numpy(None)):
        return False
    values = [x._array if isinstance(x, TensorState) else x for x in arguments]
    if any(isinstance(x, np.ndarray) and x.dtype.kind in FLOATING for x in values):
        return False
    quiet().run(op.promotion, values)
    return any(isinstance(x, np.ndarray) and is_half(x.dtype) for x in values)


def _from_integers(op: Op, *arguments: Any) -> Any:
    values = [x._array if isinstance(x, TensorState) else x for x in arguments]
    quiet().run(op.promotion, values)  # type: ignore[arg-type]
    wide = [
        apply(_RECAST, x, _WIDE) if isinstance(x, TensorState) and is_half(value.dtype) else x
        for x, value in zip(arguments, values, strict=True)
    ]
    return rounded(apply(op, *wide), dtypes.to_numpy(None))


REDIRECTS.append(_redirect)
