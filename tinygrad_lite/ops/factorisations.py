"""The singular value, symmetric eigenvalue and QR factorisations, through NumPy's LAPACK."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.diagonals import EMBED
from tinygrad_lite.ops.joining import cat
from tinygrad_lite.ops.products import MATMUL
from tinygrad_lite.ops.random import randn
from tinygrad_lite.ops.selection import WHERE
from tinygrad_lite.ops.solving import (
    TRIANGULAR_SOLVE,
    LinAlgError,
    checked_matrices,
    lapack,
    square,
)

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["svd", "svd_lowrank"]

Shapes = tuple[tuple[int, ...], ...]


class SVD(NamedTuple):
    """Factors with `U @ diag(S) @ Vh` equal to the matrix."""

    U: Tensor
    S: Tensor
    Vh: Tensor


class SVDByColumns(NamedTuple):
    """Factors with `U @ diag(S) @ V.mT` equal to the matrix."""

    U: Tensor
    S: Tensor
    V: Tensor


class Eigenpairs(NamedTuple):
    """Eigenvalues in rising order, and a column for each."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class QR(NamedTuple):
    """Orthonormal columns, and an upper triangle."""

    Q: Tensor
    R: Tensor


# A rule needs the gradients of all factors at once, so an op returns them end to end in one row.


def _packed(a: Array, factors: tuple[Array, ...]) -> Array:
    rows = [x.reshape(*a.shape[:-2], math.prod(x.shape[a.ndim - 2 :])) for x in factors]
    return np.concatenate(rows, -1)


def _unpacked(row: Any, shapes: Shapes) -> list[Any]:
    factors, stop = [], 0
    for shape in shapes:
        start, stop = stop, stop + math.prod(shape)
        factors.append(row[..., start:stop].reshape((*row.shape[:-1], *shape)))
    return factors


def _factorisation(name: str, routine: Callable[..., Any], rule: Callable[..., Any]) -> Op:
    """Declare `routine(a, option)`, whose `rule` takes the factors and then their gradients."""
    return Op(
        f"linalg_{name}",
        lambda a, option, shapes: _packed(a, routine(a, option)),
        [lambda grad, out, shapes: rule(*_unpacked(out, shapes), *_unpacked(grad, shapes))],
    )


def _factors(op: Op, a: Tensor, option: Any, *shapes: tuple[int, ...]) -> list[Tensor]:
    return [factor.clone() for factor in _unpacked(apply(op, a, option, shapes), shapes)]


def _product(*matrices: Any) -> Any:
    return functools.reduce(MATMUL, matrices)


def _skew(x: Any) -> Any:
    return x - x.mT


def _over(x: Any, gap: Any) -> Any:
    """Divide, with 0 for 0 / 0: equal values do no harm while their vectors get no gradient."""
    return x / WHERE((x == 0) & (gap == 0), 1, gap)


def _diagonal(values: Any) -> Any:
    return EMBED(values, (*values.shape, values.shape[-1]), (0, values.ndim - 1, values.ndim))


def decomposed(a: Array, full: bool, hermitian: bool = False) -> Any:
    """Return NumPy's SVD, which may never finish if it is given an infinity."""
    if not np.isfinite(a).all():
        raise LinAlgError("linalg.svd: expected finite values, got an infinity or NaN")
    return lapack(np.linalg.svd, a, full, True, hermitian)


def _svd_rule(u: Any, s: Any, vh: Any, grad_u: Any, grad_s: Any, grad_vh: Any) -> Any:
    count, across, down = s.shape[-1], s[..., None, :], s[..., None]
    u, grad_u, vh, grad_vh = (
        u[..., :count],
        grad_u[..., :count],
        vh[..., :count, :],
        grad_vh[..., :count, :],
    )
    left, right = MATMUL(u.mT, grad_u), MATMUL(vh, grad_vh.mT)
    turn = _over(_skew(left) * across + down * _skew(right), (across - down) * (across + down))
    grad = _product(u, turn + _diagonal(grad_s), vh)
    if u.shape[-2] > count:
        return grad + MATMUL(_over(grad_u - MATMUL(u, left), across), vh)
    if vh.shape[-1] > count:
        return grad + MATMUL(u, _over(grad_vh - MATMUL(right.mT, vh), down))
    return grad


def _eigh_rule(values: Any, vectors: Any, grad_values: Any, grad_vectors: Any) -> Any:
    gaps = values[..., None, :] - values[..., None]
    turn = _over(_skew(MATMUL(vectors.mT, grad_vectors)) / 2, gaps)
    return _product(vectors, turn + _diagonal(grad_values), vectors.mT)


def _qr_rule(q: Any, r: Any, grad_q: Any, grad_r: Any) -> Any:
    if q.shape[-1] > r.shape[-1]:
        raise RuntimeError("qr of a tall matrix has a gradient with mode='reduced', not 'complete'")
    both = MATMUL(grad_r, r.mT) - MATMUL(q.mT, grad_q)
    mirrored = WHERE(np.tri(r.shape[-1], dtype=bool), both.mT, both)
    return TRIANGULAR_SOLVE(r, (grad_q + MATMUL(q, mirrored)).mT, True).mT


