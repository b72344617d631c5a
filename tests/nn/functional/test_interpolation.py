import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import arrays, sample
from tests.support import check_parity
from tinygrad_lite.nn import functional as F

MODES = [
    ("nearest", 1), ("nearest", 2), ("nearest-exact", 1), ("nearest-exact", 2), ("linear", 1),
    ("bilinear", 2), ("trilinear", 3), ("nearest-exact", 3),
]  # fmt: skip


def check(torch, x, order=2, **options):
    check_parity(
        torch, lambda lib, x: lib.nn.functional.interpolate(x, **options) ** 2, x, order=order
    )


@pytest.mark.parametrize(("mode", "rank"), MODES)
@given(data=st.data(), leading=st.sampled_from([(1, 2), (3, 7), (0, 2)]))
def test_parity(torch, kernels, mode, rank, data, leading):
    def each(strategy):
        return data.draw(st.tuples(*[strategy] * rank))

    x, options = data.draw(arrays(leading + each(st.integers(1, 9)))), {}
    if data.draw(st.booleans()):
        options["size"] = each(st.integers(1, 13))
    else:
        options["scale_factor"] = each(st.sampled_from([2, 0.5, 1, 1.5, 0.7, 2.6, 3]))
        options["recompute_scale_factor"] = data.draw(st.sampled_from([None, True]))
    if "linear" in mode:
        options["align_corners"] = data.draw(st.sampled_from([None, False, True]))
    check(torch, x, mode=mode, **options)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear"])
@pytest.mark.parametrize("size", [(97, 150), (7, 11)])
def test_many_tiles(torch, mode, size):
    # In float64, PyTorch's gradient may go to another neighbour than the one that it read.
    dtype = "float64" if mode == "bilinear" else "float32"
    check(torch, sample((2, 9, 50, 61), dtype), 1, size=size, mode=mode)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear"])
def test_factors_that_round_to_the_same_or_twice_the_size(torch, mode):
    check(torch, sample((1, 2, 8, 4)), 0, scale_factor=(1.1, 2.1), mode=mode)


@pytest.mark.parametrize("shape", [(2, 3, 7), (2, 3, 7, 5), (1, 2, 4, 7, 5)], ids=str)
def test_area(torch, shape):
    check(torch, sample(shape), scale_factor=0.6, mode="area")


def test_nearest_keeps_integers(torch):
    check(torch, sample((2, 9, 3, 4), "uint8"), scale_factor=2)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "either size or scale_factor"),
        ({"size": 2, "scale_factor": 2}, ValueError, "either size or scale_factor"),
        ({"size": (2,)}, ValueError, "each of 2 axes"),
        ({"size": 2.5}, TypeError, "size must be an int"),
        ({"size": 2, "align_corners": True}, ValueError, "align_corners"),
        ({"size": 2, "recompute_scale_factor": True}, ValueError, "needs a scale_factor"),
        ({"scale_factor": 0.1}, RuntimeError, "above 0"),
        ({"size": 2, "mode": "cubic"}, NotImplementedError, "supports the modes"),
        ({"size": 2, "mode": "linear"}, NotImplementedError, "N, C, L"),
        ({"size": 2, "mode": "lanczos"}, ValueError, "needs antialias"),
        ({"size": 2, "antialias": True}, ValueError, "antialias"),
    ],
)
def test_errors(options, error, message):
    with pytest.raises(error, match=message):
        F.interpolate(tl.ones(1, 2, 4, 4), **options)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("dtype", ["float64", "uint8"])
@given(sizes=st.tuples(*[st.integers(2, 20)] * 4), antialias=st.booleans(), corners=st.booleans())
def test_filters(torch, mode, dtype, sizes, antialias, corners):
    x = np.random.default_rng(0).uniform(0, 256 if dtype == "uint8" else 1, (1, 3, *sizes[:2]))
    options = sizes[2:], None, mode, corners, None, antialias
    check_parity(torch, lambda lib, x: lib.nn.functional.interpolate(x, *options), x.astype(dtype))


@pytest.mark.parametrize("dtype", ["float64", "uint8"])
@given(sizes=st.tuples(*[st.integers(2, 20)] * 4))
def test_lanczos(torch, dtype, sizes):
    x = np.random.default_rng(0).uniform(0, 256 if dtype == "uint8" else 1, (1, 3, *sizes[:2]))
    options = sizes[2:], None, "lanczos", False, None, True
    check_parity(torch, lambda lib, x: lib.nn.functional.interpolate(x, *options), x.astype(dtype))


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("factor", [(0.3, 1.7), (1.01, 0.6), 1.01])
def test_bicubic_factors(torch, antialias, factor):
    x = sample((2, 9, 50, 61), "float64")
    options = {"scale_factor": factor, "mode": "bicubic", "antialias": antialias}
    check(torch, x, 0, **options)
    # Where a factor keeps a size, PyTorch's gradient is not that of its value. Resizing is
    # linear, so the gradient of a weighted sum, times the input, must give that sum back.
    x = tl.tensor(x, requires_grad=True)
    out = F.interpolate(x, **options)
    total = (out * out.detach().cos()).sum()
    assert (tl.autograd.grad(total, x)[0] * x).sum().item() == pytest.approx(total.item(), 1e-9)


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("size", [(150, 33), (17, 400), (1, 1), (197, 16)])
def test_a_crop_of_a_decoded_image(torch, dtype, interleaved, size):
    pixels = np.random.default_rng(0).integers(256, size=(1, 200, 190, 3))
    pixels = (pixels if dtype == "uint8" else pixels / 255).astype(dtype)

    def resized(lib):
        x = lib.from_numpy(pixels).permute(0, 3, 1, 2)
        crop = (x if interleaved else x.contiguous())[..., 3:, :-5]
        return lib.nn.functional.interpolate(crop, size, mode="bicubic", antialias=True)

    check_parity(torch, resized)


@pytest.mark.parametrize("dtype", [tl.uint8, tl.float32])
def test_vmap_resizes_each_image(dtype):
    def resized(x):
        return tl.nn.functional.interpolate(x, (5, 7), mode="bilinear", antialias=True)

    images = tl.randint(256, (2, 1, 3, 9, 11)).to(dtype)
    assert tl.equal(tl.vmap(resized)(images), tl.stack([resized(x) for x in images]))
