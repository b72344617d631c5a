"""Ranks, condition numbers, pseudo-inverses and least squares, all from singular values."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from tinygrad_lite.core import dtypes
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import as_tensor, eye
from tinygrad_lite.ops.factorisations import decomposed, eigvalsh, svdvals
from tinygrad_lite.ops.norms import matrix_norm
from tinygrad_lite.ops.products import MATMUL
from tinygrad_lite.ops.solving import checked_matrices, inv, slogdet, square

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

Tolerance: TypeAlias = "Tensor | float | None"

__all__ = ["pinverse"]


class Fit(NamedTuple):
    """What `lstsq` finds. A part that its driver does not offer is empty."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _tolerances(a: Tensor, atol: Tolerance, rtol: Tolerance) -> tuple[Tensor, Tensor]:
    """Return both with a last dimension of 1. Without either, rounding error sets the limit."""
    absolute = as_tensor(0 if atol is None else atol, dtypes.float64, a.device).detach()
    if rtol is None:
        rtol = (absolute <= 0).double() * (dtypes.finfo(a.dtype).eps * max(a.shape[-2:]))
    return absolute[..., None], as_tensor(rtol, dtypes.float64, a.device).detach()[..., None]


def _rank(sizes: Tensor, atol: Tensor, rtol: Tensor) -> Tensor:
    return (sizes > atol.maximum(rtol * sizes[..., :1])).sum(-1)


def matrix_rank(
    A: Tensor,
    tol: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """Count the singular values above `atol`, and above `rtol` times the largest."""
    if tol is not None:
        if atol is not None or rtol is not None:
            raise TypeError("matrix_rank takes either tol, or atol and rtol")
        atol, rtol = tol, 0
    a = checked_matrices("matrix_rank", A).detach()
    sizes = eigvalsh(a).abs().sort(descending=True).values if hermitian else svdvals(a)
    return _rank(sizes, *_tolerances(a, atol, rtol))


def _pinv(a: Array, atol: Array, rtol: Array, hermitian: bool) -> Any:
    u, sizes, vh = decomposed(a, False, hermitian)
    inverted = np.where(sizes > np.maximum(atol, rtol * sizes[..., :1]), 1 / sizes, 0)
    return MATMUL(vh.mT * inverted[..., None, :], u.mT)


def _pinv_rule(grad: Any, a: Any, out: Any) -> Any:
    if a.shape[-2] > a.shape[-1]:  # so that no product is a square of the longer side
        return _pinv_rule(grad.mT, a.mT, out.mT).mT
    left, right = MATMUL(MATMUL(grad.mT, out), out.mT), MATMUL(MATMUL(out.mT, out), grad.mT)
    inside = MATMUL(MATMUL(out.mT, grad), out.mT)
    return left - MATMUL(MATMUL(a, out), left) + right - MATMUL(MATMUL(right, out), a) - inside


_PINV = Op("linalg_pinv", _pinv, [_pinv_rule])


def pinv(
    A: Tensor,
    rcond: Tolerance = None,
    hermitian: bool = False,
    *,
    atol: Tolerance = None,
    rtol: Tolerance = None,
) -> Tensor:
    """Return the pseudo-inverse, from the singular values that `matrix_rank` counts."""
    if rcond is not None:
        if atol is not None or rtol is not None:
            raise TypeError("pinv takes either rcond, or atol and rtol")
        rtol = rcond
    a = (square if hermitian else checked_matrices)("pinv", A)
    return apply(_PINV, a, *_tolerances(a, atol, rtol), bool(hermitian)).to(a.dtype)


def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """Return `linalg.pinv(input, rcond)`."""
    return pinv(input, rcond)


def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Fit:
    """Find the shortest X that brings `A @ X` nearest to `B`.

    `driver` says what else is returned, as in LAPACK. "gels" takes `A` to have full rank.
    """
    driver = "gelsy" if driver is None else driver.lower()
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError(f"lstsq's driver is gels, gelsy, gelsd or gelss, got {driver!r}")
    m, n = checked_matrices("lstsq", A).shape[-2:]
    vectors = array_of(B, "B").ndim == 1 or B.shape == A.shape[:-1]
    columns = B.unsqueeze(-1) if vectors else B
    if columns.ndim != A.ndim or columns.shape[-2] != m:
        raise RuntimeError(f"lstsq cannot take B of shape {B.shape} for A of {A.shape}")
    if rcond is not None and rcond < 0:  # LAPACK's way to ask for the precision of the dtype
        rcond = dtypes.finfo(A.dtype).eps
    rcond = 0 if driver == "gels" else rcond
    solution = pinv(A, rcond) @ columns
    sizes = svdvals(A.detach()).expand(*solution.shape[:-2], -1).clone()
    rank = _rank(sizes, *_tolerances(A, None, rcond))
    has_residuals = m > n and driver != "gelsy" and bool((rank == n).all())
    return Fit(
        solution.squeeze(-1) if vectors else solution,
        (A @ solution - columns).square().sum(-2) if has_residuals else A.new_empty(0),
        rank.new_empty(0) if driver == "gels" else rank,
        sizes if driver in ("gelsd", "gelss") else A.new_empty(0),
    )


def cond(A: Tensor, p: float | str | None = None) -> Tensor:
    """Return the norm of each matrix times that of its inverse, by default the spectral norm."""
    if not all(checked_matrices("cond", A).shape[-2:]):
        return A.new_zeros(A.shape[:-2])
    if p is None or p in (2, -2):
        sizes = svdvals(A)
        return sizes[..., -1] / sizes[..., 0] if p == -2 else sizes[..., 0] / sizes[..., -1]
    singular = slogdet(square("cond", A).detach()).sign == 0
    regular = eye(A.shape[-1], dtype=A.dtype, device=A.device).where(singular[..., None, None], A)
    return (matrix_norm(regular, p) * matrix_norm(inv(regular), p)).masked_fill(singular, math.inf)
