import numpy as np
import pytest

from tests.strategies import sample
from tests.support import check_expression


@pytest.mark.parametrize(
    "call",
    [
        "inv(x)", "inv(0 * x)", "inv(y)", "inv(x.long())", "solve(x, y)", "solve(x, y[:, 0])",
        "solve(x, y.T, left=False)", "solve(x, y[:2, 0])", "solve(x, y.float())",
        "cholesky(x @ x.mT)", "cholesky(x @ x.mT, upper=True)", "cholesky(-x @ x.mT)",
    ],
)  # fmt: skip
def test_parity(torch, call):
    check_expression(
        torch, f"lib.linalg.{call}", x=sample((3, 3)) + 4 * np.eye(3), y=sample((3, 2))
    )
