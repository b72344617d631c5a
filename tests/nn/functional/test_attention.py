import tracemalloc

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.support import check_parity
from tinygrad_lite.kernels import settings
from tinygrad_lite.nn.functional import scaled_dot_product_attention as attention


def normal(*shapes, dtype=np.float64):
    random = np.random.default_rng(0)
    return [random.standard_normal(shape).astype(dtype) for shape in shapes]


def call_with(**options):
    def call(lib, *tensors):
        lib.manual_seed(0)
        return lib.nn.functional.scaled_dot_product_attention(*tensors, **options)

    return call


@given(
    batch=st.sampled_from([(), (2,), (2, 3), (2, 1, 2)]),
    sizes=st.tuples(*[st.sampled_from([1, 2, 5, 17])] * 4),
    masking=st.sampled_from(["none", "causal", "bool", "float", "learned", "keys", "queries"]),
    dropout_p=st.sampled_from([0.0, 0.3]),
    scale=st.sampled_from([None, 0.3]),
    dtype=st.sampled_from([np.float32, np.float64]),
    order=st.sampled_from("CF"),
)
def test_matches_pytorch(torch, kernels, batch, sizes, masking, dropout_p, scale, dtype, order):
    queries, keys, depth, value_depth = sizes
    shapes = (queries, depth), (keys, depth), (keys, value_depth), (queries, keys)
    *arrays, mask = normal(*(batch + shape for shape in shapes), dtype=dtype)
    masks = {"bool": mask > 0, "keys": mask[..., :1, :], "queries": mask[..., :1] > 0}
    if masking not in ("none", "causal"):
        arrays.append(masks.get(masking, mask))
    call = call_with(dropout_p=dropout_p, is_causal=masking == "causal", scale=scale)
    arrays = [np.asarray(array, order=order) for array in arrays]
    check_parity(torch, call, *arrays, constant=() if masking == "learned" else (3,))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("masking", ["none", "causal", "triangle", "padding"])
