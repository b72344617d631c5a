import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import check_expression, raises

ROWS = [
    "tensor(1)", "tensor(1.5)", "tensor([True])", "tensor([])", "tensor([[1, 2.5]])",
    "tensor(range(3))", "tensor(np.arange(3.0))", "tensor(np.float64(2))",
    "tensor([np.float32(1), 2])",
    "tensor([np.float64(1), 2.0])", "tensor([1.7], dtype=lib.long)",
    raises("tensor([[1], [1, 2]])"),
    "tensor([x[0, 0], x[0, 1]])", raises("tensor([1], requires_grad=True)"), raises("tensor('a')"),
    "as_tensor([1, 2])", "as_tensor(x, dtype=lib.float32)", raises("from_numpy([1])"),
    "Tensor([1, 2])",
    "Tensor(2, 3).shape", "Tensor()", "empty(2, 0)", "zeros(2, 3)", "zeros(())", "zeros(size=(2,))",
    raises("zeros(-1)"), raises("zeros(2.0)"), raises("zeros()"), "ones([2], dtype=lib.bool)",
    "ones(2, dtype=float)",
    raises("ones(2, colour=1)"), "full((2,), 3)", "full((2,), 0.5)", "full((), True)",
    raises("full((2,), 300, dtype=lib.uint8)"), "zeros_like(x)", "ones_like(x, dtype=lib.int32)",
    "full_like(x, 2)", "empty_like(x).shape", "eye(3)", "eye(2, 3)", "arange(4)", "arange(0)",
    "arange(1, 8, 3)", "arange(5, 0, -2)", "arange(0, 1, 0.1)", "arange(3.0)",
    raises("arange(3, 1)"),
    raises("arange(0, 1, 0)"), "arange(end=3)", "arange(3, dtype=lib.float64)", "linspace(0, 1, 5)",
    "linspace(2, 3, 1)", "linspace(0, 1, 0)", raises("linspace(0, 1, -1)"),
    "linspace(0.5, 9, 4, dtype=lib.long)", "logspace(-1, 2, 4)", "logspace(0, 3, 4, base=2)",
    "eye(3, 2)", "eye(4, 1)", "eye(2, 0)", "zeros_like(x.T).is_contiguous()",
    raises("full((1,), 'a')"),
    "ones_like(x.T, memory_format=lib.contiguous_format).is_contiguous()", "full_like(x.T, 2.5)",
    "ones(1).long().new_zeros(2, 3)", "ones(1).double().new_ones((2,))",
    "ones(1).new_full((2,), 3)", "ones(1).new_tensor([1, 2])", "ones(1).long().new([1])",
    "ones(1).new_empty(size=(0,), dtype=lib.bool)",
    "full((2,), -1, dtype=lib.uint8)", raises("full((2,), 1e300)"),
    raises("full((2,), lib.nan, dtype=lib.long)"),
    raises("tensor([300], dtype=lib.uint8)"), "tensor([-1], dtype=lib.uint8)",
    "tensor([], dtype=lib.long)",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
def test_parity(torch, row):
    check_expression(torch, f"lib.{row}", order=0, x=sample((2, 3)))


def test_other_devices_are_refused():
    with pytest.raises(RuntimeError, match="CPU only"):
        tl.zeros(1, device="cuda")
