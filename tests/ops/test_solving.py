import numpy as np
import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import check_expression


@pytest.mark.parametrize(
    "call",
    [
        "inv(x)", "inv(0 * x)", "inv(y)", "inv(x.long())", "solve(x, y)", "solve(x, y[:, 0])",
        "solve(x, y.T, left=False)", "solve(x, y[:2, 0])", "solve(x, y.float())",
        "cholesky(x @ x.mT)", "cholesky(x @ x.mT, upper=True)", "cholesky(-x @ x.mT)",
        "det(x)", "det(y)", "det(lib.stack([x, -x]))", "det(x[:0, :0])", "slogdet(-x)",
        "slogdet(lib.stack([x, 1e200 * x])).logabsdet",
    ],
)  # fmt: skip
def test_parity(torch, call):
    check_expression(
        torch, f"lib.linalg.{call}", x=sample((3, 3)) + 4 * np.eye(3), y=sample((3, 2))
    )


def test_methods(torch):
    x = sample((3, 3)) + 4 * np.eye(3)
    check_expression(torch, "(x.inverse(), x.det(), lib.logdet(x), *x.slogdet())", x=x)
    check_expression(torch, "x.det(), x.logdet()", 1, x=x.astype("float32"))
    check_expression(torch, "((-x).logdet(), (0 * x).logdet(), *(0 * x).slogdet())", 0, x=x)


def test_the_slope_of_a_singular_determinant_is_its_cofactors():
    x = tl.tensor([[1.0, 2.0], [3.0, 6.0]], requires_grad=True)
    x.det().backward()
    np.testing.assert_allclose(x.grad, [[6, -3], [-2, 1]], rtol=1e-5)


@pytest.mark.parametrize("batch", [(), (1,), (2, 1), (1, 1, 1)], ids=str)
def test_one_matrix_solves_a_batch(torch, batch):
    a = sample((*batch, 6, 6)) + 8 * np.eye(6)
    check_expression(torch, "lib.linalg.solve(a, b)", a=a, b=sample((2, 3, 6, 2)))
