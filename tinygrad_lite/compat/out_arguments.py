"""`out=` for the functions that are not elementwise. Methods and the library's calls skip this."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from tinygrad_lite.core.dtypes import from_numpy
from tinygrad_lite.core.state import TensorState
from tinygrad_lite.ops.out import check_storable, stored
from tinygrad_lite.ops.signatures import wrapping

_FACTORIES = """arange empty eye full linspace logspace ones rand randint randn randperm zeros"""
_NAMES = {
    "tinygrad_lite": f"""{_FACTORIES} addbmm addmm addmv addr all amax amin aminmax any argmax
        argmin baddbmm bucketize cat column_stack concat concatenate cross cummax cummin
        cumprod cumsum diag diff dot dstack float_power frexp gather ger heaviside histc hstack
        index_select inner inverse kron kthvalue ldexp logcumsumexp logsumexp masked_select matmul
        max mean median min mode multinomial mv mvlgamma nanmean nanmedian nanquantile nansum
        narrow_copy nonzero norm normal outer polygamma prod quantile renorm row_stack searchsorted
        sort stack std sum take take_along_dim topk tril triu var vdot vstack where
        cholesky_inverse cholesky_solve matrix_power svd""",
    "tinygrad_lite.linalg": """cholesky cond cross det eigh eigvalsh inv lstsq matmul matrix_norm
        matrix_power matrix_rank multi_dot norm pinv qr slogdet solve solve_triangular svd svdvals
        vecdot vector_norm""",
    "tinygrad_lite.special": "logsumexp multigammaln polygamma",
}
# These compute in the dtype of `out`.
_FOLLOW_OUT = {*_FACTORIES.split(), "cumprod", "cumsum", "mean", "nansum", "prod", "sum"}


def _fill(name: str, result: Any, out: Any) -> Any:
    if not isinstance(result, tuple):
        return stored(result, out)
    if not isinstance(out, tuple | list) or len(out) != len(result):
        raise TypeError(f"{name}: out must be a tuple of {len(result)} tensors")
    for pair in zip(result, out, strict=True):  # all before any is written
        check_storable(*pair)
    return getattr(result, "_make", tuple)(map(stored, result, out))


def _with_out(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    def public(*args: Any, **kwargs: Any) -> Any:
        if not kwargs:
            return function(*args)
        if (out := kwargs.pop("out", None)) is None:
            return function(*args, **kwargs)
        if name in _FOLLOW_OUT and isinstance(out, TensorState):
            dtype = from_numpy(out._array.dtype)
            if kwargs.get("dtype") not in (None, dtype):
                raise RuntimeError(f"{name}: dtype is {kwargs['dtype']}, but out has {dtype}")
            kwargs["dtype"] = dtype
        return _fill(name, function(*args, **kwargs), out)

    is_single = function.__annotations__["return"] == "Tensor"
    kind = "Tensor | None" if is_single else "Tensor | tuple[Tensor, ...] | None"
    return wrapping(public, function, out=kind)


def publish() -> None:
    """Replace each of these functions in its namespace."""
    for module, names in _NAMES.items():
        space = vars(sys.modules[module])
        space.update({name: _with_out(space[name], name) for name in names.split()})
