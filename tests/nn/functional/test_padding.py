import itertools

import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.ops.table import check_row
from tests.strategies import DTYPES, arrays, sample, shapes
from tests.support import check_parity, raises
from tinygrad_lite.nn import functional as F

MODES = ("constant", "reflect", "replicate", "circular")


def check_pad(torch, x, *options, order=2):
    check_parity(torch, lambda lib, x: lib.nn.functional.pad(x, *options) ** 2, x, order=order)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.some_raise
def test_every_pair_of_amounts(torch, kernels, mode):
    for before, after in itertools.product(range(-4, 5), repeat=2):
        # PyTorch reads memory that it has not written when a crop leaves too little to wrap.
        if mode != "circular" or max(before, after) <= 3 + min(before, after, 0):
            check_pad(torch, sample((2, 3)), (before, after), mode, order=1)


@pytest.mark.parametrize("mode", MODES)
@given(data=st.data(), count=st.integers(1, 3), batch=st.sampled_from([(), (2,), (0,)]))
def test_several_dimensions(torch, kernels, mode, data, count, batch):
    x = data.draw(arrays((*batch, 2, *(4, 3, 5)[:count])))
    check_pad(torch, x, data.draw(st.tuples(*[st.integers(-1, 2)] * (2 * count))), mode)


@given(arrays(shapes(1), DTYPES), st.sampled_from([None, 0, 1, 2.5]))
def test_constants_of_any_dtype(torch, x, value):
    check_parity(torch, lambda lib, x: lib.nn.functional.pad(x, (1, 2), value=value), x)


@pytest.mark.parametrize("mode", MODES)
def test_large_input(torch, mode):
    check_pad(torch, sample((4, 8, 70, 70), "float32"), (2, 1, -1, 3), mode, order=1)


def test_no_padding_still_copies():
    x = tl.ones(2)
    F.pad(x, (0, 0)).zero_()
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (((1,),), "two amounts"),
        (((1,) * 6,), "two amounts"),
        (((1, 1), "mirror"), "must be one of"),
        (((1,) * 4, "reflect"), "1 to 3 dimensions"),
        (((3, 0), "reflect"), "less than the size"),
        (((-2, 2), "circular"), "more than once"),
        (((1, 1), "reflect", 2), "only constant"),
        (((1, 1), "constant", 300), "does not fit"),
    ],
)
def test_errors(options, message):
    with pytest.raises(RuntimeError, match=message):
        F.pad(tl.ones(2, 3, dtype=tl.uint8), *options)


ROWS = [
    "unfold(x, 2)", "unfold(x, (3, 2), (1, 2), (2, 1), (2, 3))", "unfold(x[0].mT, 3, padding=1)",
    "unfold(x[:0], 2)", raises("unfold(x, 5)"), raises("unfold(x, 0)"),
    raises("unfold(x, 2, stride=0)"),
    raises("unfold(x, 2, padding=-1)"), raises("unfold(x[None], 1)"),
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
def test_parity(torch, row):
    check_row(torch, f"lib.nn.functional.{row}", x=sample((2, 8, 4, 6)))


def test_the_result_is_never_a_view():
    x = tl.ones(1, 2, 3, 3)
    tl.nn.functional.unfold(x, 1).zero_()
    assert x.all()
