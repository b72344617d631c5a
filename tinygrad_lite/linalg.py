"""Linear algebra, as in `torch.linalg`."""

from tinygrad_lite.ops.norms import linalg_norm as norm, matrix_norm, vector_norm
from tinygrad_lite.ops.products import matmul

__all__ = ["matmul", "matrix_norm", "norm", "vector_norm"]
