import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.ops.table import check_row, with_dims
from tests.strategies import sample
from tests.support import check_parity, no_slopes, raises

# `i` has a position for each element of `s`, and `j` one for each slice of `t`.
ROWS = [
    "x.gather(d, i)", "x.index_select(d, j)", "x.take(i - 1)", "x.scatter_add(d, i, s)",
    "x.scatter(d, i, s)", "x.scatter(d, i, 1)", "x.clone().scatter_(d, i, value=1)",
    "x.clone().scatter_add_(d, i, s)", "x.index_add(d, j, t)", "x.clone().index_add_(d, j, t)",
    "x.index_copy(d, j, t)", "x.index_fill(d, j, 1)", "x.clone().index_fill_(d, j, t.sum())",
]  # fmt: skip
FIXED_ROWS = [
    raises("x.gather(1, i - 1)"), raises("x.gather(0, i + 5)"), raises("x.gather(1, i.float())"),
    "x.gather(1, i.int())",
    raises("x.gather(1, i[0])"), raises("x.gather(1, i.repeat(2, 1))"), raises("x.gather(2, i)"),
    raises("x.index_select(0, i)"), raises("x.index_select(0, i[0] - 1)"),
    "x.index_select(1, i[0, 0])",
    "x.index_select(0, i[0].int())", raises("x.index_select(0, [0])"), "x.take_along_dim(i[:1], 1)",
    "x[:1].take_along_dim(i, -1)", "x.take_along_dim(i)", "x.take_along_dim(i - 1, 1)",
    raises("x.take(i + 9)"), raises("x.scatter(1, i, x.float())"), raises("x.scatter(1, i, x[:1])"),
    raises("x.scatter(1, i + 3, 0)"), "x.index_fill(1, i[0] - 2, 7)",
    raises("x.index_fill(1, i[0] - 5, 7)"),
    no_slopes("x.detach().scatter(1, i, x.detach(), reduce='add')"),
    raises("x.scatter(1, i, 2, reduce='max')"),
    no_slopes("x.detach().scatter(1, i, 2, reduce='multiply')"), "i.scatter(1, i, 2.7)",
    raises("i.to(lib.uint8).scatter(1, i, 300)"), "x.index_add(0, i[0], x, alpha=-2.5)",
    raises("x.index_add(1, i[0], x)"), raises("x.scatter_(1, i, 0)"),
    "x.index_put((i[0], i[1]), x[0, :2])",
    "x.index_put((i[1],), x[0], accumulate=True)", "x.clone().index_put_((x > 0,), x[0, 0], True)",
    raises("x.index_put((i[0],), x.float())"), "x.masked_select(x[0] > 0)",
    "x[0].masked_select(x > 0)",
    "x[0, 0].masked_select(x[0, 0] < 9)", raises("x.masked_select(i)"),
]  # fmt: skip


@pytest.mark.filterwarnings("ignore:The reduce argument")
@pytest.mark.parametrize("row", FIXED_ROWS)
def test_options_and_mistakes(torch, row):
    check_row(torch, row, x=sample((2, 3)), i=np.array([[1, 0], [1, 1]]))


@pytest.mark.parametrize("row", ROWS)
@given(case=with_dims(), data=st.data())
def test_parity(torch, row, case, data):
    x, d, _ = case
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    length = x.shape[d] if x.ndim else 1
    elements, slices = [random.integers(size > 0, size + 1) for size in x.shape], list(x.shape)
    count = data.draw(st.integers(0, 4)) * (length > 0) if x.ndim else 1
    if x.ndim:
        elements[d] = slices[d] = count
    i, j = (np.asarray(random.integers(0, length or 1, shape)) for shape in (elements, count))
    s, t = sample(elements, x.dtype, 1), sample(slices, x.dtype, 2)
    check_row(torch, row, x=x, d=d, i=i, j=j, s=s, t=t)


@pytest.mark.parametrize(
    "row",
    [
        "x.gather(0, i)", "x.scatter_add(1, i, x)", "x.index_select(0, i[0])", "x[i[0], i[1]]",
        "x[x > 0]", "x.T[:, i[0] - 9]", "x.T.reshape(-1)", "x.flip(1)", "x.roll((3, 4), (0, 1))",
        "x.repeat(2, 1)", "x.repeat_interleave(2, 1)", "lib.cat([x, x.T], 1)", "x.tril(2)",
        "lib.stack([x, x.T], -1)", "x.chunk(2, 1)", "x.T.expand(2, -1, -1)",
    ],
)  # fmt: skip
def test_large_tensors(torch, kernels, row):
    i = np.random.default_rng(0).integers(0, 520, (520, 520))
    check_row(torch, row, order=1, x=sample((520, 520)), i=i)


def test_a_failed_write_changes_nothing(kernels):
    x = tl.zeros(4, 300)
    with pytest.raises(IndexError, match="index 4 is out of bounds"):
        x.index_add_(0, tl.tensor([0, 4]), tl.ones(2, 300))
    assert not x.any()


def test_a_write_may_read_its_own_target():
    x = tl.arange(900.0).reshape(3, 300)
    expected = x + x.flip(0)
    assert (x.index_add_(0, tl.tensor([2, 1, 0]), x) == expected).all()


def test_a_write_is_noticed_by_backward():
    x, weight = tl.ones(2), tl.ones(2, requires_grad=True)
    loss = (x * weight).sum()
    x.scatter_(0, tl.tensor([0]), 5)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_histogram_of_integers_and_a_table_of_bytes(torch):
    def equalized(lib):
        pixels = (lib.arange(3000) ** 2 % 251).reshape(3, -1)
        counts = lib.zeros(3, 256, dtype=lib.int32).scatter_add_(1, pixels, pixels.int() - 9)
        table = counts.to(lib.uint8)
        return counts, table.gather(1, pixels), table[pixels[0] % 3]

    check_parity(torch, equalized)


@pytest.mark.parametrize("reduce", [None, "sum", "prod", "mean", "amax"])
def test_an_empty_index_gives_its_source_a_gradient_of_zeros(reduce):
    x, src = tl.ones(2, 3), tl.ones(2, 2, requires_grad=True)
    index = tl.zeros(0, 2, dtype=tl.int64)
    out = x.scatter_reduce(0, index, src, reduce) if reduce else x.scatter_add(0, index, src)
    out.sum().backward()
    assert tl.equal(out, x)
    assert src.grad.tolist() == [[0, 0], [0, 0]]
