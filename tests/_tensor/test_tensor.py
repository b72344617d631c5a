import copy
import pickle

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import check_expression, no_slopes, raises

ROWS = [
    "x.shape", "x.size(-1)", raises("x.size(2)"), "x.numel()", "x.dim()", "len(x)",
    raises("len(x.sum())"),
    "list(x)", raises("list(x.sum())"), "x.tolist()", raises("x.item()"), raises("bool(x)"),
    "int(x[0, 0].long())",
    "f'{x[0, 0]:.2f}'", "str(x.dtype)", "str(x.shape[1:])", "x.is_leaf", "(x + 1).is_leaf",
    raises("x.numpy()"), raises("x.long().requires_grad_()"),
    raises("(x + 1).requires_grad_(False)"), "x == None",
    "x.data.requires_grad", "np.float64(2) * x", no_slopes("x.detach() * np.ones(3)"),
    "x[0, 0] in x",
    "7 in x", raises("x[0].mT"), "x[0].nbytes", "x.is_sparse", "x._version",
    "(x + 1).mul_(2)[0]._version",
    "x.T.is_contiguous(memory_format=lib.contiguous_format)", "lib.dropout(x, 0.5, False)",
]  # fmt: skip


@pytest.mark.parametrize("row", ROWS)
def test_parity(torch, row):
    check_expression(torch, row, x=sample((2, 3)))


def test_numpy_interop_does_not_copy():
    array = np.arange(6.0).reshape(2, 3)[:, ::2]
    for x in [tl.from_numpy(array), tl.as_tensor(array)]:
        assert np.shares_memory(x.numpy(), array)
        assert np.shares_memory(np.asarray(x), array)
    assert not np.shares_memory(tl.tensor(array).numpy(), array)


def test_detach_shares_memory_and_stops_gradients():
    x = tl.tensor([3.0], requires_grad=True)
    (x * x.detach()).backward()
    x.detach().zero_()
    assert (x.item(), x.grad.item()) == (0, 3)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_independent_leaves(duplicate):
    x = tl.ones(2, requires_grad=True)
    y = duplicate(x)
    x.data.zero_()
    assert (y.tolist(), y.requires_grad) == ([1, 1], True)


def test_an_assigned_grad_must_fit():
    with pytest.raises(RuntimeError, match="cannot assign a gradient"):
        tl.ones(2).grad = tl.ones(3)


@pytest.mark.parametrize(
    "name",
    ["conv1d", "conv2d", "conv_transpose2d", "cosine_similarity", "layer_norm", "max_pool2d"],
)
def test_layers_at_the_top_level(name):
    assert getattr(tl, name) is getattr(tl.nn.functional, name)


def test_reversed_gives_a_tensor():
    assert reversed(tl.arange(3)).cumsum(0).tolist() == [2, 3, 3]
