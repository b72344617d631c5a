import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import assert_same, check_expression, raises

F = "lib.autograd.functional"
PAIR, SCALAR = "lambda a, b: (a.exp() * b, b.sum())", "lambda a, b: (a.tanh() * b**3).sum()"
ROWS = [
    f"jacobian({PAIR}, (x, y))", "jacobian(lib.tanh, x, vectorize=True)",
    raises(f"jacobian({PAIR}, (x, y), strict=True)"), f"jacobian({PAIR}, (x, x))",
    "jacobian(lambda a: a * a, x[0, 0])", "jacobian(lambda a: a.detach(), x)",
    raises("jacobian(lib.exp, [x])"), raises("jacobian(lambda a: 1, x)"),
    f"hessian({SCALAR}, (x, y))", "hessian(lib.sum, x)", raises("hessian(lib.sum, x, strict=True)"),
    raises("hessian(lib.exp, x)"), f"vjp({PAIR}, (x, y), (x, y[0]))", "vjp(lib.sum, x)",
    raises("vjp(lib.exp, x)"),
    raises("vjp(lib.exp, x, y)"), f"jvp({PAIR}, (x, y), (x * 2, y))", "jvp(lib.exp, y[0])",
    "jvp(lambda a, b: a * 2, (x, y), (x, y))", f"hvp({SCALAR}, (x, y), (x, y * 2))",
    f"vhp({SCALAR}, (x, y), (x, y * 2))", "hvp(lib.sum, x, x)", "vhp(lib.sum, x, x)",
]  # fmt: skip
DIFFERENTIABLE = [
    "jacobian(lib.tanh, x, True)", f"hessian({SCALAR}, (x, y), True)[0]",
    "vjp(lib.tanh, x, x * y, True)", "jvp(lib.tanh, x, x * y, True)",
    f"hvp({SCALAR}, (x, y), (x, y), True)[1]", f"vhp({SCALAR}, (x, y), (x, y), True)[1]",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.no_slopes
def test_parity(torch, row):
    check_expression(torch, f"{F}.{row}", order=1, x=sample((2, 3)), y=sample((3,)))


@pytest.mark.parametrize("row", DIFFERENTIABLE)
def test_parity_with_a_graph(torch, row):
    check_expression(torch, f"{F}.{row}", order=1, x=sample((2, 3)), y=sample((3,)))


def test_it_works_under_no_grad_and_on_empty_outputs():
    with tl.no_grad():
        assert_same(tl.autograd.functional.jacobian(lambda x: x * 2, tl.ones(2)), tl.eye(2) * 2)
    assert tl.autograd.functional.jacobian(lambda x: x[:0], tl.ones(2)).shape == (0, 2)
