import tracemalloc

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import check_expression
from tinygrad_lite.kernels import settings


@pytest.mark.parametrize("k", [1, 16, 17])
def test_a_heap_and_a_sort_agree_with_pytorch(torch, kernels, k):
    check_expression(torch, f"x.topk({k}, 0), x.topk({k}, 1, False)", 1, x=sample((20, 70)))


@pytest.mark.parametrize("dtype", [tl.float32, tl.int32], ids=str)
def test_expanded_inputs_are_not_written_out(dtype):
    row = tl.arange(3000).to(dtype)
    row.topk(2)  # compiles
    tracemalloc.start()
    along, across = row.expand(3000, -1).topk(2), row.expand(3000, -1).topk(2, 0)
    total = row.expand(3000, -1).sum()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert along.indices.tolist() == along.values.tolist() == [[2999, 2998]] * 3000
    assert across.indices.tolist() == [[0] * 3000, [1] * 3000]
    assert across.values.tolist() == [row.tolist()] * 2
    assert total.item() == pytest.approx(3000 * sum(range(3000)))
    assert peak < 3000 * 3000


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
@pytest.mark.parametrize("descending", [False, True])
def test_integers_sort_over_their_whole_range(dtype, descending):
    x = np.frombuffer(np.random.default_rng(0).bytes(8000), dtype).copy()
    want = sorted(x.tolist(), reverse=descending)
    assert tl.tensor(x).sort(descending=descending).values.tolist() == want
    assert tl.tensor(x).topk(40, largest=descending).values.tolist() == want[:40]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int16"])
@pytest.mark.parametrize("dim", [0, 1, 2])
def test_ranks_are_found_as_numpy_finds_them(monkeypatch, torch, dtype, dim):
    x = sample((30, 40, 35), dtype, ties=True)
    if x.dtype.kind == "f":
        x[::7, 5::9, 3::11] = x[2, 3:] = np.nan
    row = f"x.median({dim}), x.kthvalue(1, {dim}), x.kthvalue(29, {dim})"
    check_expression(torch, f"[pair.values for pair in ({row})], x.median(), x[1].median()", 0, x=x)
    found = eval(row, {"x": tl.tensor(x)})
    monkeypatch.setattr(settings, "enabled", False)
    for got, want in zip(found, eval(row, {"x": tl.tensor(x)}), strict=True):
        assert got.indices.equal(want.indices)
