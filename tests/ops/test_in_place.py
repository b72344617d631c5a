import operator

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.strategies import (
    sample,
)
from tests.support import check_expression, check_parity, raises

ROWS = [
    "add_(y)", "add_(y, alpha=2)", "sub_(y)", "mul_(y)", "div_(y)", "pow_(2)", "relu_()",
    "clamp_(-0.5, 0.5)", "copy_(y)", "fill_(0.5)", "zero_()", raises("add_(y.expand(4, 2, 3))"),
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("target", ["z", "z[1:]", "z.t().t()", raises("x"), "z.long()"])
@pytest.mark.some_raise
def test_parity(torch, row, target):
    expression = f"(lambda z: ({target}.{row} * 1, z * z))(x * 2)"
    check_expression(torch, expression, x=sample((2, 3)), y=sample(3, seed=1))


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and",
        "or",
        "xor",
        "lshift",
        "rshift",
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.some_raise
def test_operators(torch, name, dtype):
    def call(lib, x, y):
        target = x.clone()
        return getattr(operator, f"i{name}")(target, y) is target, target

    check_parity(torch, call, sample(3, dtype), sample(3, dtype, 1, positive=True), order=0)


@pytest.mark.parametrize(
    "row",
    [
        "z.add_(y)", "z.add_(y[0])", "z.t().add_(y)", "z[:, 1:].add_(1)", "z.add_(z)",
        "z.add_(y.double())", "z.gt_(y)", "z.masked_fill_(y > 0, 2)", raises("z.add_(y[None])"),
        raises("z[:1].add_(y)"), "z.addcmul_(y, z, value=0.5)",
    ],
)  # fmt: skip
@pytest.mark.parametrize("side", [3, 100])
def test_writing_without_a_temporary(torch, row, side):
    x, y = sample((side, side), "float32"), sample((side, side), "float32", 1)
    check_expression(torch, f"(lambda z: ({row}, z))(x * 1)", order=0, x=x, y=y)


@pytest.mark.parametrize("size", [5, 20_000])
def test_an_overlapping_operand_is_read_before_it_is_written(size):
    x = tl.ones(size)
    x[1:].add_(x[:-1])
    np.testing.assert_array_equal(x[1:].numpy(), 2)


def test_a_direct_write_spoils_what_was_saved():
    weight, x = tl.ones(3, requires_grad=True), tl.ones(3)
    product = (weight * x).sum()
    x.exp_()
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        product.backward()


def test_an_expanded_tensor_is_refused():
    x = tl.ones(1)
    with pytest.raises(RuntimeError, match="expanded"):
        x.expand(3).add_(1)
    assert x.item() == 1


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int32", "int64"])
@pytest.mark.parametrize("name", ["add_", "sub_", "mul_"])
def test_integers_are_overwritten_and_wrap_round_as_in_pytorch(torch, name, dtype):
    def run(lib):
        x = lib.tensor([0, 3, 100, 127], dtype=getattr(lib, dtype))
        for other in (100, x, x.flip(0), lib.tensor(7), True):
            if name != "sub_" or other is not True:
                getattr(x, name)(other)
            yield x.tolist(), x._version

    assert list(run(tl)) == list(run(torch))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float32"])
def test_filling_and_copying_count_as_writes(torch, dtype):
    def run(lib):
        x = lib.ones(3, dtype=getattr(lib, dtype))
        for write in (x.zero_, lambda: x.fill_(2.5), lambda: x.copy_(lib.ones_like(x))):
            yield write().tolist(), x._version

    assert list(run(tl)) == list(run(torch))
