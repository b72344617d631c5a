"""Spreads, distances and normalisations of tiny and huge values follow from ordinary ones."""

import numpy as np
import pytest

import tinygrad_lite as tl
import tinygrad_lite.nn.functional as F

# Each function of a matrix, and the power of the input's scale that its result carries.
FUNCTIONS = {
    "std": (tl.std, 1),
    "std of columns": (lambda x: x.std(0, keepdim=True), 1),
    "norm": (lambda x: x.norm(dim=1), 1),
    "norm, p=1.5": (lambda x: x.norm(1.5, 1), 1),
    "cdist": (lambda x: tl.cdist(x[:3], x[3:]), 1),
    "layer_norm": (lambda x: F.layer_norm(x, x.shape[1:], eps=0), 0),
    "rms_norm": (lambda x: F.rms_norm(x, x.shape[1:], eps=0), 0),
    "batch_norm": (lambda x: F.batch_norm(x, None, None, training=True, eps=1e-300), 0),
}
EXPONENTS = [("float32", n) for n in (-110, -76, 70, 118)]
EXPONENTS += [("float64", n) for n in (-1000, -540, 520, 1014)]


def value_and_gradient(function, array):
    x = tl.tensor(array, requires_grad=True)
    value = function(x)
    value.backward(tl.linspace(1, 2, value.numel(), dtype=x.dtype).reshape(value.shape))
    return value.detach().numpy(), x.grad.numpy()


@pytest.mark.parametrize("rows", [6, 1100])
@pytest.mark.parametrize(("dtype", "exponent"), EXPONENTS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_result_follows_the_scale(name, dtype, exponent, rows, kernels):
    function, degree = FUNCTIONS[name]
    if name == "batch_norm":  # its eps must be positive, and has to be negligible here
        exponent = max(exponent, -400)
    x = np.random.default_rng(0).uniform(1, 4, (rows, 8)).astype(dtype)
    found = value_and_gradient(function, np.ldexp(x, exponent))
    wanted = value_and_gradient(function, x)
    for ours, plain, power in zip(found, wanted, (degree, degree - 1), strict=True):
        tolerance = 100 * np.finfo(dtype).eps * abs(plain).max()
        np.testing.assert_allclose(np.ldexp(ours, -power * exponent), plain, 0, tolerance)


def test_variance_whose_sum_of_squares_overflows():
    x = tl.tensor([1e154, -1e154] * 8, dtype=tl.float64)
    assert x.var(correction=0).item() == pytest.approx(1e308)


@pytest.mark.parametrize(("dtype", "gap"), [(tl.float32, 2.0**-146), (tl.float64, 2.0**-1072)])
def test_fractional_distance_with_a_subnormal_gap(dtype, gap):
    x = tl.zeros(1, 2, dtype=dtype, requires_grad=True)
    tl.cdist(x, tl.tensor([[gap, 100]], dtype=dtype), p=0.5).backward()
    assert x.grad[0, 0].item() == pytest.approx(-10 / gap**0.5)
