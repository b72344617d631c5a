import gc
import weakref

import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import check_parity, no_slopes


def function(lib, forward, backward, setup_context=None):
    methods = {"forward": forward, "backward": backward, "setup_context": setup_context}
    body = {name: staticmethod(method) for name, method in methods.items() if method}
    return type("Mine", (lib.autograd.Function,), body).apply


def saves_inputs(lib, x, y):
    def forward(ctx, x, scale, y):
        assert ctx.needs_input_grad == (True, False, True)
        assert not lib.is_grad_enabled()
        ctx.save_for_backward(x, None, y)
        ctx.shape = scale
        return x * x * y * scale

    def backward(ctx, grad):
        x, _, y = ctx.saved_tensors
        return grad * 2 * x * y * ctx.shape, None, grad * x * x * ctx.shape

    return function(lib, forward, backward)(x, 3, y[0])


def saves_outputs(lib, x, y):
    def setup_context(ctx, inputs, output):
        assert inputs[1] == 2
        ctx.save_for_backward(*output[:2])
        ctx.mark_non_differentiable(output[2])

    def backward(ctx, rising, falling, *unused):
        up, down = ctx.saved_tensors
        return 2 * (rising * up - falling * down), None

    def forward(x, rate=2):
        return (rate * x).exp(), (-rate * x).exp(), x + 1, x.argmax(), "text"

    apply = function(lib, forward, backward, setup_context)
    up, down, shifted, place, text = apply(x)
    assert up.grad_fn is down.grad_fn
    return up * down * y + down, apply(y)[1], shifted.requires_grad, place, text


def returns_its_input(lib, x, y):
    return function(lib, lambda ctx, x: x, lambda ctx, grad: -grad)(x) * x * y


def writes_in_place(lib, x, y):
    def forward(ctx, x):
        ctx.mark_dirty(x.copy_(x.exp()))
        ctx.save_for_backward(x)
        return x

    apply = function(lib, forward, lambda ctx, grad: grad * ctx.saved_tensors[0])
    whole, base = x * y, x + y
    assert apply(whole) is whole
    apply(base[0])
    return whole, base * 1


@pytest.mark.parametrize(
    "call", [saves_inputs, saves_outputs, no_slopes(returns_its_input), writes_in_place]
)
def test_derivatives_to_third_order(torch, call):
    check_parity(torch, call, sample((2, 3)) / 4, sample((2, 3)) / 8, order=3)


def double(ctx, x):
    ctx.save_for_backward(x)
    return x * 2


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda ctx, grad: (grad, grad), RuntimeError, "incorrect number"),
        (lambda ctx, grad: grad[:1], RuntimeError, "invalid gradient at index 0"),
        (lambda ctx, grad: grad.numpy(), TypeError, "must be a Tensor"),
        (None, NotImplementedError, "must implement backward"),
    ],
)
def test_a_bad_backward_changes_no_grad(backward, error, message):
    x = tl.ones(2, requires_grad=True)
    with pytest.raises(error, match=message):
        (function(tl, double, backward)(x) + x).sum().backward()
    assert x.grad is None


def test_saved_tensors_are_guarded_and_freed():
    apply = function(tl, double, lambda ctx, grad: grad * 2)
    h = tl.ones((), requires_grad=True) + 1
    y = apply(h)
    y.backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()
    y = apply(h)
    h.add_(1)
    with pytest.raises(RuntimeError, match="saved tensor 0 of MineBackward"):
        y.backward()


def test_memory_is_shared_with_neither_the_engine_nor_the_user():
    kept, x, y = tl.ones(2), tl.ones(2, requires_grad=True), tl.ones(2, requires_grad=True)
    apply = function(tl, double, lambda ctx, grad: grad.zero_() is None or kept)
    ((apply(x) + apply(x) + (y + 0)) * 3).sum().backward()
    assert (kept.tolist(), x.grad.tolist(), y.grad.tolist()) == ([1, 1], [2, 2], [3, 3])


def test_writes_cannot_get_round_the_derivative():
    h = tl.ones(2, requires_grad=True) * 2
    y = function(tl, lambda ctx, x: x, lambda ctx, grad: -grad)(h)
    with pytest.raises(RuntimeError, match="custom Function"):
        y.add_(1)
    h.add_(1)
    with pytest.raises(RuntimeError, match="custom Function"):
        y.sum()


def test_unused_outputs_need_not_be_materialized():
    def forward(ctx, x):
        ctx.set_materialize_grads(False)
        return x + 1, x + 2

    seen, x = [], tl.ones((), requires_grad=True)
    function(tl, forward, lambda ctx, *grads: seen.extend(grads))(x)[1].backward()
    assert (seen, x.grad) == ([None, 1], None)


def test_once_differentiable_refuses_a_second_derivative():
    backward = tl.autograd.function.once_differentiable(lambda ctx, grad: grad * 2)
    x = tl.ones((), requires_grad=True)
    (slope,) = tl.autograd.grad(function(tl, double, backward)(x), x, create_graph=True)
    assert slope.item() == 2
    with pytest.raises(RuntimeError, match="differentiate twice"):
        tl.autograd.grad(slope + x, x)


def test_a_pointwise_loss_refuses_a_derivative_that_it_would_not_follow():
    apply = function(tl, double, lambda ctx, grad: -grad)
    loss = tl.nn.functional.pointwise_loss(lambda input, target: apply(input - target))
    with pytest.raises(TypeError, match="cannot use the Function"):
        loss(tl.ones(2, requires_grad=True), tl.ones(2))


def test_a_saved_output_makes_no_cycle():
    x = tl.ones(2, requires_grad=True)
    gc.disable()
    try:
        outputs = saves_outputs(tl, x, x)
        root = weakref.ref(x)
        del x, outputs
        assert root() is None
    finally:
        gc.enable()


def test_the_graph_can_be_walked(torch):
    def walk(node):
        return node and (node.name(), [(walk(edge), at) for edge, at in node.next_functions])

    def graph(lib):
        x = lib.ones(2, requires_grad=True)
        first, second = function(lib, lambda ctx, x, n: (x + n, x - n), None)(x * x, 1)
        square = first.grad_fn.next_functions[0][0]
        assert square.next_functions[0][0] is square.next_functions[1][0]
        assert square.next_functions[0][0].variable is x
        return walk((first * lib.ones(2) + second).sum().grad_fn)

    assert graph(tl) == graph(torch)
