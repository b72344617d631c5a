import pytest

from tests.support import check_parity

ROWS = [
    "rand(n)", "rand(n, 2, dtype=lib.float64)", "randn(n)", "randn(2, n, dtype=lib.float64)",
    "randn(())", "randint(7, (n,))", "randint(-3, 2**40, (n,))", "randint(2**30, size=(n,))",
    "randperm(n)", "empty(n).uniform_(-2, 3)", "empty(n).double().uniform_()",
    "empty(n).normal_(1, 2)", "rand_like(lib.ones(n))", "randn_like(lib.ones(n).double())",
    "randn(n, generator=lib.Generator().manual_seed(n))", "rand(n, generator=lib.Generator())",
    "empty(n, 3).t().uniform_()", "empty(n, 3).t().normal_()",
    "rand(n, dtype=lib.long)", "randint(3, 3, (n,))", "empty(n).uniform_(1, 0)",
    "empty(n).normal_(0, -1)",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("n", [1, 5, 16, 37])
def test_a_seed_gives_the_draws_of_pytorch(torch, row, n):
    def draw_twice(lib):
        lib.manual_seed(n)
        return [eval(f"lib.{row}", {"lib": lib, "n": n}) for _ in range(2)]

    check_parity(torch, draw_twice, order=0)
