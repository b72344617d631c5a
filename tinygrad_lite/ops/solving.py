"""Inverses, determinants, linear systems and Cholesky factors, through NumPy's LAPACK."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinygrad_lite.core.dtypes import FLOATING, require_same
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of
from tinygrad_lite.kernels.matmul.blas import serially
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.products import MATMUL, summed_product

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["cholesky_inverse", "cholesky_solve", "det", "inverse", "logdet", "slogdet"]


class SignAndLog(NamedTuple):
    """A determinant, as its sign and the logarithm of its magnitude."""

    sign: Tensor
    logabsdet: Tensor


class LinAlgError(RuntimeError):
    """A matrix is singular, or is not positive definite where it has to be."""


def lapack(routine: Callable[..., Any], *arguments: Any) -> Any:
    """Call a routine of `numpy.linalg` on one thread, and raise our error for its own."""
    try:
        return serially(routine, *arguments)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg.{routine.__name__}: {error}") from None


def _solve(a: Array, b: Array) -> Any:
    if b.ndim == 2 or a.ndim > b.ndim or not b.size or a.size != a.shape[-1] ** 2:
        return lapack(np.linalg.solve, a, b)
    columns = np.moveaxis(b, -2, 0)  # side by side, so that the one matrix is factored once
    found = lapack(np.linalg.solve, a.reshape(a.shape[-2:]), columns.reshape(len(columns), -1))
    return np.moveaxis(found.reshape(columns.shape), 0, -2).copy()


def _cholesky_rule(grad: Any, out: Any) -> Any:
    lower = _HALVED_TRIANGLE(MATMUL(out.mT, grad))
    return SOLVE(out.mT, SOLVE(out.mT, (lower + lower.mT) / 2).mT)


_HALVED_TRIANGLE: Op = Op(
    "halved_triangle",
    lambda x: (np.tril(x) + np.tril(x, -1)) / 2,
    [lambda grad: _HALVED_TRIANGLE(grad)],
)
INVERSE = Op(
    "linalg_inv",
    lambda a: lapack(np.linalg.inv, a),
    [lambda grad, out: -MATMUL(out.mT, MATMUL(grad, out.mT))],
)
SOLVE: Op = Op(
    "linalg_solve",
    _solve,
    [
        lambda grad, a, out: summed_product(SOLVE(a.mT, -grad), out.mT, a.shape),
        lambda grad, a: SOLVE(a.mT, grad),
    ],
    require_same,
)
CHOLESKY = Op("linalg_cholesky", lambda a: lapack(np.linalg.cholesky, a), [_cholesky_rule])


def _substitute(a: Array, b: Array, upper: bool) -> Array:
    from scipy.linalg import get_blas_funcs  # BLAS divides by a zero that LAPACK would refuse

    routine = get_blas_funcs("trsm", (a, b))
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, found = np.broadcast_to(a, batch + a.shape[-2:]), np.empty(batch + b.shape[-2:], b.dtype)
    found[...] = b

    def substitute() -> None:
        for index in np.ndindex(batch):
            found[index] = routine(1.0, a[index], found[index], lower=not upper)

    if found.size:
        serially(substitute)
    return found


TRIANGULAR_SOLVE: Op = Op(
    "linalg_solve_triangular",
    _substitute,
    [
        lambda grad, a, upper, out: summed_product(
            TRIANGULAR_SOLVE(a.mT, -grad, not upper), out.mT, a.shape
        ),
        lambda grad, a, upper: TRIANGULAR_SOLVE(a.mT, grad, not upper),
    ],
    lambda values: require_same(values[:2]),
)


def _cofactors(a: Array) -> Any:
    """Return the gradient of the determinant, which singular matrices have too."""
    if (determinant := np.linalg.det(a)).all():
        return determinant[..., None, None] * np.linalg.inv(a).mT
    u, values, v = lapack(np.linalg.svd, a)
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1, values[..., None, :]).prod(-1)
    return np.linalg.det(u @ v)[..., None, None] * (u * others[..., None, :]) @ v


def _cofactors_rule(grad: Any, a: Any, out: Any) -> Any:
    inverted = INVERSE(a).mT
    return (grad * out).sum((-2, -1), keepdims=True) * inverted - out @ grad.mT @ inverted


_COFACTORS = Op("cofactors", lambda a: serially(_cofactors, a), [_cofactors_rule])
_DET = Op(
    "linalg_det",
    lambda a: serially(np.linalg.det, a),
    [lambda grad, a: grad[..., None, None] * _COFACTORS(a)],
)
# The signs, stacked on the logarithms, as one factorisation gives both.
_SLOGDET = Op(
    "linalg_slogdet",
    lambda a: np.array(serially(np.linalg.slogdet, a)),
    [lambda grad, a: grad[1][..., None, None] * INVERSE(a).mT],
)


def checked_matrices(name: str, matrices: Tensor) -> Tensor:
    """Return `matrices`, which the function called `name` needs to be floating."""
    array = array_of(matrices, "A")
    if array.ndim < 2 or array.dtype.kind not in FLOATING:
        raise RuntimeError(
            f"{name} expects float matrices, got {array.dtype} of shape {array.shape}"
        )
    return matrices


def square(name: str, matrices: Tensor) -> Tensor:
    """Return `matrices`, which the function called `name` needs to be square and floating."""
    shape = checked_matrices(name, matrices)._array.shape
    if shape[-1] != shape[-2]:
        raise RuntimeError(f"{name} expects square matrices, got shape {shape}")
    return matrices


def inv(A: Tensor) -> Tensor:
    """Return the inverse of each matrix. A singular one raises `LinAlgError`."""
    return apply(INVERSE, square("inv", A))


inverse = inv


def det(A: Tensor) -> Tensor:
    """Return the determinant of each matrix."""
    return apply(_DET, square("det", A))


def slogdet(A: Tensor) -> SignAndLog:
    """Return each determinant's sign and the logarithm of its magnitude, without overflow."""
    both = apply(_SLOGDET, square("slogdet", A))
    return SignAndLog(both.detach()[0].clone(), both[1].clone())


