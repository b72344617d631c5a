"""Shared memory, and what a call does to the objects that it is given."""

import gc
import logging
import weakref

import pytest

import tinygrad_lite as tl
from tests.compiler.twins import check_twins
from tinygrad_lite import nn
from tinygrad_lite.compiler import NotReplayableError
from tinygrad_lite.nn import functional as F

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("state['h'] = state['h'] + x", "replaces an argument's items"),
        ("state['all'].reverse()", "replaces an argument's items"),
        ("x.data = x * 2", "replaces an argument's items"),
        ("x.tag = 1", "changes tag"),
        ("x.grad = state['h']", "`grad` that it did not make"),
        ("y = x * 2; y.tag = 1; return y", "attributes or a class"),
        ("return nn.Parameter(x * 2)", "attributes or a class"),
    ],
)
def test_an_effect_that_a_replay_would_lose_is_refused(statement, reason):
    scope = {"nn": nn}
    exec(f"def function(state, x): {statement}", scope)
    state = {"h": tl.zeros(3), "all": [tl.zeros(3), tl.ones(3)]}
    with pytest.raises(NotReplayableError, match=reason):
        tl.compile(scope["function"], fullgraph=True)(state, tl.ones(3))


def test_an_argument_that_gains_an_attribute():
    function, x = tl.compile(lambda x: x * getattr(x, "scale", 1)), tl.ones(())
    assert [function(x) for _ in range(3)] == [1, 1, 1]
    x.scale = 2
    assert function(x) == 2


def test_an_argument_that_turns_out_to_be_a_parameter():
    def program(compile):
        first, second = (tl.randn(3, requires_grad=True) for _ in range(2))

        @compile
        def step(weight):
            weight.grad = second.grad = None
            (weight * weight * second).sum().backward()

        for weight in (first, first, first, second, second, first):
            step(weight)
            yield first.grad, second.grad

    check_twins(program)


def test_a_container_that_was_given_or_reached_is_returned_itself():
    kept = [tl.zeros(1)]
    function = tl.compile(lambda state: (state["h"].add_(1), state, kept), fullgraph=True)
    for _ in range(4):
        _, same, reached = function(state := {"h": tl.zeros(1)})
        assert same is state
        assert reached is kept


def test_writing_to_a_clone_spares_what_a_pullback_reads():
    def program(compile):
        @compile
        def step(x):
            hidden = x * 2
            (F.layer_norm(hidden, (3,)) * hidden.clone().mul_(3)).sum().backward()

        for _ in range(4):
            step(x := tl.randn(8, 3, requires_grad=True))
            yield x.grad

    check_twins(program)


def test_outputs_go_on_sharing_memory():
    def program(compile):
        function = compile(lambda x: ((y := x * 2).t()[0], y, y.detach()))
        for _ in range(4):
            outputs = function(tl.randn(2, 3))
            outputs[0].add_(1)
            yield outputs

    check_twins(program)


def test_an_argument_whose_graph_was_spent_only_in_the_first_call():
    def program(compile):
        weight, square = tl.randn(3, requires_grad=True), compile(lambda x: x * x)
        (hidden := weight.exp()).sum().backward()
        square(hidden)
        for _ in range(3):
            square(weight.exp()).sum().backward()
            yield weight.grad

    check_twins(program)


def test_switching_requires_grad_and_modes():
    def program(compile):
        model = nn.Sequential(nn.Linear(4, 3), nn.Dropout())

        @compile
        def slope(x):
            model.requires_grad_(False).eval()
            model(x.requires_grad_()).sum().backward()
            model.train()

        for _ in range(4):
            model.requires_grad_()
            slope(x := tl.randn(8, 4))
            yield x, x.grad, list(model.parameters()), model.training

    assert len(check_twins(program)[0]._replays) == 1


def test_a_logger_that_is_off_is_replayed_until_it_is_turned_on(caplog):
    logger = logging.getLogger("a step")

    @tl.compile
    def function(x):
        logger.debug("called")
        assert x.shape == (3,)
        return x * 2

    for _ in range(3):
        function(tl.ones(3))
    assert len(function._replays) == 1
    with caplog.at_level(logging.DEBUG, "a step"), pytest.warns(UserWarning, match="eagerly"):
        function(tl.ones(3))
    assert caplog.messages == ["called"]


def test_a_recording_lets_go_of_its_arguments():
    function, x = tl.compile(nn.Linear(4, 3)), tl.randn(8, 4, requires_grad=True)
    function(x)
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


def test_a_pointwise_chain_deeper_than_the_stack():
    def chain(x):
        for _ in range(600):
            x = -x
        return x

    function = tl.compile(chain, fullgraph=True)
    assert [function(tl.ones(2)).tolist() for _ in range(3)] == [[1, 1]] * 3


def test_operands_in_different_orders_leave_the_same_views():
    def program(compile):
        @compile
        def function(x, y):
            mixed = x.t() * y
            mixed.reshape(-1).add_(1)
            return mixed, y * x.t() + x.t()

        for _ in range(4):
            outputs = function(tl.randn(4, 4), tl.randn(4, 4))
            yield outputs, [each.stride() for each in outputs]

    check_twins(program)


def test_replaced_attributes_and_defaults_are_noticed():
    class Options:
        def __init__(self):
            self.scale = 2

    def program(compile):
        options = Options()

        def function(x, shift=1, *, power=1):
            return (x * options.scale + shift) ** power

        compiled = compile(function)
        for owner, name, value in (
            (options, "__dict__", {"scale": 3}),
            (function, "__defaults__", (5,)),
            (function, "__kwdefaults__", {"power": 2}),
        ):
            yield [compiled(tl.ones(())) for _ in range(3)]
            setattr(owner, name, value)
        yield compiled(tl.ones(()))

    check_twins(program)
