import tracemalloc

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import check_expression, raises

ROWS = [
    "x, y", "x, y, 1", "x, y, 3", "x, y, 0.5", "x, y, 0", "x, y, np.inf", "x, x", "y, x[:, None]",
    "x, y.repeat(9, 1)", "x, y, 2, 'use_mm_for_euclid_dist'", "x[:, :0], y",
    "x, y[:0]", "x, y.repeat(9000, 1), 1", raises("x, y[0]"), raises("x, y.T"), raises("x, y, -1"),
    raises("x.long(), y.long()"),
    raises("x, y.float()"), raises("x, y, 2, 'fast'"), raises("x, y.expand(3, 3, 4)"),
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
def test_parity(torch, row):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 5, 4)), random.normal(size=(3, 4))
    check_expression(torch, f"lib.cdist({row})", 1, x=x, y=y)


@pytest.mark.parametrize("options", [(3,), (2, "use_mm_for_euclid_dist")])
def test_second_derivatives(options):
    tl.manual_seed(0)
    sets = [tl.randn(size, 2, dtype=tl.float64, requires_grad=True) for size in (2, 3)]
    assert tl.autograd.gradgradcheck(lambda x, y: tl.cdist(x, y, *options), sets)


def test_the_differences_are_never_held_all_at_once():
    x = tl.randn(200, 200, requires_grad=True)
    tl.cdist(x[:4], x, 1).sum().backward()
    tracemalloc.start()
    tl.cdist(x, x, 1).sum().backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * x.nbytes / 4


@pytest.mark.parametrize("rows", [3, 30])
def test_float32(torch, rows):
    x, y = np.random.default_rng(0).normal(size=(2, rows, 4)).astype("float32")
    check_expression(torch, "lib.cdist(x, y)", 1, x=x, y=y)


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, float("inf")])
@pytest.mark.parametrize("rows", [1, 5])
def test_pdist_agrees_with_cdist_to_the_second_order(p, rows):
    def derivatives(pairs):
        x = tl.tensor(np.random.default_rng(0).normal(size=(rows, 3)), requires_grad=True)
        distances = pairs(x)
        (first,) = tl.autograd.grad(distances.square().sum(), x, create_graph=True)
        return distances, first, *tl.autograd.grad(first.square().sum(), x)

    expected = derivatives(lambda x: tl.cdist(x, x, p)[np.triu_indices(rows, 1)])
    tl.testing.assert_close(derivatives(lambda x: tl.pdist(x, p)), expected)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_pdist_neither_overflows_nor_underflows(scale):
    x = tl.tensor([[0, 0], [3, 4]], dtype=tl.float64) * scale
    assert tl.pdist(x).item() / scale == pytest.approx(5)


@pytest.mark.parametrize("outlier", [1e35, 1e19])
def test_an_outlier_does_not_spoil_the_other_distances(outlier):
    tl.manual_seed(0)
    x, y = tl.randn(30, 4), tl.randn(31, 4)
    x[3] = outlier
    wanted = (x.double()[:, None] - y.double()).norm(dim=-1)
    tl.testing.assert_close(tl.cdist(x, y), wanted.float())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("p", [1, 2])
def test_pdist_of_many_rows(torch, dtype, p):
    x = np.random.default_rng(0).normal(size=(90, 37)).astype(dtype)
    check_expression(torch, f"lib.pdist(x, {p}) / 90", 1, x=x)


def test_pdist_has_a_gradient_where_a_difference_overflows():
    x = tl.tensor([[3e38], [-3e38]], requires_grad=True)
    tl.pdist(x).backward()
    assert x.grad.tolist() == [[1], [-1]]
