import itertools

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import run_python


def leaf(*values):
    return tl.tensor(values, requires_grad=True)


def test_gradients_accumulate_across_paths_and_calls():
    x = leaf(3.0)
    (x * x + x).backward()
    first = x.grad
    (2 * x).backward()
    assert x.grad is first
    assert x.grad.item() == 9


def test_a_second_pass_needs_retain_graph():
    x = leaf(3.0)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()
    assert x.grad.item() == 12


def test_create_graph_gives_a_differentiable_grad():
    x = leaf(2.0)
    (x**3).backward(create_graph=True)
    slope, x.grad = x.grad, None
    slope.backward()
    assert (slope.item(), x.grad.item()) == (12, 12)


@pytest.mark.parametrize("written", ["h", "h[:1]", "h.detach()", "y"])
def test_overwriting_a_saved_tensor_is_an_error_that_changes_no_grad(written):
    x = leaf(1.0, 2.0)
    h = x + 1
    y = (h * h).exp()
    total = y.sum() + x.sum()
    eval(written).add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        total.backward()
    assert x.grad is None


def test_backward_refuses_what_it_cannot_start_from():
    with pytest.raises(RuntimeError, match="does not require grad"):
        tl.ones(1).backward()
    with pytest.raises(RuntimeError, match="scalar outputs"):
        leaf(1.0, 2.0).backward()
    with pytest.raises(RuntimeError, match="Mismatch in shape"):
        leaf(1.0, 2.0).backward(tl.ones(3))


@pytest.mark.parametrize(
    "row",
    ["x + y", "(x + y) * 2", "(x + y).view(2)", "x.clone() + y[:]", "(x + y).sum().expand(2)"],
)
@pytest.mark.parametrize("how", ["backward", "create_graph", "grad"])
def test_gradients_share_memory_with_nothing(row, how):
    x, y, weight = leaf(1.0, 2.0), leaf(3.0, 4.0), tl.ones(2)
    if how == "grad":
        grads = tl.autograd.grad(eval(row), [x, y, x], weight)
    else:
        eval(row).backward(weight, create_graph=how == "create_graph")
        grads = [x.grad, y.grad]
    arrays = [tensor.detach().numpy() for tensor in (x, y, weight, *grads)]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(arrays, 2))
    assert all(array.flags.writeable for array in arrays)
    assert weight.tolist() == [1, 1]


def test_a_very_deep_graph_is_differentiated_and_freed_without_the_collector():
    # In a process of its own, because a recursive release would crash the interpreter.
    code = """
        import gc, weakref
        import tinygrad_lite as tl

        gc.disable()
        for differentiate in (True, False):
            y = x = tl.ones((), requires_grad=True)
            for _ in range(200_000):
                y = -y
            if differentiate:
                y.backward()
                print(x.grad.item())
            root = weakref.ref(x)
            del x, y
            print(root() is None)
    """
    assert run_python(code).split() == ["1.0", "True", "True"]


def test_a_gradient_passes_through_views_without_sharing_memory():
    x, y = (tl.randn(2, 3, requires_grad=True) for _ in range(2))
    upstream = tl.ones(6)
    (x.view(6) + y.view(6)).backward(upstream)
    ((x + y).view(6) * 2).sum().backward()
    x.grad.zero_()
    assert (y.grad.tolist(), upstream.tolist()) == ([[3.0] * 3] * 2, [1.0] * 6)


@pytest.mark.parametrize("shape", [(2, 3, 3, 3), (2, 320, 3, 3), (4, 64, 16, 16)])
@pytest.mark.parametrize("reduction", [tl.mean, tl.sum])
def test_no_gradient_is_added_into_the_repeated_one_of_a_reduction(shape, reduction):
    x, weight = tl.randn(shape, requires_grad=True), tl.randn(shape)
    share = 1 if reduction is tl.sum else 1 / (shape[2] * shape[3])
    for _ in range(3):  # a rule may be planned only when it comes again
        x.grad = None
        ((x * weight).sum() + (reduction(x, (2, 3), keepdim=True) * 2).sum()).backward()
        tl.testing.assert_close(x.grad, weight + 2 * share)


def test_a_gradient_that_overlaps_the_accumulated_one_is_added_whole():
    x = tl.zeros(9, 9, requires_grad=True)
    before = np.arange(81, dtype=np.float32).reshape(9, 9)
    x.grad = tl.tensor(before)
    x.backward(x.grad.t())
    np.testing.assert_array_equal(x.grad.numpy(), before + before.T)
