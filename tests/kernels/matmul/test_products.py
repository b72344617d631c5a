from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tests.kernels.layouts import LAYOUTS, whole_numbers
from tinygrad_lite.kernels.matmul.products import matmul

pytestmark = pytest.mark.usefixtures("kernels")

SHAPES = [
    [(3, 5), (5, 2)],
    [(131, 67), (67, 149)],
    [(801, 19), (19, 787)],
    [(1, 701), (701, 903)],
    [(1, 67), (67, 8219)],
    [(3, 301), (301, 4219)],
    [(2, 3, 301), (301, 223)],
    [(903, 701), (701, 1)],
    [(777, 1), (1, 779)],
    [(3, 40001), (40001, 5)],
    [(7, 5, 3), (7, 3, 2)],
    [(1, 1, 3), (4, 3, 1)],
    [(3, 401, 33), (33, 51)],
    [(41, 33), (2, 33, 451)],
    [(3, 1, 9, 17), (4, 17, 5)],
    [(0, 3, 4), (0, 4, 5)],
    [(2, 3, 0), (2, 0, 5)],
    [(3, 4), (0, 4, 5)],
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_products_in_each_layout(shapes, dtype):
    a, b = whole_numbers(shapes[0], dtype), whole_numbers(shapes[1], dtype, seed=1)
    want = a @ b
    for name, layout in LAYOUTS.items():
        for left, right in [(layout(a), b), (a, layout(b)), (layout(a), layout(b))]:
            got = matmul(left, right)
            assert got.dtype == dtype
            assert np.array_equal(got, want), name


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_bias_and_add_to(shapes):
    a, b = whole_numbers(shapes[0]), whole_numbers(shapes[1], seed=1)
    product = a @ b
    bias = LAYOUTS["strided"](whole_numbers(b.shape[-1], seed=2))
    np.testing.assert_array_equal(matmul(a, b, bias), product + bias)

    start = whole_numbers(product.shape, seed=3)
    running = start.copy()
    assert matmul(a, b, None, running) is running
    np.testing.assert_array_equal(running, start + product)
    matmul(a, b, bias, running)
    np.testing.assert_array_equal(running, start + 2 * product + bias)


def test_zero_strides_and_integers():
    a, b = np.broadcast_to(whole_numbers(70), (3, 90, 70)), whole_numbers((3, 70, 80))
    np.testing.assert_array_equal(matmul(a, b), a.copy() @ b)
    a, b = a.astype(np.int64), b.astype(np.int64)
    np.testing.assert_array_equal(matmul(a, b), a @ b, strict=True)


def test_nan_left_in_a_recycled_buffer_does_not_reach_the_product():
    a = whole_numbers((200, 200))
    assert np.isnan(matmul(a * np.nan, a)).all()
    np.testing.assert_array_equal(matmul(a, a), a @ a)


def test_concurrent_callers_get_the_same_bits_and_leave_blas_as_found():
    # With kernels off, each product limits BLAS to one thread for a moment.
    def blas_threads_under_limit():
        with threadpool_limits(3, user_api="blas"):
            return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}

    a, b = np.random.default_rng(0).normal(size=(2, 300, 300)).astype(np.float32)
    alone, before = matmul(a, b), threadpool_info()
    with ThreadPoolExecutor(4) as executor:
        for product in executor.map(matmul, [a] * 20, [b] * 20):
            np.testing.assert_array_equal(product, alone)
        assert threadpool_info() == before
        assert executor.submit(blas_threads_under_limit).result() == {3}
