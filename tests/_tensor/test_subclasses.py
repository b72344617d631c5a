import pytest

import tinygrad_lite as lite

EXPRESSIONS = """
x + 1, 1 - x, plain * x, x[0], x.T, x.data, x.detach(), x.sum(), x.max(0).values, x.split(1)[0]
t.cat([plain, x]), t.exp(x), t.nn.functional.linear(x, plain), plain.matmul(x), t.split(x, 1)[1]
x.as_subclass(t.Tensor) + 1, t.nn.Parameter(plain) + 1, x.add_(1), x
t.Tensor._make_subclass(type(x), plain, True) * 2,
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_results_keep_the_subclass(real_torch, expression):
    def run(t):
        class Marked(t.Tensor):
            pass

        names = {"t": t, "x": t.zeros(2, 2).as_subclass(Marked), "plain": t.ones(2, 2)}
        return [
            (type(y).__name__, repr(y.detach()), y.requires_grad) for y in eval(expression, names)
        ]

    assert run(lite) == run(real_torch)


def test_gradients_pass_through_a_subclass():
    class Marked(lite.Tensor):
        pass

    plain = lite.ones(2, requires_grad=True)
    leaf = lite.Tensor._make_subclass(Marked, lite.full((2,), 3.0), True)
    lite.mul(plain.as_subclass(Marked), leaf).sum().backward()
    assert (plain.grad.tolist(), leaf.grad.tolist()) == ([3, 3], [1, 1])


def test_an_override_is_called_or_the_call_is_refused():
    class Doubling(lite.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            result = super().__torch_function__(func, types, args, kwargs)
            return result * 2 if func is lite.Tensor.sum else result

    x = lite.ones(3).as_subclass(Doubling)
    assert x.sum().item() == 6
    with pytest.raises(NotImplementedError, match="Doubling"):
        lite.sum(x)