@pytest.mark.parametrize("sizes", [(97, 300, 20), (200, 130, 70), (1, 700, 33), (50, 9, 260)])
def test_several_blocks_and_panels(torch, sizes, masking, dtype):
    queries, keys, depth = sizes
    arrays = normal(*[(2, length, 2, depth) for length in (queries, keys, keys)], dtype=dtype)
    arrays = [array.swapaxes(1, 2) for array in arrays]
    if masking == "triangle":
        arrays.append(np.tri(queries, keys, -1, dtype=bool))
    elif masking == "padding":
        arrays.append(np.arange(keys) < np.reshape([0, keys // 2], (2, 1, 1, 1)))
    check_parity(torch, call_with(is_causal=masking == "causal"), *arrays)
    check_parity(torch, call_with(is_causal=masking == "causal", dropout_p=0.2), *arrays)


@pytest.mark.usefixtures("kernels")
class TestCases:
    def test_second_derivatives_with_a_hidden_row(self, torch):
        arrays = normal((2, 3, 4), (2, 5, 4), (2, 5, 2))
        mask = np.tri(3, 5, -1, dtype=bool)
        check_parity(torch, call_with(dropout_p=0.25), *arrays, mask, order=2)
        assert not attention(*map(tl.tensor, (*arrays, mask)))[:, 0].any()

    def test_a_mask_and_is_causal_both_apply(self, torch):
        arrays = normal(*[(1, 2, 5, 4)] * 3)
        check_parity(torch, call_with(is_causal=True), *arrays, np.arange(5)[None] > 1)

    @pytest.mark.parametrize("heads", [(2, 2), (1, 1), (6, 6), (2, 3), (4, 4)])
    @pytest.mark.parametrize("mask", [(3, 5), (6, 3, 5), (2, 1, 1, 5), (2, 3, 5)])
    def test_grouped_queries(self, torch, heads, mask):
        arrays = normal((2, 6, 3, 4), (2, heads[0], 5, 4), (2, heads[1], 5, 4), mask)
        check_parity(torch, call_with(enable_gqa=True, dropout_p=0.1), *arrays, constant=(3,))

    @pytest.mark.parametrize(
        "shapes",
        [
            [(2, 3, 4, 5), (1, 3, 6, 5), (2, 1, 6, 2)],
            [(4, 5), (3, 6, 5), (2, 1, 6, 2)],
            [(0, 4, 5), (0, 6, 5), (0, 6, 2)],
            [(2, 0, 5), (2, 6, 5), (2, 6, 2)],
            [(2, 4, 5), (2, 0, 5), (2, 0, 2)],
            [(2, 4, 0), (2, 6, 0), (2, 6, 2)],
            [(2, 4, 5), (2, 6, 4), (2, 6, 2)],
            [(2, 4, 5), (2, 6, 5), (2, 7, 2)],
            [(2, 4, 5), (3, 6, 5), (3, 6, 2)],
            [(5,), (6, 5), (6, 2)],
            [(4, 5), (6, 5), (6, 2), (4, 7)],
            [(4, 5), (6, 5), (6, 2), (2, 4, 6)],
        ],
        ids=str,
    )
    def test_broadcast_empty_and_wrong_shapes(self, torch, shapes):
        check_parity(torch, call_with(), *normal(*shapes))

    @pytest.mark.parametrize("dtypes", ["dddf", "fffd", "fffl", "fdf", "lll"])
    def test_mixed_dtypes(self, torch, dtypes):
        (array,) = normal((3, 3))
        check_parity(torch, call_with(), *map(array.astype, dtypes), order=0)

    @pytest.mark.parametrize("p", [1.0, 1.5])
    def test_extreme_dropout(self, torch, p):
        check_parity(torch, call_with(dropout_p=p), *normal(*[(3, 4)] * 3))

    def test_nan_reaches_only_its_own_row(self):
        query, key = normal((3, 4), (5, 4))
        query[1, 0] = np.nan
        out = attention(*map(tl.tensor, (query, key, key)))
        assert out.isnan().all(1).tolist() == out.isnan().any(1).tolist() == [False, True, False]


def value_and_gradient(x):
    out = attention(x, x, x, is_causal=True)
    return out, tl.autograd.grad(out.sum(), x)[0]


def test_any_number_of_threads_gives_the_same_bits(monkeypatch):
    x, results = tl.randn(3, 210, 24, requires_grad=True), []
    for threads in (1, 2, 5):
        monkeypatch.setattr(settings, "threads", threads)
        results.append(tl.stack(value_and_gradient(x)))
    assert all(tl.equal(result, results[0]) for result in results)


def test_a_long_sequence_never_holds_all_its_scores(monkeypatch):
    monkeypatch.setattr(settings, "enabled", True)
    monkeypatch.setattr(settings, "threads", 2)
    value_and_gradient(tl.randn(64, 8, requires_grad=True))  # compiling allocates too
    x = tl.randn(4096, 8, requires_grad=True)
    tracemalloc.start()
    try:
        value_and_gradient(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4096 * 4096 * 4 / 8


@pytest.mark.parametrize("need_weights", [True, False])
@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("name", ["attn_mask", "key_padding_mask"])
def test_query_that_sees_no_key_attends_to_nothing(name, shared, need_weights, kernels):
    layer, x = tl.nn.MultiheadAttention(4, 2), tl.randn(2, 2, 4, requires_grad=True)
    mask, source = tl.tensor([[False, True], [True, True]]), x if shared else x * 2
    out, weights = layer(x, source, source, need_weights=need_weights, **{name: mask})
    assert not out[1, 1].any()
    assert weights is None or not weights[1, 1].any()
    out.square().sum().backward()
    assert all(leaf.grad.isfinite().all() for leaf in (x, *layer.parameters()))
