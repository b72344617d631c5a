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


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((9, 8), (3, 8, 2)),
        ((3, 2, 9), (1, 9, 8)),
        ((2, 1, 9, 8), (2, 3, 8, 1)),
        ((1, 3, 9, 8), (2, 1, 8, 2)),
        ((2, 3, 1, 9), (3, 9, 8)),
        ((9, 8), (0, 8, 2)),
        ((1, 1, 9, 8), (8, 2)),
        ((2, 1, 3, 40, 50), (4, 1, 50, 30)),
    ],
    ids=str,
)
def test_operands_that_are_shared_across_a_batch(torch, kernels, left, right):
    check_expression(torch, "a @ b", a=sample(left), b=sample(right, seed=1))


@pytest.mark.parametrize(
    "expression",
    [
        "lib.bmm(x, w.expand(6, -1, -1))",
        "w.expand(6, -1, -1) @ x.mT",
        "x[0].expand(6, -1, -1) @ w.expand(6, -1, -1)",
        "x.expand(2, -1, -1, -1) @ w",
        "lib.nn.functional.linear(x[0].expand(3, -1, -1), w, w[0])",
    ],
)
def test_expanded_operands(torch, kernels, expression):
    check_expression(torch, expression, x=sample((6, 30, 40)), w=sample((40, 40), seed=1))


@pytest.mark.parametrize(
    ("x", "w", "b"),
    [
        ((1, 5, 8), (1, 8), (4,)),
        ((5, 8), (3, 8), (2, 5, 3)),
        ((5, 8), (3, 8), (5, 1)),
        ((5, 8), (8,), (5, 1)),
        ((8,), (3, 8), (1, 3)),
        ((8,), (3, 8), (2, 3)),
    ],
    ids=str,
)
def test_a_bias_never_widens_the_output(torch, x, w, b):
    arrays = {"x": sample(x), "w": sample(w), "b": sample(b)}
    check_expression(torch, "lib.nn.functional.linear(x, w, b)", **arrays)
