import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import check_parity

EXACT = [
    "rand(n)", "rand(n, 2, dtype=lib.float64)", "rand(())", "randint(7, (n,))",
    "randint(-3, 2**40, (n,))", "randint(2**30, size=(n,))", "randint(2**28 - 1, (n,))",
    "randint(high=5, size=[n], dtype=lib.float32)", "randint(-128, 128, (n,), dtype=lib.int8)",
    "randint(2, (n,), dtype=lib.bool)", "randint(-2**63, 2**63 - 1, (n,))",
    "randint(2**25 + 1, 2**25 + 40, (n,), dtype=lib.float32)",
    "randperm(n)", "randperm(n, dtype=lib.int32)", "empty(n).uniform_(-2, 3)",
    "empty(n).uniform_(to=3)", "empty(n).uniform_(1, 1.0000002)", "empty(n).uniform_(2, 2)",
    "empty(n).double().uniform_()", "empty(n, 3).t().uniform_()", "zeros(n, 4)[:, ::2].uniform_()",
    "rand_like(lib.ones(n))", "rand_like(lib.ones(2, n, 3).permute(2, 0, 1))",
    "rand_like(lib.ones(n).expand(3, n))", "rand_like(lib.ones(n, 1).expand(n, 3))",
    "randint_like(lib.ones(n), 9)", "randint_like(lib.ones(n, 2).t(), 3, 9, dtype=lib.long)",
    "rand(n, generator=lib.Generator())", "rand(n, generator=lib.Generator().manual_seed(-n))",
    *(f"empty(n, dtype=lib.{name}).random_({bounds})"
      for name in ("float32", "float64", "int64", "int32", "uint8", "bool")
      for bounds in ("", "2", "1, None")),
    "empty(n, dtype=lib.long).random_(-2**63, None)", "empty(n, 2).t().random_(-4, to=9)",
]  # fmt: skip
ROUNDED = [
    "randn(n)", "randn(2, n, dtype=lib.float64)", "randn(())", "empty(n).normal_(1, 2)",
    "empty(n).double().uniform_(-2, 3)", "empty(n, 3).t().normal_()",
    "zeros(n, 4)[:, :2].normal_()", "randn_like(lib.ones(n).double())",
    "randn_like(lib.ones(n, 3).t())", "randn_like(lib.ones(n, 4)[:, :2])",
    "randn_like(lib.ones(n).expand(3, n))", "randn(n, generator=lib.Generator().manual_seed(n))",
    "empty(n).exponential_()", "empty(n, 2).double().t().exponential_(3)",
]  # fmt: skip
REFUSED = [
    "rand(3, dtype=lib.long)", "randn(3, dtype=lib.long)", "rand(-1)", "rand(3, generator=5)",
    "randint(3, 3, (3,))", "randint(0, 300, (3,), dtype=lib.uint8)", "randint(0, 5)",
    "randint(3, (3,), dtype=lib.bool)", "randint(2.5, (3,))", "randperm(-1)",
    "randperm(300, dtype=lib.int8)", "empty(3).uniform_(1, 0)", "empty(3).uniform_(0, lib.inf)",
    "empty(3).uniform_(-3e38, 3e38)", "empty(3).long().uniform_()", "empty(3).normal_(0, -1)",
    "empty(3).exponential_(0)", "empty(3).random_(5, 2)", "empty(3).random_(1, 2, 3)",
    "empty(3).int().random_(2**40)", "ones(3, requires_grad=True).uniform_()",
    "ones(1).expand(3).normal_()",
]  # fmt: skip


def draw_twice(lib, row, n):
    """Return two draws, and then a word that shows where they left the stream."""
    lib.manual_seed(n)
    drawn = [eval(f"lib.{row}", {"lib": lib, "n": n}) for _ in range(2)]
    return [*drawn, lib.randint(2**27, (1,))]


@pytest.mark.filterwarnings("ignore:.* is out of bounds")
@pytest.mark.parametrize("row", EXACT)
def test_a_seed_gives_the_very_draws_of_pytorch(torch, kernels, row):
    for n in (0, 1, 5, 700):
        for ours, theirs in zip(draw_twice(tl, row, n), draw_twice(torch, row, n), strict=True):
            np.testing.assert_array_equal(ours.numpy(), theirs.numpy(), strict=True)


@pytest.mark.parametrize("row", ROUNDED)
def test_a_seed_gives_the_draws_of_pytorch_to_rounding(torch, row):
    for n in (0, 1, 5, 15, 16, 37, 700):
        check_parity(torch, lambda lib, n=n: draw_twice(lib, row, n), order=0)


@pytest.mark.parametrize("row", ["randn(n)", "empty(n).double().normal_(1, 2)", "randperm(n)"])
def test_large_draws(torch, row):
    check_parity(torch, lambda lib: draw_twice(lib, row, 2**18 + 21), order=0)


@pytest.mark.parametrize("row", REFUSED)
def test_bad_arguments_raise_as_in_pytorch_and_draw_nothing(torch, row):
    with pytest.raises((RuntimeError, TypeError)) as theirs:
        eval(f"lib.{row}", {"lib": torch})
    before = tl.get_rng_state()
    with pytest.raises(TypeError if theirs.type is TypeError else RuntimeError):
        eval(f"lib.{row}", {"lib": tl})
    assert tl.get_rng_state().tolist() == before.tolist()


def test_filling_a_result_cuts_its_gradient():
    x = tl.ones(4, requires_grad=True)
    y = x * 2
    y[:2].normal_()
    y.sum().backward()
    assert x.grad.tolist() == [0, 0, 2, 2]


def test_fills_that_write_nothing_leave_the_generator_alone():
    state, huge = tl.get_rng_state(), tl.empty(2**40, device="meta")
    assert huge.cauchy_().log_normal_().geometric_(0.5).is_meta
    with pytest.raises(RuntimeError, match="leaf"):
        tl.zeros(2, requires_grad=True).bernoulli_(tl.full((2,), 0.5))
    assert tl.equal(tl.get_rng_state(), state)
