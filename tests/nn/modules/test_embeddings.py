import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.strategies import arrays, sample, shapes
from tests.support import check_parity
from tinygrad_lite import nn
from tinygrad_lite.nn import functional as F
from tinygrad_lite.testing import check_module

OPTIONS = [
    {},
    {"padding_idx": -2},
    {"scale_grad_by_freq": True},
    {"max_norm": 1.5},
    {"max_norm": 2, "norm_type": 1, "padding_idx": 0, "scale_grad_by_freq": True},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@given(weight=arrays((4, 3)), shape=shapes(), dtype=st.sampled_from(["int64", "int32"]))
def test_function_matches_pytorch(torch, options, weight, shape, dtype):
    def call(library, weight, index):
        table = weight * 1
        return library.nn.functional.embedding(index, table, **options) ** 2, table.detach()

    # PyTorch's second derivative leaves out the scaling by frequency, and fails when empty.
    order = 1 if "scale_grad_by_freq" in options or 0 in shape else 2
    check_parity(torch, call, weight, np.asarray(sample(shape, dtype) % 4), order=order)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_layer_matches_pytorch(torch, kernels, options):
    def call(library, index):
        library.manual_seed(0)
        layer = library.nn.Embedding(5, 8, **options)
        out = layer(index.t())
        out.sin().sum().backward()
        return out.detach(), layer.weight.grad, list(layer.state_dict().items()), repr(layer)

    check_parity(torch, call, sample((6, 9), "int64") % 5)


def test_passes_check_module():
    check_module(nn.Embedding(5, 3), (3, 2))


def test_the_scaled_gradient_can_be_differentiated():
    weight = tl.ones(2, 1, requires_grad=True)
    out = F.embedding(tl.tensor([0, 0, 1]), weight, scale_grad_by_freq=True)
    seed = tl.ones(3, 1, requires_grad=True)
    tl.autograd.grad(out, weight, seed, create_graph=True)[0].sum().backward()
    assert seed.grad.flatten().tolist() == [0.5, 0.5, 1]


@pytest.mark.parametrize("bad", [-1, 5, 2**40])
@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("max_norm", [None, 0.1])
def test_an_index_outside_the_table_raises_and_changes_nothing(kernels, bad, count, max_norm):
    layer = nn.Embedding(5, 3, max_norm=max_norm)
    before = layer.weight.detach().clone()
    with pytest.raises(IndexError, match=f"index {bad} is out of range for 5 embeddings"):
        layer(tl.tensor([1] * count + [bad]))
    assert tl.equal(layer.weight.detach(), before)


def test_from_pretrained_shares_memory_and_keeps_the_padding_row():
    table = tl.ones(3, 2)
    layer = nn.Embedding.from_pretrained(table, padding_idx=1)
    table += 1
    assert layer(tl.tensor(1)).tolist() == [2, 2]
    assert not layer.weight.requires_grad
    assert nn.Embedding.from_pretrained(table, freeze=False).weight.requires_grad


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.Embedding(3, 2, sparse=True), NotImplementedError, "sparse=False"),
        (lambda: nn.Embedding(3, 2, padding_idx=3), AssertionError, "within the 3"),
        (lambda: nn.Embedding(3, 2)(tl.zeros(2)), RuntimeError, "int32 or int64"),
        (lambda: nn.Embedding(3, 2, _weight=tl.ones(2, 3)), AssertionError, "shape"),
        (lambda: nn.Embedding.from_pretrained(tl.ones(3)), AssertionError, "2-d"),
        (lambda: F.embedding(tl.tensor([0]), tl.ones(3)), RuntimeError, "2-d"),
    ],
)
def test_bad_arguments_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
