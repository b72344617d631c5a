import pytest

import tinygrad_lite as tl
from tests.support import assert_same

CALLS = [
    "add(a, b, alpha=2)", "add_(a, 1.5)", "sub(a, [1, 2])", "mul_(a, b[0][0])", "div(a, b)",
    "addcmul_(a, b, b, 0.5)", "addcdiv(a, b, b, [2, 3])", "addcdiv_(a, b, b, value=2)",
    "lerp_(a, b, weight=0.1)", "maximum_(a, b)", "minimum(a, 0.5)", "clamp_min_(a, [0.2, 0.7])",
    "pow(0.9, a)", "pow(a, 2)", "norm(a)", "norm(a, 1)", "norm(a, ord=3)", "copy_(a, b)",
    "zero_(a)", "sqrt(a)", "neg_(a)", "reciprocal_(a)", "sign(a)", "max(a)",
]  # fmt: skip


@pytest.mark.parametrize("call", CALLS)
def test_matches_pytorch(torch, call):
    def outcome(library):
        library.manual_seed(0)
        a, b = ([library.rand(3), library.rand(2, 2)] for _ in "ab")
        return list(eval(f"library._foreach_{call}")), a, b

    assert_same(outcome(tl), outcome(torch))


def test_lists_of_other_lengths_are_refused():
    tensors = [tl.ones(1), tl.ones(1)]
    with pytest.raises(RuntimeError, match="one length"):
        tl._foreach_add_(tensors, [1])
    assert tensors[0] == 1


def test_grouping_matches_pytorch(torch):
    def outcome(library):
        tensors = [library.ones(1), library.ones(2).double(), library.ones(3)]
        groups = library.optim.Optimizer._group_tensors_by_device_and_dtype([tensors, []], True)
        return [groups[tensor.device, tensor.dtype] for tensor in tensors[:2]]

    assert_same(outcome(tl), outcome(torch))
