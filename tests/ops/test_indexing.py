import numpy as np
import pytest

import tinygrad_lite as tl
from tests.strategies import (
    sample,
)
from tests.support import check_expression, check_parity, no_slopes, raises
from tinygrad_lite.kernels.runtime import memory
from tinygrad_lite.ops import scattering

KEYS = [
    "0", "-1", "1, 2, 3", "...", "()", "None", "1:", "::2, 1:", "..., -1", ":, None, 1", "5:",
    "[0, 0, 1]", "[]", "i", "i, i", ":, i", "i, :, i", "0, :, i", "i, 1", "i[:, None], i", "i[0]",
    "None, i, ..., 0", "m", "m, 1", "m[:, 0]", "1, m[0]", "True", "False", "np.int64(1)",
    "np.array([1, 0])", ":i[0]", "2", raises("0, 0, 0, 0"), raises("::-1"), raises("::0"),
    raises("1.0"), raises("[5]"), raises("m[0]"),
    raises("i, [0, 1]"), "..., 0, ...",
    "i - 2, i", "i, ..., i", ":, i, ..., i", "i, None, i", ":, m[0], i[:2]", "m, i",
    "True, i", raises("i, False"), "range(2)", "[[0, 1], [1, 2]]", "[True, False]", "i.int()",
    raises("i[:0], 7"),
    raises("i, i + 5"), raises("i, i, i, i"), "i[:0], i[:0]", "..., i, :", "m.numpy()",
    "i[0], i[1]", raises("i.double()"),
]  # fmt: skip
OPERANDS = {
    "x": sample((2, 3, 4)),
    "i": np.array([1, 0, 1]),
    "m": np.array([[True, False, True], [False, False, True]]),
}


def assigned(key):
    def call(lib, x, i, m, value):
        y = x * 1
        exec(f"y[{key}] = value", {"np": np, "y": y, "i": i, "m": m, "value": value})
        return y * y

    return call


pytestmark = pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.some_raise
def test_reading(torch, key):
    check_expression(torch, f"x[{key}] ** 2", **OPERANDS)


# As in PyTorch, every write to a repeated place gets its gradient, though only the last one lasts.
@pytest.mark.parametrize("key", KEYS)
@pytest.mark.some_raise
@pytest.mark.no_slopes
def test_writing(torch, key):
    check_parity(torch, assigned(key), *OPERANDS.values(), np.array(0.7), order=2)


@pytest.mark.parametrize("key", ["0", "::2, 1:", "m", "m, 1", "i", "i, :, i", "i[:, None], i"])
def test_writing_to_distinct_places(torch, key):
    operands = OPERANDS | {"i": np.array([1, 0])}
    check_parity(torch, assigned(key), *operands.values(), np.array(0.7), order=2)


@pytest.mark.parametrize("order", [0, 2])
@pytest.mark.parametrize("key", KEYS)
@pytest.mark.some_raise
@pytest.mark.no_slopes
def test_writing_as_if_large(torch, monkeypatch, key, order):
    monkeypatch.setattr(scattering, "_LARGE", 0)
    check_parity(torch, assigned(key), *OPERANDS.values(), np.array(0.7), order=order)


@pytest.mark.parametrize("large", [0, 1 << 14])
@pytest.mark.parametrize(
    "statement",
    [
        no_slopes("y[i] = x[0] * 2"), no_slopes("y[i] = x[:1, :1][None]"), raises("y[i] = x"),
        raises("y[i] = x[0].float()"), no_slopes("y[i] += 1"),
        "y[m] = x[0]", "y[x > 0] = -2", "y[x > 0] *= x[x > 0]", "y[1, :, i[:2]] += x[0, :, 2:]",
        "y[:, 1:] = x[:, :-1]", "y[i[:2], :, i[:2]] = x[..., 0]", raises("y[0] = [1]"),
        raises("x[i] = 0"),
    ],
)  # fmt: skip
def test_assigning_values(torch, monkeypatch, statement, large):
    monkeypatch.setattr(scattering, "_LARGE", large)

    def call(lib, x, i, m):
        y = x * 1
        exec(statement, {"x": x, "y": y, "i": i, "m": m})
        return y * y

    check_parity(torch, call, *OPERANDS.values(), order=2)


def test_a_loop_over_slices_allocates_one_gradient(monkeypatch):
    made, empty = [], memory.empty
    x = tl.ones(50, 4, requires_grad=True)
    parts = [*x, *x.unbind(), *x.split(1), *(x[[t]] for t in range(50))]
    total = sum(part.sum() for part in parts)
    monkeypatch.setattr(memory, "empty", lambda *layout: made.append(layout[0]) or empty(*layout))
    total.backward()
    assert made.count((50, 4)) == 1
    assert (x.grad == 4).all()


def test_overlapping_reads_add_their_gradients(torch):
    check_expression(torch, "x[0] * x[i].sum(0) + x.sum(0) + x[0]", **OPERANDS)


def test_changing_an_index_before_backward_raises():
    x, index = tl.zeros(2, requires_grad=True), tl.tensor([0])
    y = x[index]
    index += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_masks_of_one_shape_may_pick_different_counts():
    x = tl.arange(6.0)
    for count in (2, 5, 0, 6, 1):
        assert x[x < count].tolist() == list(range(count))
