import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.support import assert_same
from tinygrad_lite.nn import utils


def with_grads(library, *grads):
    params = [library.zeros_like(library.from_numpy(grad)).requires_grad_() for grad in grads]
    for param, grad in zip(params, grads, strict=True):
        param.grad = library.from_numpy(grad.copy("K"))
    return params


def model(library, seed, dtypes):
    """Return a 0-d, a flat and a transposed parameter with gradients, and one without."""
    random = np.random.default_rng(seed)
    grads = [random.normal(size=()), random.normal(size=37), random.normal(size=(5, 3)).T]
    params = with_grads(library, *map(np.asarray, grads, dtypes))
    return [*params, library.ones(2, requires_grad=True)]


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("order", [2, 1, 3.5, 0, "inf", -math.inf])
@given(seed=st.integers(0, 99), limit=st.floats(0, 20), dtypes=st.sampled_from(["fff", "ddd"]))
def test_clipping_by_norm_matches_pytorch(torch, order, seed, limit, dtypes):
    def outcome(library):
        params = model(library, seed, dtypes)
        norm = library.nn.utils.clip_grad_norm_(iter(params), limit, order)
        return norm, norm.requires_grad, [param.grad for param in params]

    assert_same(outcome(tl), outcome(torch))


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize(
    "call",
    [
        "utils.clip_grad_value_(params, 0.5)",
        "utils.clip_grad_value_(params[1], 1)",
        "utils.clip_grad_norm_(params[1], 1)",
        "utils.clip_grad_norm_(params[3], 1)",
        "utils.clip_grad_norm_([], 1)",
        "utils.clip_grad_norm_(params, math.inf)",
        "utils.get_total_norm(params)",
        "utils.get_total_norm([lib.ones(0), lib.ones(4)])",
        "utils.get_total_norm([lib.zeros(2).double(), lib.ones(4)])",
        "utils.clip_grads_with_norm_(params, 1, lib.tensor(4.0))",
    ],
)
def test_calls_match_pytorch(torch, call):
    def outcome(lib):
        params = model(lib, 0, "fff")
        result = eval(call, {"lib": lib, "utils": lib.nn.utils, "params": params, "math": math})
        return result, [param.grad for param in params]

    assert_same(outcome(tl), outcome(torch))


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize(
    ("dtype", "scale"), [("f", 1e30), ("f", 1e-30), ("d", 1e200), ("d", 1e-200)]
)
def test_squares_neither_overflow_nor_underflow(dtype, scale):
    params = with_grads(tl, np.array([3 * scale], dtype), np.array([4 * scale], dtype))
    assert utils.clip_grad_norm_(params, 1).item() / scale == pytest.approx(5)
    assert params[1].grad.item() / min(scale, 0.2) == pytest.approx(4)


@pytest.mark.parametrize("bad", [math.inf, math.nan])
def test_a_norm_that_is_not_finite_can_raise(bad):
    params = with_grads(tl, np.array([5.0]), np.array([bad]))
    with pytest.raises(RuntimeError, match="non-finite"):
        utils.clip_grad_norm_(params, 1, error_if_nonfinite=True)
    assert params[0].grad.item() == 5
    assert not math.isfinite(utils.clip_grad_norm_(params, 1))


@pytest.mark.parametrize("clip", [utils.clip_grad_norm_, utils.clip_grad_value_])
def test_mistakes_leave_the_gradients(clip):
    params = with_grads(tl, np.array([5.0]))
    for limit in (-1, math.nan):
        with pytest.raises(ValueError, match="at least 0"):
            clip(params, limit)
    with pytest.raises(TypeError, match="tuple"):
        clip([params[0], ("bias", params[0])], 1)
    with pytest.warns(UserWarning, match="empty generator"):
        clip((param for param in params[1:]), 1)
    assert params[0].grad.item() == 5
