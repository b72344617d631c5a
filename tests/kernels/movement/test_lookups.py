import numpy as np
import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import check_expression
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.movement import lookups
from tinygrad_lite.kernels.movement.lookups import Lookup

CASES = [
    ((50, 70), (900,), Lookup(0)),
    ((50, 3), (30, 20), Lookup(0, wraps=True)),
    ((300, 50), (77,), Lookup(1, wraps=True)),
    ((999,), (40_000,), Lookup(0)),
    ((3, 5, 6, 35), (300,), Lookup(1, 2)),
    ((300, 50), (300, 77), Lookup(1, each=True)),
    ((50, 70), (400, 70), Lookup(0, each=True)),
    ((9, 5, 40), (8, 30, 33), Lookup(1, each=True)),
]


def operands(shape, index_shape, lookup, dtype="float32"):
    length = int(np.prod(shape[lookup.axis : lookup.axis + lookup.span]))
    index = np.random.default_rng(1).integers(-length * lookup.wraps, length, index_shape)
    return sample(shape, dtype), index, length


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "bool"])
@pytest.mark.parametrize(("shape", "index_shape", "lookup"), CASES)
def test_kernels_match_numpy_exactly_on_any_number_of_threads(
    monkeypatch, shape, index_shape, lookup, dtype
):
    table, index, _ = operands(shape, index_shape, lookup, dtype)

    def results(enabled, threads):
        monkeypatch.setattr(settings, "enabled", enabled)
        monkeypatch.setattr(settings, "threads", threads)
        taken = lookups.take(table, index, lookup)
        strided = lookups.take(np.asfortranarray(table), index.astype(np.int32), lookup)
        values = sample(taken.shape, dtype, seed=2)
        written = [lookups.put(table.copy(), index, lookup, values, add) for add in (True, False)]
        narrow = lookups.put(table.copy(), index.astype(np.int32), lookup, values, True)
        return taken, strided, narrow, *written

    for threads in (1, 3):
        for got, want in zip(results(True, threads), results(False, threads), strict=True):
            np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize(("shape", "index_shape", "lookup"), CASES)
def test_positions_out_of_range_raise(kernels, shape, index_shape, lookup):
    table, index, length = operands(shape, index_shape, lookup)
    for bad in (length, -length * lookup.wraps - 1, 2**62, -(2**63)):
        index.flat[-1] = bad
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            lookups.take(table, index, lookup)
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            lookups.put(table, index, lookup, 1, True)


@pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "amax", "amin"])
@pytest.mark.parametrize("dtype", ["float32", "int64", "uint8"])
@pytest.mark.parametrize(
    "index",
    [
        "i",
        "i[:1, :, :1].expand_as(i)",
        "i[..., :1].expand_as(i)",
        "i[:2, :, :1].expand(-1, -1, 50)",
    ],
)
def test_scatter_reduce(torch, reduce, dtype, index):
    x, y = sample((3, 40, 70), dtype, 1, True), sample((3, 90, 70), dtype, 2, True)
    i = np.random.default_rng(0).integers(38, size=y.shape)
    whole = "-1" not in index  # or PyTorch has no gradient for `y`
    call = f"x.scatter_reduce(1, {index}, y, {reduce!r}"
    check_expression(torch, f"{call}), x.gather(1, {index})", int(whole), x=x, y=y, i=i)
    check_expression(torch, f"{call}, include_self=False)", 0, x=x, y=y, i=i)


@pytest.mark.parametrize("reduce", ["amax", "amin"])
def test_nan_spreads_through_scatter_reduce(torch, reduce):
    x, y, i = sample((4, 20)), sample((9, 20)), np.arange(180).reshape(9, 20) % 3
    x[0, :5] = y[4, 3:9] = np.nan
    row = f"x.scatter_reduce(0, i, y, {reduce!r}), x.index_reduce(0, i[:, 0], y, {reduce!r})"
    check_expression(torch, row, 0, x=x, y=y, i=i)


def test_negative_positions_are_added_once_under_vmap():
    def added(index):
        return tl.zeros(3, 2).index_put((index,), tl.ones(2), accumulate=True)

    index = tl.tensor([[0, 1], [0, -1]])
    assert tl.vmap(added)(index).equal(tl.stack([added(row) for row in index]))


@pytest.mark.parametrize("mode", ["sum", "mean"])
@pytest.mark.parametrize(("table", "dtype"), [("w", "float32"), ("w[:, ::2]", "float64")])
def test_bags_are_pooled(torch, mode, table, dtype):
    i, w = np.random.default_rng(0).integers(50, size=(60, 20)), sample((50, 70), dtype)
    call = f"lib.nn.functional.embedding_bag(i, {table}, mode={mode!r}, padding_idx=3)"
    check_expression(torch, call, 1, i=i, w=w)


def test_pooling_has_second_derivatives_and_checks_its_index():
    index, w = tl.tensor([[0, 2], [2, 2]]), tl.tensor(sample((3, 2)), requires_grad=True)
    assert tl.autograd.gradgradcheck(lambda w: tl.nn.functional.embedding_bag(index, w) ** 2, [w])
    for bad in (index + 1, index - 1):
        with pytest.raises(IndexError, match="out of range for 3 embeddings"):
            tl.nn.functional.embedding_bag(bad, w)
