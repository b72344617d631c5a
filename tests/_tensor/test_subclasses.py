import subprocess
import sys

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


OVERRIDE = """
import tinygrad_lite as t
from tinygrad_lite import cat
doubled, seen = {t.sum, t.Tensor.sum, t.nn.functional.linear}, []

class Doubling(t.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        seen.append(func)
        result = super().__torch_function__(func, types, args, kwargs)
        return result.as_subclass(t.Tensor) * 2 if func in doubled else result

plain, layer = t.ones(3, requires_grad=True), t.nn.Linear(3, 2)
for x in t.Tensor._make_subclass(Doubling, t.ones(3)), plain.as_subclass(Doubling):
    assert t.sum(x).item() == x.sum().item() == 6 and t.sum(plain).item() == 3
    assert t.equal(layer(x), 2 * layer(plain))
    seen.clear()
    assert type(cat([plain, x], dim=0)) is type(t.exp(x)) is Doubling and seen == [t.cat, t.exp]
t.sum(t.mul(x, 3)).backward()
assert plain.grad.tolist() == [6, 6, 6]
"""


def test_an_override_sees_methods_functions_and_layers():
    subprocess.run([sys.executable, "-c", OVERRIDE], check=True)  # it changes the whole process