def logdet(input: Tensor) -> Tensor:
    """Return the logarithm of each determinant, which is NaN for a negative one."""
    sign, magnitude = slogdet(input)
    return magnitude + sign.log()


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """Return X with `A @ X == B`, or `X @ A == B` if not `left`. `B` may hold vectors."""
    shape, given = square("solve", A)._array.shape, array_of(B, "B").shape
    if len(given) > 1 and given != shape[:-1]:
        return apply(SOLVE, A, B) if left else apply(SOLVE, A.mT, B.mT).mT
    if not left or not given:
        raise RuntimeError(
            f"solve with left={left} cannot take B of shape {given} for A of {shape}"
        )
    return apply(SOLVE, A, B.unsqueeze(-1)).squeeze(-1)


def cholesky(input: Tensor, *, upper: bool = False) -> Tensor:
    """Return the lower triangular L with `L @ L.mT == input`, or its transpose if `upper`."""
    matrices = square("cholesky", input)
    return apply(CHOLESKY, matrices.mT).mT if upper else apply(CHOLESKY, matrices)


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """Do as `solve`, reading one triangle of `A`, with ones for its diagonal if `unitriangular`."""
    size = square("solve_triangular", A).shape[-1]
    if checked_matrices("solve_triangular", B).shape[-2 if left else -1] != size:
        raise RuntimeError(
            f"solve_triangular with left={left} cannot take B of shape {B.shape} for A of {A.shape}"
        )
    if not left:
        return solve_triangular(A.mT, B.mT, upper=not upper, unitriangular=unitriangular).mT
    triangle = A.triu(int(unitriangular)) if upper else A.tril(-int(unitriangular))
    if unitriangular:
        triangle = triangle + A.new_ones(size).diag()
    return apply(TRIANGULAR_SOLVE, triangle, B, bool(upper))


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Return X with `A @ X == input`, given the Cholesky factor of A as `input2`."""
    lower = square("cholesky_solve", input2).mT if upper else input2
    halfway = solve_triangular(lower, input, upper=False)
    return solve_triangular(lower.mT, halfway, upper=True)


def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """Return the inverse of the matrix whose Cholesky factor is `input`."""
    size = square("cholesky_inverse", input).shape[-1]
    if not input.is_meta and not input.diagonal(0, -2, -1).all():
        raise LinAlgError("cholesky_inverse: the factor has a zero on its diagonal")
    return cholesky_solve(input.new_ones(size).diag(), input, upper)
