"""The inverse Hessian that L-BFGS estimates from its recent moves."""

from __future__ import annotations

from typing import Any

import numpy as np

from tinygrad_lite.kernels.runtime.memory import Array


def dots(rows: Array, vector: Array) -> Any:
    """Return the dot product of a vector with another, or with each row of a matrix."""
    # Unlike BLAS, this rounds a row alike wherever it lies, and wakes no second thread pool.
    return np.einsum("...j,j->...", rows, vector)


class Curvature:
    """Recent moves of the parameters, each with the change in the gradient that it caused.

    The pairs are rows of two matrices, oldest first. `products[i, j]` is `moves[i] @ changes[j]`
    for `i <= j`. `scale` is the estimate's value in directions that no pair has explored.
    """

    def __init__(self, size: int, dtype: np.dtype[Any]) -> None:
        self._rows = np.zeros((2, 0, size), dtype)
        self._first = self._end = 0
        self.products = np.zeros((0, 0))
        self.scale = 1.0

    @property
    def pairs(self) -> Array:
        """The matrix of moves, and the matrix of changes."""
        return self._rows[:, self._first : self._end]

    @np.errstate(all="ignore")
    def append(self, move: Array, change: Array, limit: int) -> None:
        """Add a pair, and forget the oldest beyond `limit`."""
        dropped = max(0, len(self.products) + 1 - limit)
        kept = len(self.products) - dropped
        self._first += dropped
        if self._end == self._rows.shape[1]:
            # Spare rows let the window slide for a while before it is copied again.
            rows = np.zeros((2, kept + kept // 4 + 4, len(move)), self._rows.dtype)
            rows[:, :kept] = self.pairs
            self._rows, self._first, self._end = rows, 0, kept
        self._rows[0, self._end], self._rows[1, self._end] = move, change
        self._end += 1

        products = np.zeros((kept + 1, kept + 1))
        products[:kept, :kept] = self.products[dropped:, dropped:]
        products[:, kept] = dots(self.pairs[0], change)
        self.products = products
        self.scale = float(products[kept, kept] / dots(change, change))

    @np.errstate(all="ignore")
    def descent(self, grad: Array) -> Array:
        """Return minus the inverse Hessian times `grad`.

        Each loop of the two-loop recursion is a substitution in the triangle of `products`
        (Byrd, Nocedal and Schnabel, 1994), so it takes three calls however many pairs there are.
        """
        if not len(self.products):
            return -grad
        from scipy.linalg.blas import dtrsv

        moves, changes = self.pairs
        lower = self.products.T  # in Fortran's order, which spares a copy
        alphas = dtrsv(lower, dots(moves, grad), lower=True, trans=True)
        direction: Array = self.scale * (_combine(alphas, changes) - grad)
        targets = lower.diagonal() * alphas + dots(changes, direction)
        direction -= _combine(dtrsv(lower, targets, lower=True), moves)
        return direction


def _combine(weights: Array, rows: Array) -> Array:
    combined: Array = np.einsum("i,ij->j", weights.astype(rows.dtype), rows)
    return combined
