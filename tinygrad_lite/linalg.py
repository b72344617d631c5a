"""Linear algebra, as in `torch.linalg`."""

from tinygrad_lite.ops.norms import linalg_norm as norm, matrix_norm, vector_norm
from tinygrad_lite.ops.products import matmul
from tinygrad_lite.ops.solving import LinAlgError, cholesky, det, inv, slogdet, solve

__all__ = [
    "LinAlgError",
    "cholesky",
    "det",
    "inv",
    "matmul",
    "matrix_norm",
    "norm",
    "slogdet",
    "solve",
    "vector_norm",
]
