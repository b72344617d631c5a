import functools
import gc
import random
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tinygrad_lite as tl
from tests.explain.scene import state_of, stateful_model
from tinygrad_lite import explain, nn
from tinygrad_lite.core.modes import mode


def surface(model, loss):
    return explain.cost_surface(loss, (model[0].weight, (0, 1)), (model[4].bias, 0), steps=3)


def landscape(model, loss):
    return explain.loss_landscape(model, loss, steps=3, progress=False)


def over(loss):
    w = tl.zeros(2)
    return explain.cost_surface(loss, (w, 0), (w, 1), steps=2).cost


@pytest.mark.parametrize("sweep", [surface, landscape])
@pytest.mark.parametrize("error", [None, KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("set_to_none", [True, False])
def test_a_training_closure_leaves_no_trace(sweep, error, set_to_none):
    model, x, calls = stateful_model(), tl.randn(5, 3), []
    optimizer = tl.optim.SGD(model.parameters(), lr=0.1)
    model(x).sum().backward()
    model[4].bias.grad = None
    earlier = model(x).square().sum()
    wanted = tl.autograd.grad(earlier, model[0].weight, retain_graph=True)[0]

    def loss():
        optimizer.zero_grad(set_to_none)
        value = model(x).square().mean() + random.random() + np.random.rand()  # noqa: NPY002
        value.backward()
        optimizer.step()
        model.eval()
        tl.set_grad_enabled(False)
        calls.append(1)
        if error and len(calls) == 4:
            raise error
        return value

    before = state_of(model)
    if error:
        with pytest.raises(error):
            sweep(model, loss)
    else:
        sweep(model, loss)
    assert state_of(model) == before
    assert not mode.observers
    assert tl.equal(tl.autograd.grad(earlier, model[0].weight)[0], wanted)


@pytest.mark.parametrize("sweep", [surface, landscape])
def test_every_point_starts_from_the_same_state(sweep):
    model, x = stateful_model(), tl.randn(5, 3)
    middle = sweep(model, lambda: model(x).square().mean()).cost[1, 1]
    assert middle == pytest.approx(model(x).square().mean().item(), rel=1e-6)


def test_tensors_and_generators_outside_any_module_are_restored():
    total, table, generator = tl.zeros(()), tl.zeros(3, 2), tl.Generator().manual_seed(1)
    row, state = table[1], generator.get_state()

    def loss():
        table[0].data.add_(1)
        row.fill_(2)
        table.mul_(3).index_add_(0, tl.tensor([2]), tl.ones(1, 2))
        total.copy_(total + tl.rand((), generator=generator))
        return total + table.sum()

    assert np.ptp(over(loss)) == 0
    assert not total.any()
    assert not table.any()
    assert total._version == table._version == 0
    assert tl.equal(generator.get_state(), state)


def test_a_cache_made_by_the_loss_keeps_its_contents():
    cached = functools.cache(lambda: tl.zeros(3).fill_(2))
    assert (over(lambda: cached().sum()) == 6).all()
    assert cached().tolist() == [2, 2, 2]


def test_backward_through_an_older_graph_is_undone():
    leaf = tl.ones(2, requires_grad=True)
    features = leaf * leaf

    def loss():
        features.sum().backward(retain_graph=True)
        return leaf.grad.sum().item()

    assert (over(loss) == 4).all()
    assert leaf.grad is None


def test_another_threads_model_is_left_alone():
    other = nn.Linear(1, 1)
    nn.init.zeros_(other.bias)

    def train():
        other.bias.data.add_(1)
        other.eval()

    def loss():
        thread = threading.Thread(target=train)
        thread.start()
        thread.join()
        return 0.0

    over(loss)
    assert (other.bias.item(), other.training) == (4, False)


def test_anomaly_mode_still_sees_the_operations():
    with tl.autograd.detect_anomaly(), pytest.raises(RuntimeError, match="returned nan"):
        over(lambda: tl.tensor(-1.0).sqrt())


def test_other_threads_carry_on_undisturbed():
    done = threading.Event()

    def build_tuples():
        while not done.is_set():
            tuple(number for number in range(50))

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(build_tuples)
        try:
            for _ in range(5):
                explain.forward_trace(nn.Linear(2, 3), tl.ones(2))
        finally:
            done.set()
    assert other.exception() is None


def test_a_model_that_the_collector_has_frozen_is_restored():
    model = stateful_model()
    before = state_of(model)
    gc.freeze()
    try:
        explain.forward_trace(model, tl.ones(2, 3))
        assert gc.get_freeze_count()
    finally:
        gc.unfreeze()
    assert state_of(model) == before


@pytest.mark.parametrize(
    "source",
    [
        "lambda: run(model)", "lambda: [run(model) for _ in 'a'][0]", "Trainer().loss",
        "lambda: run(config.model)", "lambda: run(globals()['model'])", "partial(run, model)",
        "lambda held={'a': [model]}: run(held['a'][0])", "tl.no_grad()(lambda: run(model))",
        "lambda held=ref(model): run(held())", "lambda held=config: run(held.model)",
        "(lambda held: lambda: run(held.model))(config)",
    ],
)  # fmt: skip
def test_a_model_is_restored_however_the_loss_reaches_it(source):
    model, config = stateful_model(), types.ModuleType("config")
    config.model = model
    scope = {"model": model, "config": config, "partial": functools.partial, "ref": weakref.ref}
    exec(
        "import tinygrad_lite as tl\n"
        "def run(net): net.zero_grad(); y = net(tl.randn(5, 3)); net.eval(); return y.sum()\n"
        "class Trainer:\n  def loss(self): return run(model)",
        scope,
    )
    model(tl.randn(5, 3)).sum().backward()
    before = state_of(model)
    over(eval(source, scope))
    assert state_of(model) == before
