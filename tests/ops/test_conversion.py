import pytest

import tinygrad_lite as tl
from tests.strategies import (
    FLOATS,
    sample,
)
from tests.support import check_expression, no_slopes

ROWS = [
    "x.clone()", no_slopes("x.detach() * x"), "x.double()", "x.int()", "x.long()", "x.bool()",
    "x.to(lib.float64)", "x.to('cpu', lib.int32)", "x.to(x.long())", "x.to(x.dtype) is x",
    "x.to(x.dtype, copy=True) is x", "x.contiguous().is_contiguous()", "x.clone().is_contiguous()",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("dtype", [*FLOATS, "int64", "bool"])
def test_parity(torch, row, dtype):
    for x in [sample((), dtype), sample((2, 3), dtype).T]:
        check_expression(torch, row, x=x)


def test_clone_keeps_the_order_in_memory_unless_told_otherwise():
    x = tl.rand(2, 3).t()
    assert x.clone().stride() == x.stride()
    assert x.clone(memory_format=tl.contiguous_format).is_contiguous()
    assert (tl.numel(x), tl.is_floating_point(x)) == (6, True)
