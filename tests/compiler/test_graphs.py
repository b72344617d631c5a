"""Compiled modules and functions inside an eager loop."""

import copy
import pickle

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.compiler.test_training import MODELS, batch, classifier, state, step_for
from tests.compiler.twins import check_twins
from tinygrad_lite import nn
from tinygrad_lite.compiler import NotReplayableError

pytestmark = pytest.mark.filterwarnings("error")

MODULES = MODELS | {"plain": lambda: classifier(nn.Tanh())}


@pytest.mark.parametrize("name", MODULES)
def test_an_eager_loop_trains_a_compiled_module(name):
    def program(compile):
        model = MODULES[name]()
        optimizer = tl.optim.SGD(model.parameters(), 0.1)
        step = step_for(compile(model), optimizer)
        for number in range(8):
            model.train(number < 4)
            yield step(*batch()), state(model, optimizer)

    check_twins(program)


@pytest.mark.parametrize("name", ["plain", "layer norm", "dropout and batch norm", "transformer"])
def test_several_calls_retained_graphs_and_second_derivatives(name):
    def program(compile):
        model = MODULES[name]()
        compiled = compile(model)
        for _ in range(4):
            model.zero_grad()
            x = tl.randn(5, 4, requires_grad=True)
            inner = x * next(model.parameters()).flatten()[:4]
            inner.register_hook(lambda grad: grad * 2) if _ == 3 else None
            loss = (compiled(inner) * compiled(x.sin())).sum()
            (slope,) = tl.autograd.grad(loss, x, create_graph=True)
            loss.backward(retain_graph=True)
            (loss + slope.square().sum()).backward()
            yield loss, slope, x.grad, [param.grad for param in model.parameters()]

    (compiled,) = check_twins(program)
    outputs = [compiled(tl.randn(5, 4, requires_grad=True).sin()) for _ in range(2)]
    assert outputs[-1].grad_fn.name() == "CompiledBackward0"


def test_a_function_with_several_outputs():
    def program(compile):
        w = tl.randn(3, requires_grad=True)
        one = compile(lambda x: ((x * w).sum(), x.argmax()))
        for _ in range(4):
            x = tl.randn(3)
            one(x)[0].backward()
            yield w.grad, one(x)[1]

    check_twins(program)


def test_several_differentiable_outputs_have_the_graph_of_eager_code():
    def program(compile):
        v, w = (tl.randn(3, requires_grad=True) for _ in range(2))
        several = compile(lambda x: (h := (x * v).tanh(), (h * h).sum(), (x * w).exp()))
        for _ in range(4):
            v.grad = w.grad = None
            hidden, total, apart = several(tl.randn(3))
            yield tl.autograd.grad(total, hidden, retain_graph=True)
            (slope,) = tl.autograd.grad(total, v, create_graph=True)
            (total + slope.sum()).backward()
            yield v.grad, w.grad is None
            apart.sum().backward()
            yield w.grad
            stale = several(tl.randn(3))[0]
            with tl.no_grad():
                v.mul_(0.5)
            x = tl.randn(3)
            changed = several(x)[2]
            x.zero_()
            with pytest.raises(RuntimeError, match="inplace"):
                changed.sum().backward()
            yield stale

    check_twins(program)


class Branching(nn.Module):
    def __init__(self, repeats):
        super().__init__()
        self.trunk, self.heads, self.back = nn.Linear(4, 6), nn.Linear(6, 4), nn.Linear(2, 4)
        self.repeats = repeats

    def forward(self, x):
        hidden = self.trunk(x).tanh()
        mean, spread = self.heads(hidden).chunk(2, 1)
        outputs = [(mean * 2).tanh(), hidden.square().sum()]
        outputs.append(self.back(outputs[0] + spread.exp() * tl.randn_like(spread)).sigmoid())
        for _ in range(self.repeats):
            outputs.append(outputs[-1].sin())
        return outputs


@pytest.mark.parametrize("repeats", [0, 20])
@pytest.mark.parametrize("used", [(0,), (1,), (2,), (0, 1), (0, 1, -1)])
def test_the_backward_pass_of_several_outputs_is_replayed(used, repeats):
    def program(compile):
        model = Branching(repeats)
        compiled = compile(model)
        for _ in range(4):
            model.zero_grad()
            outputs = compiled(x := tl.randn(5, 4, requires_grad=True))
            outputs[0].register_hook(lambda grad: grad * 3)
            outputs[0].retain_grad()
            sum(outputs[at].square().sum() for at in used).backward()
            yield x.grad, outputs[0].grad, [param.grad for param in model.parameters()]

    (compiled,) = check_twins(program)
    outputs = [compiled(tl.randn(5, 4, requires_grad=True)) for _ in range(2)][-1]
    names = {x.grad_fn.name() for x in outputs}
    assert (names == {"CompiledBackward0"}) == (not repeats)


