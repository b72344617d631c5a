import contextvars

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import check_parity


def hooks_in_order(lib, x):
    h, seen = x * 2, []
    h.retain_grad()
    h.register_hook(lambda grad: grad + 1)
    h.register_hook(lambda grad: grad * 3)
    h.register_hook(lambda grad: grad * 100).remove()
    x.register_hook(lambda grad: seen.append(grad.clone()))
    with x.register_hook(lambda grad: -grad):
        (h * h + x).sum().backward(retain_graph=True)
    (h * x).sum().backward()
    return h.grad, x.grad, seen, h.retains_grad, x.retains_grad


def hooks_stay_and_retention_follows_a_write(lib, x):
    h, seen = x * 2, []
    h.register_hook(lambda grad: seen.append(grad.clone()))
    h.retain_grad()
    h.mul_(3)
    h[0].mul_(5)
    h[1, 0] = 0
    (h * h).sum().backward()
    return h.grad, seen


def only_some_inputs(lib, x):
    other, h = lib.ones(3, requires_grad=True), x * 2
    lib.autograd.backward([(h * other).sum(), h * h], [None, x.detach()], inputs=[h, other])
    return h.grad, other.grad, x.grad


@pytest.mark.parametrize(
    "call", [hooks_in_order, hooks_stay_and_retention_follows_a_write, only_some_inputs]
)
def test_parity(torch, call):
    check_parity(torch, lambda lib, x: call(lib, x.requires_grad_()), sample((2, 3)), order=0)


def test_misuse_raises():
    x = tl.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="doesn't require gradient"):
        x.detach().register_hook(print)
    with pytest.raises(RuntimeError, match="requires_grad=False"):
        x.detach().retain_grad()
    with pytest.raises(TypeError, match="callable"):
        x.register_hook(1)
    with pytest.raises(RuntimeError, match="cannot be empty"):
        x.sum().backward(inputs=[])
    x.register_hook(lambda grad: grad[:1])
    with pytest.raises(RuntimeError, match="a hook returned"):
        x.sum().backward()


def test_hooks_and_functions_run_in_the_callers_context():
    setting, seen = contextvars.ContextVar("setting", default="lost"), []

    def look(*grads):
        seen.append((setting.get(), np.geterr()["over"]))
        return grads[-1]

    class Looking(tl.autograd.Function):
        forward, backward = staticmethod(lambda ctx, x: x * 1), staticmethod(look)

    x = tl.ones(1, requires_grad=True)
    y = Looking.apply(x)
    x.register_hook(look), y.register_hook(look)
    setting.set("kept")
    with np.errstate(over="raise"):
        y.backward()
    assert seen == [("kept", "raise")] * 3
