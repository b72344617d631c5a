import pytest
from hypothesis import given, strategies as st

from tests.strategies import (
    FLOATS,
    arrays,
    sample,
    shapes,
)
from tests.support import check_expression

SHAPES = [(3,), (3, 3), (2, 3, 3), (1, 3, 3), (4, 1, 3, 3), (2, 3), (3, 2), (0, 3), (3, 0), ()]


@pytest.mark.parametrize("left", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", [*FLOATS, "int64"])
def test_matmul_in_all_ranks(torch, left, dtype):
    for right in SHAPES:
        check_expression(torch, "x @ y", x=sample(left, dtype), y=sample(right, dtype, 1))


@pytest.mark.parametrize("name", ["dot", "mv", "mm", "bmm"])
def test_products_of_fixed_rank(torch, name):
    for left in SHAPES[:3]:
        for right in SHAPES[:4]:
            check_expression(torch, f"x.{name}(y)", x=sample(left), y=sample(right, seed=1))


@given(data=st.data(), batch=shapes(), bias=st.sampled_from(["None", "b", "b[:1]"]))
def test_linear(torch, data, batch, bias):
    x, w = (data.draw(arrays(shape, ["float64"])) for shape in [(*batch, 3), (2, 3)])
    check_expression(torch, f"lib.nn.functional.linear(x, w, {bias})", x=x, w=w, b=sample(2))


@pytest.mark.parametrize("row", ["x @ x.float()", "x @ 2", "(x > 0) @ (x > 0)", "x.T @ x"])
def test_mixed_operands(torch, row):
    check_expression(torch, row, x=sample((3, 3)))


@pytest.mark.parametrize(
    "row",
    [
        "x[0].outer(x[1, :2])", "x.outer(x)", "x[0].addmm(x, x, beta=2, alpha=-0.5)",
        "lib.addmm(x + np.nan, x, x, beta=0)", "x[None].addmm(x, x)", "x.float().addmm(x, x)",
        "x.clone().addmm_(x, x)", "x[0].addmv(x, x[1])", "x.baddbmm(x[None], x[None], alpha=2)",
        "x.long().addmm(x.long(), x.long(), beta=2)", "x.dist(x.T, 3)",
    ],
)  # fmt: skip
def test_outer_and_added_products(torch, row):
    check_expression(torch, row, x=sample((3, 3)))