def test_a_second_derivative_passes_through_a_saved_output():
    def program(compile):
        compiled = compile(lambda x: (x * 2).tanh())
        for _ in range(4):
            y = compiled(x := tl.randn(3, requires_grad=True))
            (slope,) = tl.autograd.grad(y.sum(), x, create_graph=True)
            yield tl.autograd.grad(slope.sum(), [y, x])

    check_twins(program)


def test_overlapping_differentiable_outputs_are_not_run_eagerly_in_silence():
    def function(x):
        y = x * 2.5
        return y, y.view(())

    x, compiled = tl.ones((), requires_grad=True), tl.compile(function)
    with pytest.warns(UserWarning, match="a view of it") as caught:
        [sum(compiled(x)).backward() for _ in range(4)]
    assert (len(caught), x.grad) == (1, 20)
    with pytest.raises(NotReplayableError, match="a view of it"):
        tl.compile(function, fullgraph=True)(x)


@pytest.mark.parametrize("change", ["input", "buffer", "bias", "mode", "option"])
@pytest.mark.parametrize("create_graph", [False, True])
def test_a_change_that_eager_code_does_not_mind_between_the_passes(change, create_graph):
    def program(compile):
        model = nn.Sequential(nn.Tanh(), nn.Linear(4, 4), nn.LayerNorm(4), nn.Dropout(0.25))
        compiled, params = compile(model), list(model.parameters())
        for _ in range(4):
            model.train()[2].eps = 1e-5
            x = tl.from_numpy(buffer := np.array(tl.randn(3, 4).numpy()))
            out = compiled(x)
            match change:
                case "input":
                    x.add_(1)
                case "buffer":
                    buffer += 1
                case "bias":
                    model[1].bias.detach().add_(1)
                case "mode":
                    model.eval()
                case "option":
                    model[2].eps = 1.0
            for column in (0, 1):
                loss = out[:, column].sum()
                yield tl.autograd.grad(loss, params, retain_graph=True, create_graph=create_graph)

    assert len(check_twins(program)[0]._compiled._replays) == 1


def test_a_changed_weight_does_not_stop_a_derivative_that_does_not_need_it():
    def program(compile):
        model = classifier(nn.Tanh())
        compiled = compile(model)
        for _ in range(4):
            loss = compiled(batch()[0].requires_grad_()).sum()
            model[0].weight.detach().mul_(2)
            yield tl.autograd.grad(loss, model[2].weight)

    check_twins(program)


def test_the_wrapper_of_a_container_is_one():
    model = classifier()
    compiled = tl.compile(model)
    assert (len(compiled), list(compiled), compiled[1]) == (2, list(model), model[1])
    assert tl.compile(nn.ReLU())


def test_changing_a_saved_weight_raises_at_backward():
    model = classifier()
    compiled = tl.compile(model)
    for _ in range(3):
        loss = compiled(batch()[0]).sum()
    with tl.no_grad():
        model[1].weight.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_the_wrapper_shares_the_modules_attributes():
    model = nn.LeakyReLU()
    compiled = tl.compile(model)
    compiled.negative_slope = 0.5
    assert (model.negative_slope, compiled.inplace) == (0.5, False)
    assert not compiled.eval()._orig_mod.training
    assert list(tl.compile(nn.Linear(2, 2)).state_dict()) == ["_orig_mod.weight", "_orig_mod.bias"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_weights_of_its_own(clone):
    compiled, x = tl.compile(classifier()), batch()[0]
    before = [compiled(x) for _ in range(3)][-1]
    other = clone(compiled)
    nn.init.zeros_(compiled._orig_mod[1].weight)
    assert other(x).allclose(before, atol=1e-6)


def test_methods_decorators_and_nesting():
    def program(compile):
        class Trainer:
            def __init__(self):
                self.model, self.step = compile(classifier()), 0
                self.optimizer = tl.optim.SGD(self.model.parameters(), 0.1)

            @compile
            def train(self, x, y):
                self.optimizer.zero_grad()
                nn.functional.cross_entropy(self.model(x), y).backward()
                self.optimizer.step()

        trainer = Trainer()
        for trainer.step in range(6):
            trainer.train(*batch())
        yield list(trainer.model.parameters())

    assert len(check_twins(program)[0]._replays) == 2
    assert tl.compile(fullgraph=True, mode="max-autotune")(tl.sin)(tl.zeros(())) == 0
    assert tl.compile(tl.sin, disable=True) is tl.sin
    with pytest.raises(TypeError, match="got int"):
        tl.compile(3)
