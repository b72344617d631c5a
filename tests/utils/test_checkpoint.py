import contextlib
import tracemalloc
import weakref

import pytest

import tinygrad_lite as tl
from tinygrad_lite import nn
from tinygrad_lite.testing import assert_close
from tinygrad_lite.utils.checkpoint import CheckpointError, checkpoint, checkpoint_sequential


class Cube(tl.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        return 3 * grad * ctx.saved_tensors[0] ** 2


def plainly(function, *args, use_reentrant=None, **kwargs):
    return function(*args, **kwargs)


@pytest.mark.parametrize("use_reentrant", [False, True])
@pytest.mark.parametrize("input_has_grad", [False, True])
def test_two_orders_of_gradients_and_the_generator_are_unchanged(use_reentrant, input_has_grad):
    def outcome(run):
        tl.manual_seed(0)
        net = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.ReLU(True), nn.Dropout())
        x = tl.randn(6, 4, dtype=tl.float64, requires_grad=input_has_grad)
        params = list(net.double().parameters())

        def block(x, *, scale):
            hidden = run(net, x)
            hidden[:, 0] *= 2
            return {"out": (Cube.apply(hidden.tanh()) * scale, None), "more": [hidden.softmax(1)]}

        result = run(block, x, scale=2.0, use_reentrant=use_reentrant)
        loss = (result["out"][0] * tl.rand(6, 4) + result["more"][0] ** 2).sum()
        grads = tl.autograd.grad(loss, params, create_graph=True)
        (loss + sum(grad.square().sum() for grad in grads)).backward()
        return loss, grads, [param.grad for param in params], x.grad, tl.rand(2)

    assert_close(outcome(checkpoint), outcome(plainly))


def test_only_the_inputs_of_segments_are_held():
    x = tl.randn(100, 100, requires_grad=True)  # too small for the pool of buffers

    def measured(segments):
        tracemalloc.start()
        loss = checkpoint_sequential([tl.sin] * 64, segments, x).sum()
        held = tracemalloc.get_traced_memory()[0]
        (grad,) = tl.autograd.grad(loss, x)
        left, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return grad, held / x.nbytes, peak / x.nbytes, left / x.nbytes

    checkpoint_sequential([tl.sin] * 4, 2, x).sum().backward()
    (plain, all_held, _, _), (grad, held, peak, left) = measured(1), measured(8)
    assert tl.equal(grad, plain)
    assert all_held > 62
    assert held < 19
    assert peak < 24
    assert left < 5


def test_it_runs_twice_each_in_its_context_and_then_lets_go():
    log = []

    @contextlib.contextmanager
    def noted(name):
        log.append(name)
        yield

    x = tl.ones(3, requires_grad=True) * 2
    loss = checkpoint(lambda x: x.sin().exp(), x, context_fn=lambda: (noted(1), noted(2))).sum()
    x = weakref.ref(x)
    loss.backward()
    assert log == [1, 2]
    assert x() is None
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()


def test_a_function_that_cannot_repeat_itself_is_refused():
    x, functions = tl.ones(3, requires_grad=True), [tl.sin, tl.exp]
    with pytest.raises(CheckpointError, match="the same each time"):
        checkpoint(lambda x: functions.pop()(x), x).sum().backward()
    shift = tl.ones(3)
    out = checkpoint(lambda x, shift: (x + shift).sin(), x, shift)
    shift += 1
    with pytest.raises(CheckpointError, match="inplace"):
        out.sum().backward()
    assert x.grad is None


def test_the_second_run_is_under_the_same_autocast():
    net, x = nn.Linear(4, 4), tl.randn(2, 4).bfloat16()
    with tl.autocast("cpu"):
        outs = [run(lambda x: net(x).sin(), x).sum() for run in (checkpoint, plainly)]
    assert_close(*[tl.autograd.grad(out, net.weight) for out in outs])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("inside", [False, True])
def test_with_compile(inside):
    net, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh()), tl.randn(2, 4, requires_grad=True)
    compiled = tl.compile(net if inside else lambda x: checkpoint(net, x))
    for _ in range(4):
        out = checkpoint(compiled, x) if inside else compiled(x)
        assert_close(tl.autograd.grad(out.sum(), x), tl.autograd.grad(net(x).sum(), x))
