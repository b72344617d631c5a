"""Each method of convolving against unfolding. Small whole numbers make every sum exact."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, strategies as st

from tests.strategies import FLOATS, sample
from tinygrad_lite.kernels import settings
from tinygrad_lite.kernels.conv import convolution, depthwise, direct, unfolding, winograd
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.convolution import _checked


def layer(x, weight, stride=1, padding=0, dilation=1, groups=1):
    return _checked(len(weight) - 2, x, weight, None, stride, padding, dilation, groups)


def operands(geometry, dtype="float32", ties=True):
    shapes = geometry.input_shape, geometry.weight_shape, geometry.output_shape
    return [sample(shape, dtype, seed, ties) for seed, shape in enumerate(shapes)]


def products(module, geometry, x, weight, y):
    return [
        module.forward(x, weight, None, geometry),
        module.transposed(y, weight, None, geometry),
        module.weight_gradient(x, y, geometry),
    ]


def planned(function, *arguments):
    return Routine(plan=function)(*arguments)


def check_method(method, geometry, dtype="float32"):
    x, weight, y = operands(geometry, dtype)
    for transposing, source, target in [(False, x, y), (True, y, x)]:
        bias = sample(target.shape[1], dtype, ties=True)
        definition = unfolding.transposed if transposing else unfolding.forward
        got = planned(method.convolve, source, weight, bias, geometry, transposing)
        np.testing.assert_array_equal(got, definition(source, weight, bias, geometry), strict=True)
    got = planned(method.weight_gradient, x, y, geometry).sum(0).reshape(weight.shape)
    np.testing.assert_array_equal(got, unfolding.weight_gradient(x, y, geometry), strict=True)


def pairs(*choices):
    return st.tuples(*[st.sampled_from(choices)] * 2)


OPTIONS = st.tuples(pairs(1, 2, 1, 3), pairs(1, 0, 2, 7), pairs(1, 1, 2))
SIZES = pairs(17, 9, 16, 40, 70)


@given(
    images=st.sampled_from([2, 1, 19]),
    groups=st.sampled_from([1, 1, 5]),
    channels=pairs(3, 1, 13, 25),
    size=SIZES,
    taps=pairs(3, 1, 2, 5),
    options=OPTIONS,
    dtype=st.sampled_from(FLOATS),
)
def test_direct(images, groups, channels, size, taps, options, dtype):
    x, weight = (images, groups * channels[0], *size), (groups * channels[1], channels[0], *taps)
    geometry = layer(x, weight, *options, groups)
    assume(geometry.down.outputs * geometry.across.outputs > 16 and np.prod(x) < 1e5)
    check_method(direct, geometry, dtype)


LARGE = {
    "long signal": layer((2, 5, 3000), (7, 5, 9), 2, 4),
    "wide rows": layer((1, 2, 5, 1100), (3, 2, 3, 3), 1, 1),
    "1x1": layer((3, 150, 25, 25), (20, 150, 1, 1)),
    "patches": layer((2, 3, 32, 32), (10, 3, 8, 8), 8),
    "far taps": layer((1, 2, 90, 90), (3, 2, 3, 3), 1, 40, 40),
    "many small groups": layer((40, 60, 3, 3), (120, 1, 3, 3), 1, 1, 1, 60),
    "one image": layer((1, 70, 7, 7), (100, 70, 3, 3), 1, 1),
}


@pytest.mark.parametrize("name", LARGE)
def test_direct_across_tiles_chunks_and_shares(name):
    check_method(direct, LARGE[name])


@given(st.integers(1, 3), st.sampled_from([16, 8, 35]), SIZES, pairs(3, 2, 5), OPTIONS)
def test_depthwise(images, channels, size, taps, options):
    check_method(
        depthwise, layer((images, channels, *size), (channels, 1, *taps), *options, channels)
    )


@given(pairs(16, 17, 40, 70), pairs(8, 3, 7, 21), pairs(1, 0, 2, 3))
def test_winograd(channels, size, padding):
    images = 1 + 700 // (size[0] * size[1])
    check_method(
        winograd, layer((images, channels[0], *size), (channels[1], channels[0], 3, 3), 1, padding)
    )


def test_winograd_at_its_most_channels():
    check_method(winograd, layer((2, 1024, 8, 8), (16, 1024, 3, 3), 1, 1))


PLAIN = layer((8, 32, 16, 16), (32, 32, 3, 3), 1, 1)
DEPTHWISE = layer((8, 32, 30, 30), (32, 1, 3, 3), 1, 1, 1, 32)
STRIDED = layer((8, 6, 30, 30), (16, 6, 5, 5), 2, 1)


@pytest.mark.parametrize("geometry", [PLAIN, DEPTHWISE, STRIDED, LARGE["one image"]])
def test_rounding_is_small_and_the_same_on_any_threads(geometry, monkeypatch):
    arrays, results = operands(geometry, ties=False), []
    for threads in (1, 3):
        monkeypatch.setattr(settings, "threads", threads)
        results.append(products(convolution, geometry, *arrays))
    exact = products(unfolding, geometry, *(array.astype("float64") for array in arrays))
    for alone, shared, want in zip(*results, exact, strict=True):
        np.testing.assert_array_equal(alone, shared)
        assert abs(alone - want).max() < 1e-6 * abs(want).max()


def test_huge_outputs_are_the_same_on_any_threads(monkeypatch):
    # Whether they overflow when added up depends on how the work is divided.
    geometry = layer((8, 32, 32, 32), (32, 32, 3, 3))
    x, weight, _ = map(abs, operands(geometry, ties=False))
    for scale in np.geomspace(1e31, 1e33, 12, dtype=np.float32):
        results = []
        for threads in (1, 7):
            monkeypatch.setattr(settings, "threads", threads)
            results.append(convolution.forward(x * scale, weight, None, geometry))
        np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("geometry", [PLAIN, DEPTHWISE, STRIDED])
@pytest.mark.parametrize("odd", [np.inf, np.nan])
def test_an_odd_input_reaches_only_its_own_windows(geometry, odd):
    x, weight, y = operands(geometry)
    x[1, 2, 5, -1] = odd
    with np.errstate(invalid="ignore"):
        results = [products(module, geometry, x, weight, y) for module in (convolution, unfolding)]
    for got, want in zip(*results, strict=True):
        np.testing.assert_array_equal(got, want)


STRIDED_DEPTHWISE = layer((2, 16, 30, 30), (16, 1, 3, 3), 2, 1, 1, 16)


@pytest.mark.parametrize("geometry", [PLAIN, STRIDED, STRIDED_DEPTHWISE, LARGE["one image"]])
@pytest.mark.parametrize("odd", [np.inf, np.nan])
def test_an_odd_weight_of_a_transpose_reaches_only_where_an_input_takes_it(geometry, odd):
    _, weight, y = operands(geometry)
    weight[-1, 0, 0, -1] = odd
    with np.errstate(invalid="ignore"):
        results = [x.transposed(y, weight, None, geometry) for x in (convolution, unfolding)]
    np.testing.assert_array_equal(*results)


def test_a_batch_of_tiny_images_is_unfolded_and_agrees_with_each_alone():
    batch, single = (layer((images, 20, 4, 4), (30, 20, 3, 3), 2, 1) for images in (300, 1))
    x, weight, y = operands(batch)
    assert planned(direct.convolve, x, weight, None, batch, False) is None
    alone = [
        products(convolution, single, a[None], weight, b[None]) for a, b in zip(x, y, strict=True)
    ]
    outputs, inputs, weights = zip(*alone, strict=True)
    wanted = np.concatenate(outputs), np.concatenate(inputs), sum(weights)
    for got, want in zip(products(convolution, batch, x, weight, y), wanted, strict=True):
        np.testing.assert_array_equal(got, want)


def test_a_filter_too_long_to_stage_is_unfolded():
    geometry = layer((1, 1, 70_010), (1, 1, 70_000))
    x, weight, _ = operands(geometry)
    want = np.correlate(x.ravel(), weight.ravel())
    np.testing.assert_array_equal(convolution.forward(x, weight, None, geometry).ravel(), want)


@pytest.mark.parametrize("side", [3, 5])
def test_memory_is_a_few_times_the_output_however_many_taps(kernels, monkeypatch, side):
    geometry = layer((80, 16, 32, 32), (16, 16, side, side), 1, "same")
    x, weight, y = operands(geometry)
    convolution.forward(x, weight, None, geometry)  # compiles
    monkeypatch.setattr(memory, "MOST_KEPT", 0)  # reused buffers would not be counted
    tracemalloc.start()
    try:
        convolution.forward(x, weight, None, geometry)
        assert tracemalloc.get_traced_memory()[1] < 3.5 * y.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "geometry",
    [layer((1, 2, 114, 114), (2, 2, 51, 51)), layer((1, 1, 133, 700), (1, 1, 130, 130), 1, 1)],
)
def test_a_large_filter_is_staged_a_row_at_a_time(geometry):
    check_method(direct, geometry)
