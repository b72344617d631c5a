import numpy as np
import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import check_expression, no_slopes, raises

ANY_SHAPE = [
    "[f.abs() for f in L.svd(x, False)]", "L.svdvals(x)", "[f.abs() for f in x.svd()]",
    "L.svd(x).S", "x.svd(compute_uv=False).S", "L.qr(x)", "L.pinv(x)", "x.pinverse()",
    "L.matrix_rank(x)", "L.matrix_rank(x, rtol=0.5)", "L.cond(x)", "L.cond(x, -2)",
    "L.lstsq(x, x[..., :2].cos()).solution", "L.lstsq(x, x[..., 0].cos(), driver='gelsd').solution",
    "L.matrix_norm(x, 'nuc')", "L.vecdot(x, x[0].cos())",
]  # fmt: skip
SQUARE = [
    "[f.abs() for f in L.eigh(x + x.mT)]", "L.eigvalsh(x + x.mT, 'U')", "L.matrix_exp(x)",
    "x.matrix_power(5)", "L.matrix_power(x, -2)", "L.matrix_power(x, 0)",
    no_slopes("L.cond(x.detach(), 1)"),
    "L.solve_triangular(x, y, upper=True)", "L.cross(x, x.cos())",
    "L.solve_triangular(x, y.T, upper=False, left=False, unitriangular=True)",
    "y.cholesky_solve(x.tril())", "x.triu().cholesky_inverse(True)",
    "L.multi_dot([y[:, 0], x[0], y, y.T, x[1, 0]])", "L.multi_dot([y, y.T, y])",
    raises("L.svd(y[0])"), raises("L.svd(y.long())"), raises("L.eigh(y)"), raises("L.eigh(x, 'X')"),
    raises("L.qr(x, 'raw')"), raises("L.qr(y, 'complete')"), raises("L.matrix_exp(y)"),
    raises("L.multi_dot([y])"), raises("L.multi_dot([y, y])"), raises("L.lstsq(y, y.T)"),
    raises("L.solve_triangular(x, y.T, upper=True)"), raises("L.matrix_power(y, 2)"),
    raises("(0 * x).cholesky_inverse()"), raises("L.svd(x * lib.nan)"),
]  # fmt: skip


@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 4), (2, 3, 3)], ids=str)
@pytest.mark.parametrize("row", ANY_SHAPE)
def test_matrices_of_any_shape(torch, row, shape):
    x = sample(shape) + 4 * np.eye(*shape[-2:])
    check_expression(torch, f"(lambda L, x: {row})(lib.linalg, x)", x=x)


@pytest.mark.parametrize("row", SQUARE)
def test_square_matrices(torch, row):
    x, y = sample((2, 3, 3)) / 4 + np.eye(3), sample((3, 2))
    check_expression(torch, f"(lambda L, x, y: {row})(lib.linalg, x, y)", x=x, y=y)


def test_a_singular_matrix(torch):
    row = (
        "(lib.linalg.pinv(x), lib.linalg.cond(x, 1), lib.linalg.lstsq(x, x + 1, driver='gelsd')[0])"
    )
    check_expression(torch, row, 0, x=np.array([[1.0, 2.0], [2.0, 4.0]]))


def test_equal_values_have_gradients():
    x = tl.eye(3, requires_grad=True)
    (tl.linalg.svd(x).S.sum() + tl.linalg.eigh(x).eigenvalues.sum()).backward()
    np.testing.assert_allclose(x.grad, 2 * np.eye(3))


@pytest.mark.parametrize("shape", [(9, 5), (2, 5, 9)])
def test_svd_lowrank_makes_the_estimate_that_pytorch_does(shape, real_torch):
    def estimate(library):
        library.manual_seed(0)
        a = library.randn(shape, dtype=library.float64)
        u, s, v = library.svd_lowrank(a, 3, 1, M=a.mean(-2, keepdim=True))
        return (u * s[..., None, :] @ v.mT).numpy()

    np.testing.assert_allclose(estimate(tl), estimate(real_torch), atol=1e-10)
