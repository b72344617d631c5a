import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import check_parity

ROWS = [
    "lib.normal(p, 2.0)", "lib.normal(p)", "lib.normal(1.0, p)", "lib.normal(p[:, :1], p[:1])",
    "lib.normal(p.t(), p.t())", "lib.normal(1, 2, p.shape)", "lib.normal(p.sum(), p.sum())",
    "lib.normal(mean=0, std=0.1, size=(3,), dtype=p.dtype)", "lib.normal(p.float(), p.double())",
    "lib.bernoulli(p)", "p.t().bernoulli()", "p.bernoulli(0.3)", "p.t().bernoulli(0.3)",
    "p.clone().t().bernoulli_(0.3)", "p.long().bernoulli_()", "p.bool().bernoulli_(p[:1])",
    "p.clone().t().bernoulli_(p.t())", "p.multinomial(1)", "p.multinomial(1, True)",
    "p.multinomial(2)", "p.multinomial(p.shape[1])", "p.multinomial(9, True)",
    "p.sum(0).multinomial(2)", "p.sum(0).multinomial(50, replacement=True)",
    "p.t().contiguous().t().multinomial(2)", "p.t().contiguous().t().multinomial(3, True)",
    "p.multinomial(2, generator=lib.Generator())",
]  # fmt: skip
REFUSED = [
    "lib.normal(p, -1.0)", "lib.normal(p, -p)", "lib.normal(p, p.t())", "lib.normal(0.0, 1.0)",
    "lib.normal(p.long())", "(p + 1).bernoulli()", "(p * lib.nan).bernoulli()", "p.bernoulli(1.5)",
    "p.long().bernoulli()", "p.clone().bernoulli_(p.t())", "p.multinomial(0)", "p.multinomial(9)",
    "(-p).multinomial(1)", "(p / 0).multinomial(2, True)", "(p * 0).multinomial(1)",
    "p[None].multinomial(1)", "p.long().multinomial(1)", "p[:, :0].multinomial(1, True)",
]  # fmt: skip


def evaluate(row):
    def call(lib, p):
        lib.manual_seed(5)
        return eval(row, {"lib": lib, "p": p}), lib.rand(1)

    return call


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_seed_gives_the_draws_of_pytorch(torch, row, dtype):
    for shape in [(1, 2), (3, 5), (40, 7)]:
        chances = np.random.default_rng(0).random(shape).astype(dtype)
        check_parity(torch, evaluate(row), chances, order=0)


@pytest.mark.parametrize("row", ["lib.normal(p, p)", "p.bernoulli()", "p.multinomial(2, True)"])
def test_no_rows(torch, row):
    check_parity(torch, evaluate(row), np.zeros((0, 3)), order=0)


@pytest.mark.parametrize("row", REFUSED)
def test_bad_arguments_raise_as_in_pytorch(torch, row):
    with pytest.raises((RuntimeError, TypeError)) as theirs:
        evaluate(row)(torch, torch.full((2, 3), 0.5))
    with pytest.raises(TypeError if theirs.type is TypeError else RuntimeError):
        evaluate(row)(tl, tl.full((2, 3), 0.5))


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("scale", [1, 1e38])
def test_categories_come_in_proportion_to_their_weights(rows, scale):
    tl.manual_seed(0)
    weights = tl.tensor([0.0, 1, 0, 3, 0]).expand(rows, 5) * scale
    drawn = weights.multinomial(8000 // rows, True).numpy()
    assert set(drawn.ravel()) == {1, 3}
    assert np.mean(drawn == 3) == pytest.approx(0.75, abs=0.02)


def test_draws_have_no_gradient():
    p = tl.full((3,), 0.5, requires_grad=True)
    assert not tl.normal(p, p).requires_grad
    assert not p.bernoulli().requires_grad
