"""Any op may be declared, and a replay has to do what eager code does with it."""

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.compiler.twins import check_twins
from tinygrad_lite.core.op import Op
from tinygrad_lite.kernels.movement import copies
from tinygrad_lite.kernels.runtime.routine import Routine, composed


def check_calls(function):
    def program(compile):
        compiled = compile(function)
        for _ in range(5):
            x = tl.randn(4, 3, requires_grad=True)
            yield compiled(x), x.grad

    check_twins(program)


def add_noise(x):
    noise = tl.rand(x.shape).numpy()
    return np.add(x, noise, out=x)


@pytest.mark.parametrize(
    "op",
    [
        Op("noise", add_noise, writes=[0], draws=True),
        Op("noise", lambda wanted, x: (add_noise(x * 1), None), definition=abs, draws=True),
        Op("noise", Routine(lambda x: add_noise(x * 1), plan=lambda planner, x: None), draws=True),
    ],
    ids=["in place", "defined", "planned"],
)
def test_a_random_op_draws_once_in_each_call(op):
    check_calls(lambda x: op(tl.ones(4, 3)) * x.detach())


def test_several_outputs_of_constants_can_be_written_to():
    twice = Op("twice", composed(lambda x: (copies.copy(x), copies.copy(x))))

    def function(x):
        first, second = twice(tl.ones(4, 3))
        return first.add_(x.detach()), second

    compiled, x = tl.compile(function, fullgraph=True), tl.randn(4, 3)
    for _ in range(3):
        tl.testing.assert_close(compiled(x), (x + 1, tl.ones(4, 3)))
    assert compiled._replays[0]._program._actions is not None  # so it did not fall back


def test_a_view_whose_base_gained_a_history():
    def function(x):
        base = tl.zeros(4, 3)
        view = base[1:]
        base += x
        tl.nn.functional.mse_loss(view, tl.ones(3, 3)).backward()

    check_calls(function)
