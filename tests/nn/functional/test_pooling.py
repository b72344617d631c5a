import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import INTEGERS, arrays, sample
from tests.support import check_parity
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.pooling.pooling import Grid
from tinygrad_lite.nn import functional as F

LEADING = st.sampled_from([(2, 3), (3,), (1, 1), (5, 7), (0, 2)])


def check(torch, name, x, *options, order=2, **keywords):
    def call(lib, x):
        result = getattr(lib.nn.functional, name)(x, *options, **keywords)
        return (result[0] ** 2, result[1]) if isinstance(result, tuple) else result**2

    check_parity(torch, call, x, order=order)


@st.composite
def sliding(draw, rank):
    """An input, kernel_size, stride and padding."""
    sizes, kernel, stride = (draw(st.tuples(*[st.integers(1, n)] * rank)) for n in (11, 4, 3))
    padding = tuple(draw(st.integers(0, side // 2)) for side in kernel)
    x = draw(arrays(draw(LEADING) + tuple(size + 1 for size in sizes)))
    return x, kernel, draw(st.sampled_from([stride, stride, []])), padding


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("rank", [1, 2])
@given(st.data(), st.integers(1, 2), st.booleans(), st.booleans())
def test_max_pool(torch, kernels, rank, order, data, dilation, ceil_mode, indices):
    options = (*data.draw(sliding(rank)), dilation, ceil_mode)
    check(torch, f"max_pool{rank}d", *options, return_indices=indices, order=order)


@pytest.mark.parametrize("rank", [1, 2])
@given(st.data(), st.booleans(), st.booleans(), st.sampled_from([None, None, 3, -2]))
def test_avg_pool(torch, kernels, rank, data, ceil_mode, count_include_pad, divisor):
    options = (ceil_mode, count_include_pad, divisor)[: rank + 1]
    check(torch, f"avg_pool{rank}d", *data.draw(sliding(rank)), *options)


@pytest.mark.parametrize("kind", ["avg", "max"])
@pytest.mark.parametrize("rank", [1, 2])
@given(data=st.data())
def test_adaptive_pool(torch, kernels, kind, rank, data):
    sides = st.tuples(*[st.integers(1, 9)] * rank)
    x = data.draw(arrays(data.draw(LEADING) + data.draw(sides)))
    keywords = {"return_indices": data.draw(st.booleans())} if kind == "max" else {}
    check(torch, f"adaptive_{kind}_pool{rank}d", x, data.draw(sides | st.just(1)), **keywords)


@pytest.mark.parametrize("size", [(None, 2), (3, None), (0, 2)])
def test_open_and_empty_output_sizes(torch, kernels, size):
    for name in ("adaptive_avg_pool2d", "adaptive_max_pool2d"):
        check(torch, name, sample((2, 3, 5, 4)), size, order=int(0 not in size))


@pytest.mark.parametrize("indices", [False, True])
def test_nan_and_infinities(torch, kernels, indices):
    x = np.random.default_rng(0).choice([np.nan, np.inf, 1, 1] + [-np.inf] * 9, (2, 9, 7, 6))
    check_parity(torch, lambda lib, x: lib.nn.MaxPool2d(3, 2, 1, 1, indices)(x), x)
    check_parity(torch, lambda lib, x: lib.nn.AdaptiveMaxPool2d(4, indices)(x), x)
    check_parity(torch, lambda lib, x: lib.nn.AvgPool2d(2)(x), x)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_maxima_of_integers(torch, dtype):
    check(torch, "max_pool2d", sample((2, 5, 5), dtype), 3, 2, 1, return_indices=True)


@pytest.mark.parametrize("shape", [(2, 19, 70, 45), (1, 3, 9, 1100), (17, 900, 3)])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("max_pool2d", (3, 2, 1)),
        ("avg_pool2d", (3, 2, 1)),
        ("avg_pool2d", (2, 5)),
        ("adaptive_max_pool2d", (1,)),
        ("adaptive_avg_pool2d", (1,)),
        ("adaptive_avg_pool2d", ((1, 2),)),
    ],
)
def test_many_tiles_on_any_number_of_threads(torch, monkeypatch, shape, name, options):
    x, results = sample(shape, "float32"), []
    check(torch, name, x, *options, order=1)
    for threads in (1, 3):
        monkeypatch.setattr(settings, "threads", threads)
        leaf = tl.tensor(x, requires_grad=True)
        out = getattr(F, name)(leaf, *options)
        results.append([out, *tl.autograd.grad(out, leaf, out.detach())])
    assert all(map(tl.equal, *results))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: F.max_pool2d(x, 5), "larger than an input of size 4"),
        (lambda x: F.max_pool2d(x, 2, 0), "greater than zero"),
        (lambda x: F.avg_pool2d(x, 2, 1, 2), "half of kernel_size"),
        (lambda x: F.avg_pool2d(x, (2, 2, 2)), "one for each of 2 axes"),
        (lambda x: F.avg_pool2d(x, 2, divisor_override=0), "not be zero"),
        (lambda x: F.avg_pool2d(x.long(), 2), "floating point"),
        (lambda x: F.max_pool1d(x, 2), "2 or 3 dimensions"),
        (lambda x: F.max_pool2d(x[:, :0], 2), "only the batch"),
        (lambda x: F.max_pool2d(x, 2, 1, 1, 5), "misses an input"),
        (lambda x: F.adaptive_max_pool2d(x, -1), "not be negative"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(tl.ones(2, 3, 4, 4))


def test_options_that_change_in_place_are_read_afresh():
    x, sizes, side = tl.ones(3, 12, 12), [2, 2], tl.tensor(2)
    for _ in range(2):
        assert F.avg_pool2d(x, sizes).shape == F.max_pool2d(x, (side, side)).shape
        assert F.max_pool2d(x, side).shape[-1] == 12 // sizes[0]
        sizes[:] = 3, 3
        side += 1


@pytest.mark.parametrize(
    "resize",
    [
        lambda F, x: F.avg_pool1d(x, 5, 2, 2, True, False),
        lambda F, x: F.max_pool1d(x, 3, 2, 1, 2),
        lambda F, x: F.adaptive_avg_pool1d(x, 30_001),
        lambda F, x: F.interpolate(x, scale_factor=1.6, mode="linear"),
        lambda F, x: F.interpolate(x, scale_factor=2),
    ],
)
@pytest.mark.slow
def test_long_signals_need_no_tables(real_torch, monkeypatch, resize):
    monkeypatch.setattr(Grid, "tables", None)
    check_parity(real_torch, lambda lib, x: resize(lib.nn.functional, x), sample((1, 4, 530_000)))


def test_sizes_must_be_integers():
    with pytest.raises(TypeError, match="kernel_size must be an int"):
        F.max_pool2d(tl.ones(3, 4, 4), 2.0)


@pytest.mark.parametrize(
    "pool",
    [
        lambda F, x: F.adaptive_max_pool2d(x, 1, return_indices=True),
        lambda F, x: F.max_pool2d(x, (280, 140), (7, 9), dilation=(1, 2)),
        lambda F, x: F.max_pool1d(x.flatten(2), 150_000, 20_000, 9, return_indices=True),
        lambda F, x: F.avg_pool1d(x.flatten(2), 150_000, 20_000, 9),
        lambda F, x: F.avg_pool2d(x, 440, 30, 3),
    ],
)
@pytest.mark.parametrize("odd", [3, np.nan])
def test_huge_windows_of_one_plane(torch, kernels, pool, odd):
    x = sample((1, 1, 500, 480), ties=True)
    x[0, 0, 490, 5:7] = odd
    check_parity(torch, lambda lib, x: pool(lib.nn.functional, x), x)
