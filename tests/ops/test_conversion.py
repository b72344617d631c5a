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


def test_every_cast_keeps_the_channels_last():
    x = tl.zeros(1, 2, 2, 2).to(memory_format=tl.channels_last)
    for cast in (x.type(tl.float64), x.type("torch.DoubleTensor"), x.type_as(x.double())):
        assert (cast.dtype, cast.stride()) == (tl.float64, (8, 1, 4, 2))


def test_unsigned_types_wrap_negative_integers_and_refuse_negative_floats():
    x, first = tl.zeros(1, dtype=tl.uint8), tl.tensor([0])
    for store in (
        lambda value: x.scatter(0, first, value),
        lambda value: x.index_fill(0, first, value),
        lambda value: x.masked_fill(x == 0, value),
        lambda value: x.new_full((1,), value),
        lambda value: x.new_tensor([value]),
    ):
        assert store(-1).item() == 255
        for value in (-1.0, 256):
            with pytest.raises(RuntimeError, match="overflow"):
                store(value)
