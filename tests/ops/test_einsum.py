import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import arrays, sample
from tests.support import check_expression, raises

SIZES = {"i": 2, "j": 3, "k": 1, "L": 4}


@given(st.lists(st.text("ijkL", max_size=3), min_size=3, max_size=3), st.data())
def test_random_equations(torch, terms, data):
    letters = data.draw(st.permutations(sorted(set("".join(terms)))))
    x, y, z = (data.draw(arrays(tuple(map(SIZES.get, term)), ["float64"])) for term in terms)
    for output in ["", "->" + "".join(letters[: data.draw(st.integers(0, 4))])]:
        check_expression(torch, f"lib.einsum('{','.join(terms)}{output}', x, y, z)", x=x, y=y, z=z)


@pytest.mark.parametrize(
    "call",
    [
        "einsum('...ij, ...jk', x, y)", "einsum('...i,...i->', [x, y])", "einsum('ii', y)",
        "einsum('ii->i', y)", "einsum('ij', y)", "einsum('ij,jk', y[:, :1], y)",
        "einsum('bij,bj->ib', x, x[:, 0])", "einsum('bj,bij->bi', x[:, 0], x)",
        "einsum('bij,jk->kb', x[:0], y)", "einsum(x, [..., 0, 1], y, [1, 2], [2, ...])",
        "einsum('ij,jk', y.long(), y.long())", raises("einsum('ij,jk', y, y.float())"),
        raises("einsum('ij', x)"),
        raises("einsum('ij->k', y)"), raises("einsum('ij->ii', y)"), raises("einsum('i1', y)"),
        raises("einsum('iij', x)"),
        raises("einsum('ijk,ij', x, y)"), raises("einsum('ij,jk', y)"),
        raises("einsum(y, [0, 52])"), "tensordot(x, y)",
        "tensordot(x, y, 0)", "tensordot(x, y, ([1], [-1]))", raises("tensordot(x, y, 3)"),
    ],
)  # fmt: skip
def test_forms_and_errors(torch, call):
    check_expression(torch, f"lib.{call}", x=sample((2, 3, 3)), y=sample((3, 3), seed=1))


def test_short_products_keep_an_integer_dtype():
    x = tl.tensor([[1, 2], [3, 4]], dtype=tl.int32)
    squares = tl.einsum("ij,ij->i", x, x)
    assert (squares.dtype, squares.tolist()) == (tl.int32, [5, 25])
