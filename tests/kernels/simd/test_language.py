"""A kernel over single numbers is ordinary Python too, so Python itself is the oracle."""

import inspect
import itertools
import math

import numpy as np
import pytest

from tinygrad_lite.kernels.runtime.launch import kernel
from tinygrad_lite.kernels.simd.language import inline, subroutine
from tinygrad_lite.kernels.simd.vectors import filled

F32 = np.dtype(np.float32)


def arithmetic(a, b, c):
    if b == 0:
        return a // 4 + 100 * (a % 8) + a // -2 * 1000 + abs(c) / 8
    quotient, rest = divmod(a, b)
    return quotient + 100 * rest + a / b + (c // b) * (7 % b) - 9 // b + (a % 3 << 2) - (c >> 1)


def ranges(a, b, c):
    total = 0
    if c:
        for at in range(a, b, c):
            total = 3 * total + at
    for at in range(a, b, -2) if c > 0 else range(b):
        total += at
        at = b = 100  # changes neither the counter nor the bound
    return total


def logic(a, b, c):
    first = (a and b) or (not c and 5)
    second = a < b <= c != 2 or -1 < a < 3
    return first + 10 * second + 100 * max(a, b, 1) + 1000 * min(c, 0.5) + (a > 0) + (b > 0)


def jumps(a, b, c):
    total = 0
    for outer in range(4):
        if outer == a:
            continue
        while True:
            total += 1
            if total % 3 == 0:
                break
            if total == b + c:
                return -total
        if outer == c:
            break
    return total


def unrolled(a, b, c):
    total = 0
    for number, item in enumerate([a, b, c, 2]):
        if item < 0:
            continue
        if item == 2:
            break
        total += [1, 10, 100, 1000][number] * item
    return total


def widening(a, b, c):
    total, pair = 0, (False, (1, a))
    for _ in range(a):
        for _ in range(b):
            total += 0.5
            pair = pair[1][0] + c, (total, pair[0])
    return total + pair[0] + pair[1][1] + math.sqrt(abs(c)) + int(c / 2)


@pytest.mark.parametrize("wrap", [inline, subroutine])
@pytest.mark.parametrize("function", [arithmetic, ranges, logic, jumps, unrolled, widening])
def test_a_kernel_does_what_python_does(function, wrap):
    body = wrap(function)
    compiled = kernel(lambda start, stop, *numbers: body(*numbers), [int] * 3)
    for numbers in itertools.product([-7, -2, -1, 0, 1, 2, 3, 8], repeat=3):
        assert compiled(1, 1, *numbers) == function(*numbers), numbers


def test_dividing_by_zero_does_not_end_the_process():
    divide = kernel(lambda start, stop, a, b: a % b + a / b, [int, int])
    assert divide(1, 1, 1, 0) == math.inf


def test_a_sum_is_float32_only_if_it_starts_as_one():
    @inline
    def body(start, stop, x, wide):
        narrow, total = x[0], 0.0
        for at in range(1, 3):
            narrow += x[at]
            total += x[at - 1]
        return total if wide else narrow

    add, x = kernel(body, [F32, int]), np.array([1, 2**-30, 2**-30], F32)
    assert (add(1, 1, x, 0), add(1, 1, x, 1)) == (1, 1 + 2**-30)


def unset(start, stop, x):
    if start:
        value = 1
    return value  # here


def mixed(start, stop, x):
    return x if start else 1.0  # here


def vector_condition(start, stop, x):
    if filled(x, 1) > 0:  # here
        return 1
    return 0


def float_index(start, stop, x):
    for at in range(stop):
        x[at / 2] = 0  # here


def comprehension(start, stop, x):
    return sum([x[at] for at in range(stop)])  # here


def plain_helper(start, stop, x):
    return sorted([start, stop])[0]  # here


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (unset, "on every path"),
        (mixed, "no one type"),
        (vector_condition, "use `where`"),
        (float_index, "one integer"),
        (comprehension, "only a `for` statement"),
        (plain_helper, "only an @inline function"),
    ],
)
def test_a_mistake_is_reported_by_file_and_line(function, message):
    lines, first = inspect.getsourcelines(function)
    line = first + ["# here" in each for each in lines].index(True)
    with pytest.raises((TypeError, NameError), match=message) as caught:
        kernel(inline(function), [F32])
    assert f"{__file__}:{line}: in {function.__name__}" in caught.value.__notes__