_SVD = _factorisation("svd", decomposed, _svd_rule)
_EIGH = _factorisation("eigh", lambda a, half: lapack(np.linalg.eigh, a, half), _eigh_rule)
_QR = _factorisation("qr", lambda a, mode: lapack(np.linalg.qr, a, mode), _qr_rule)


def _svd_shapes(a: Any, full: bool) -> Shapes:
    m, n = a.shape[-2:]
    k = min(m, n)
    return ((m, m), (k,), (n, n)) if full else ((m, k), (k,), (k, n))


def _svdvals_rule(grad: Any, a: Any) -> Any:
    shapes = _svd_shapes(a, False)
    u, _, vh = _unpacked(_SVD(a, False, shapes), shapes)
    return MATMUL(u * grad[..., None, :], vh)


def _eigvalsh_rule(grad: Any, a: Any, half: str) -> Any:
    shapes = (a.shape[-1],), tuple(a.shape[-2:])
    _, vectors = _unpacked(_EIGH(a, half, shapes), shapes)
    return MATMUL(vectors * grad[..., None, :], vectors.mT)


_SVDVALS = Op("linalg_svdvals", lambda a: lapack(np.linalg.svdvals, a), [_svdvals_rule])
_EIGVALSH = Op(
    "linalg_eigvalsh", lambda a, half: lapack(np.linalg.eigvalsh, a, half), [_eigvalsh_rule]
)


def _no_driver(driver: str | None) -> None:
    if driver is not None:
        raise RuntimeError(f"a driver for the SVD is for CUDA alone; expected None, got {driver!r}")


def linalg_svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> SVD:
    """Return the singular values, largest first, between their left and right vectors."""
    _no_driver(driver)
    shapes = _svd_shapes(checked_matrices("svd", A), full_matrices)
    return SVD(*_factors(_SVD, A, bool(full_matrices), *shapes))


def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """Return the singular values, largest first."""
    _no_driver(driver)
    return apply(_SVDVALS, checked_matrices("svdvals", A))


def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> SVDByColumns:
    """Return what `linalg.svd` does, but with V for its transpose, and reduced if `some`."""
    if compute_uv:
        u, s, vh = linalg_svd(input, not some)
        return SVDByColumns(u, s, vh.mT)
    s = svdvals(input)
    u, v = (s.new_zeros(*input.shape[:-2], size, size) for size in input.shape[-2:])
    return SVDByColumns(u, s, v)


def _half(name: str) -> str:
    if name not in ("L", "U", "l", "u"):
        raise RuntimeError(f"UPLO must be 'L' or 'U', got {name!r}")
    return name.upper()


def eigh(A: Tensor, UPLO: str = "L") -> Eigenpairs:
    """Return the eigenpairs of symmetric matrices, of which only the triangle `UPLO` is read."""
    n = square("eigh", A).shape[-1]
    return Eigenpairs(*_factors(_EIGH, A, _half(UPLO), (n,), (n, n)))


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """Return the eigenvalues alone of `eigh`."""
    return apply(_EIGVALSH, square("eigvalsh", A), _half(UPLO))


def qr(A: Tensor, mode: str = "reduced") -> QR:
    """Return Q and R with `Q @ R == A`. Q is square in mode "complete", and empty in mode "r"."""
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"qr's mode is 'reduced', 'complete' or 'r', got {mode!r}")
    m, n = checked_matrices("qr", A).shape[-2:]
    if m < n:  # the first square settles Q
        q, r = qr(A[..., :m])
        r = cat([r, q.mT @ A[..., m:]], -1)
    else:
        k, how = (m, mode) if mode == "complete" else (n, "reduced")
        q, r = _factors(_QR, A, how, (m, k), (k, n))
    return QR(A.new_empty(0) if mode == "r" else q, r)


def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Estimate U, S and V for the `q` largest singular values of `A - M` (Halko et al., 2011).

    It projects on `q` random directions, and sharpens those by `niter` power iterations.
    """
    if A.ndim < 2:
        raise RuntimeError(f"svd_lowrank needs a matrix or a batch of them, got shape {A.shape}")
    a = A if M is None else A - M.broadcast_to(A.shape)
    if a.shape[-2] < a.shape[-1]:
        v, s, u = svd_lowrank(a.mT, q, niter)
        return u, s, v
    basis = qr(a @ randn(a.shape[-1], 6 if q is None else q, dtype=a.dtype, device=a.device)).Q
    for _ in range(2 if niter is None else niter):
        basis = qr(a @ qr(a.mT @ basis).Q).Q
    u, s, vh = linalg_svd(basis.mT @ a, False)
    return basis @ u, s, vh.mT
