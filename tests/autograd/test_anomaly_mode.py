import pytest

import tinygrad_lite as tl
from tinygrad_lite.autograd import detect_anomaly, is_anomaly_enabled, set_detect_anomaly
from tinygrad_lite.nn import functional as F


def test_a_forward_nan_names_its_op_and_line():
    x = tl.tensor([-1.0])
    with detect_anomaly(), pytest.raises(RuntimeError, match=r"(?s)'log'.*forward.*x\.log\(\)"):
        x.log()
    assert not is_anomaly_enabled()


def test_a_nan_that_was_given_is_not_blamed_on_the_op():
    with detect_anomaly():
        assert (tl.tensor(tl.nan) + tl.ones(()) * tl.nan).item() != 0


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_backward_nan_names_the_forward_line(create_graph):
    x = tl.zeros(1, requires_grad=True)
    with detect_anomaly():
        root = x.sqrt()
        loss = (root * 0).sum()
        with pytest.raises(RuntimeError, match=r"(?s)SqrtBackward0.*root = x\.sqrt\(\)"):
            loss.backward(create_graph=create_graph)
    assert x.grad is None


def test_backward_alone_can_be_checked():
    loss = (tl.zeros(1, requires_grad=True).sqrt() * 0).sum()
    with detect_anomaly(check_nan=False):
        loss.backward(retain_graph=True)
    with detect_anomaly(), pytest.raises(RuntimeError, match="forward pass under detect_anomaly"):
        loss.backward()


def test_a_function_is_named():
    class Broken(tl.autograd.Function):
        forward = staticmethod(lambda ctx, x: x + 1)
        backward = staticmethod(lambda ctx, grad: grad * 0 / 0)

    with detect_anomaly():
        y = Broken.apply(tl.ones((), requires_grad=True))
        with pytest.raises(RuntimeError, match=r"(?s)BrokenBackward.*y = Broken\.apply"):
            y.backward()


def test_masked_logits_raise_no_alarm_and_get_the_same_gradient(kernels):
    x = tl.tensor([[0.0, -tl.inf, 1.0]], requires_grad=True)

    def gradient():
        loss = F.cross_entropy(x, tl.tensor([[0.5, 0.0, 0.5]])) + x.softmax(1)[0, 0]
        return tl.autograd.grad(loss, x)[0]

    assert tl.allclose(detect_anomaly()(gradient)(), gradient())


def test_the_switch_works_with_and_without_a_block():
    set_detect_anomaly(True)
    try:
        with set_detect_anomaly(False):
            assert not is_anomaly_enabled()
        assert is_anomaly_enabled()
    finally:
        set_detect_anomaly(False)
    assert not is_anomaly_enabled()
