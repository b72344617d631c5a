"""Linear algebra, as in `torch.linalg`."""

from tinygrad_lite.ops.factorisations import eigh, eigvalsh, linalg_svd as svd, qr, svdvals
from tinygrad_lite.ops.least_squares import cond, lstsq, matrix_rank, pinv
from tinygrad_lite.ops.matrix_functions import matrix_exp, matrix_power, multi_dot
from tinygrad_lite.ops.norms import linalg_norm as norm, matrix_norm, vector_norm
from tinygrad_lite.ops.products import matmul
from tinygrad_lite.ops.solving import (
    LinAlgError,
    cholesky,
    det,
    inv,
    slogdet,
    solve,
    solve_triangular,
)
from tinygrad_lite.ops.vector_products import linalg_cross as cross, vecdot

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "eigh", "eigvalsh", "inv", "lstsq", "matmul",
    "matrix_exp", "matrix_norm", "matrix_power", "matrix_rank", "multi_dot", "norm", "pinv", "qr",
    "slogdet", "solve", "solve_triangular", "svd", "svdvals", "vecdot", "vector_norm",
]  # fmt: skip
