import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from tests.kernels.layouts import LAYOUTS, whole_numbers
from tests.kernels.loops import run_loop
from tinygrad_lite.kernels.elementwise.formula import Formula, Loop
from tinygrad_lite.kernels.elementwise.symbols import NotPointwiseError


def formula(x, y):
    return [x * 32 + y, x > y]


LOOP = Loop(formula)
THREE = Formula(lambda x, y, z: x * 64 + y * 8 + z)
SUMMED = Loop(lambda x: [x, -x], summed=True)


def assert_like_numpy(loop, function, *operands):
    for got, want in zip(run_loop(loop, operands)[1], function(*operands), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "shapes",
    [
        [(5, 37), (5, 37)],
        [(5, 37), (37,)],
        [(5, 37), (5, 1)],
        [(5, 37), ()],
        [(5, 37), (1, 1, 1)],
        [(5, 1), (1, 37)],
        [(50, 3), (3,)],
        [(3, 4, 5, 7), (4, 1, 1)],
        [(3, 4, 5, 7), (3, 1, 5, 1)],
        [(131, 301), (301,)],
        [(131, 301), (131, 1)],
        [(), ()],
    ],
    ids=str,
)
def test_broadcasting_in_each_layout(shapes, layout):
    x, y = whole_numbers(shapes[0]), whole_numbers(shapes[1], seed=1)
    assert_like_numpy(LOOP, formula, LAYOUTS[layout](x), y)
    assert_like_numpy(LOOP, formula, LAYOUTS[layout](x), LAYOUTS[layout](y))


@settings(max_examples=150)
@given(st.data(), mutually_broadcastable_shapes(num_shapes=3, min_side=1, max_side=7, max_dims=4))
def test_plans_present_every_operand_as_numpy_broadcasts_it(data, shapes):
    operands = []
    for seed, shape in enumerate(shapes.input_shapes):
        layout = data.draw(st.sampled_from(list(LAYOUTS)))
        array = LAYOUTS[layout](whole_numbers(shape, seed=seed))
        repeated = data.draw(st.booleans())
        operands.append(np.broadcast_to(array, shapes.result_shape) if repeated else array)
    three = THREE(*operands)
    np.testing.assert_array_equal(three, operands[0] * 64 + operands[1] * 8 + operands[2])


@pytest.mark.parametrize("shapes", [[(0, 5), (0, 5)], [(0, 5), (5,)], [(3, 0), (3, 1)]], ids=str)
def test_empty_operands_give_an_empty_result(shapes):
    x, y = map(whole_numbers, shapes)
    assert THREE(x, y, y).shape == (x + y).shape


def test_operands_with_zero_strides():
    x = whole_numbers((5, 37))
    for repeated in (x[0], x[:, :1], x[0, 0]):
        assert_like_numpy(LOOP, formula, x, np.broadcast_to(repeated, x.shape))


def test_result_keeps_the_memory_order_of_a_transpose():
    x = whole_numbers((37, 20)).T
    assert run_loop(LOOP, [x, x])[1][0].strides == x.strides


@pytest.mark.parametrize("number", [3, 2.5, True, np.float32(-1), math.inf, math.nan])
def test_numbers(number):
    assert_like_numpy(LOOP, formula, whole_numbers(37), number)


def test_mixed_precision_gives_the_wider():
    assert_like_numpy(LOOP, formula, whole_numbers(37), whole_numbers(37, np.float64) / 3)


@pytest.mark.parametrize("shape", [(5, 37), (37,), (5, 1), ()], ids=str)
def test_bool_operands(shape):
    def masked(mask, x):
        return [np.where(mask, x, -x), mask * x, ~mask & (x > 0)]

    mask = np.asarray(whole_numbers(shape, seed=1) > 0)
    assert_like_numpy(Loop(masked), masked, mask, whole_numbers((5, 37)))


def test_arithmetic_on_masks_and_constants_gives_numbers():
    def scaled(x):
        return [(x > 0) * 2.5, 0.5 - (x > 0), np.where(x < 0, 0.1, x > 3)]

    assert_like_numpy(Loop(scaled), scaled, whole_numbers(37, np.float64))


def test_comparisons_and_extremes_treat_special_values_as_numpy_does():
    def special(x, y):
        binary = [np.maximum, np.minimum, np.less_equal, np.not_equal, np.equal, np.copysign]
        unary = [np.sign, np.isnan, np.isinf, np.isfinite, np.rint, np.floor, np.ceil, np.trunc]
        return [function(x, y) for function in binary] + [function(x) for function in unary]

    values = np.array([0, -0.0, 0.5, -2.5, 1e-45, 3e38, np.inf, -np.inf, np.nan], np.float32)
    assert_like_numpy(Loop(special), special, *np.meshgrid(values, values))


def test_tails_neither_count_nor_overwrite_their_neighbours():
    for length in [*range(1, 50), 16383, 16385, 40001]:
        padded = np.arange(1, length + 40, dtype=np.float32)
        want = padded.copy()
        want[3 : 3 + length] *= -1
        x = padded[3 : 3 + length]
        total, _ = run_loop(SUMMED, [x], True)
        assert total == sum(range(4, 4 + length))
        np.testing.assert_array_equal(padded, want)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "read-only"])
def test_into_overwrites_an_operand(layout):
    values = whole_numbers((5, 37))
    x = LAYOUTS[layout](values)
    assert run_loop(SUMMED, [x], True)[1][0] is x
    np.testing.assert_array_equal(x, -values)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sum_keeps_its_digits_and_declines_unless_finite(dtype):
    x = np.full(1_000_003, 0.1, dtype)
    assert run_loop(SUMMED, [x])[0] == pytest.approx(float(x[0]) * x.size, rel=1e-15, abs=0)
    x[5] = np.inf
    assert run_loop(SUMMED, [x])[0] is None
    x[-1] = -np.inf
    assert run_loop(SUMMED, [x])[0] is None


def test_shapes_that_do_not_broadcast_are_refused():
    with pytest.raises(ValueError, match="broadcast"):
        run_loop(LOOP, [whole_numbers(3), whole_numbers(4)])


@pytest.mark.parametrize(
    "function",
    [
        np.sum,
        np.spacing,
        np.add.reduce,
        lambda x: x.mean(),
        lambda x: x or 1,
        lambda x: x + np.ones(3),
    ],
)
def test_formulas_that_are_not_pointwise_are_refused(function):
    with pytest.raises(NotPointwiseError):
        run_loop(Loop(lambda x: [function(x)]), [whole_numbers(3)])
