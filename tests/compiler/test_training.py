"""Whole training steps, compiled and eager."""

import copy
import threading

import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.compiler.twins import check_twins, native_calls
from tinygrad_lite import nn, optim
from tinygrad_lite.nn import functional as F
from tinygrad_lite.testing import assert_close, strategies

pytestmark = pytest.mark.filterwarnings("error")

OPTIMIZERS = {
    "SGD": lambda params: optim.SGD(params, 0.05),
    "Nesterov": lambda params: optim.SGD(params, 0.05, 0.9, nesterov=True, weight_decay=0.1),
    "Adam": lambda params: optim.Adam(params, 0.01, eps=1e-4),
    "AdamW": lambda params: optim.AdamW(params, 0.01, eps=1e-4, amsgrad=True),
    "RMSprop": lambda params: optim.RMSprop(params, 0.01, eps=1e-4, momentum=0.5),
    "Adagrad": lambda params: optim.Adagrad(params, 0.01, 0.1, eps=1e-4),
    "Adadelta": lambda params: optim.Adadelta(params),
    "Adamax": lambda params: optim.Adamax(params, eps=1e-4),
    "NAdam": lambda params: optim.NAdam(params, eps=1e-4),
    "RAdam": lambda params: optim.RAdam(params, 0.01, (0.9, 0.9), eps=1e-4),
}
LOSSES = {
    "cross_entropy": F.cross_entropy,
    "ignoring": lambda out, y: F.cross_entropy(out, y, ignore_index=0, reduction="sum"),
    "nll": lambda out, y: F.nll_loss(out.log_softmax(1), y),
    "mse": lambda out, y: F.mse_loss(out, F.one_hot(y, out.shape[1]).to(out.dtype)),
    "by hand": lambda out, y: ((out.sum(1) - y) ** 2).mean(),
}
CHANGES = ["none", "lr", "batch", "weight", "freeze", "mode", "load", "decay", "data", "eager step"]


def batch(size=8, features=4, classes=3):
    return tl.randn(size, features), tl.randint(classes, (size,))


def classifier(*middle):
    return nn.Sequential(nn.Linear(4, 6), *middle, nn.Linear(6, 3))


def step_for(model, optimizer, loss=F.cross_entropy):
    def step(x, y):
        optimizer.zero_grad()
        value = loss(model(x), y)
        value.backward()
        optimizer.step()
        return value

    return step


def state(model, optimizer):
    grads = [param.grad for param in model.parameters()]
    return dict(model.state_dict()), grads, optimizer.state_dict()["state"]


@given(
    network=strategies.networks(dtype=tl.float64),
    optimizer_name=st.sampled_from(sorted(OPTIMIZERS)),
    loss_name=st.sampled_from(sorted(LOSSES)),
    changes=st.lists(st.sampled_from(CHANGES), min_size=1, max_size=4),
)
def test_random_steps_with_changes_between_calls(network, optimizer_name, loss_name, changes):
    def program(compile):
        model, settings = copy.deepcopy(network), {"weight": 1.0, "size": 5}
        first = next(model.parameters())
        optimizer = OPTIMIZERS[optimizer_name](model.parameters())
        start = copy.deepcopy((model.state_dict(), optimizer.state_dict()))
        eager = step_for(
            model, optimizer, lambda *pair: settings["weight"] * LOSSES[loss_name](*pair)
        )
        step = compile(eager)

        def fresh():
            x = tl.randn(settings["size"], first.shape[-1], dtype=tl.float64)
            return x, tl.randint(list(model.parameters())[-1].shape[0], (len(x),))

        for change in ["none", *changes]:
            group = optimizer.param_groups[0]
            match change:
                case "lr" | "decay":
                    key = "lr" if change == "lr" else "weight_decay"
                    group[key] = group[key] / 2 + 0.001
                case "batch" | "weight":
                    settings["size" if change == "batch" else "weight"] += 1
                case "freeze" if len(group["params"]) > 1:
                    first.requires_grad_(not first.requires_grad)
                case "mode":
                    model.train(not model.training)
                case "load":
                    model.load_state_dict(start[0])
                    optimizer.load_state_dict(start[1])
                case "data":
                    first.data = first.data * 0.5
                case "eager step":
                    eager(*fresh())
            yield [step(*fresh()) for _ in range(5)], state(model, optimizer)

    check_twins(program, tolerance=1e-8)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_a_step_is_one_native_call_that_follows_a_schedule(name):
    def program(compile):
        model = classifier(nn.ReLU())
        optimizer = OPTIMIZERS[name](model.parameters())
        scheduler = optim.lr_scheduler.ExponentialLR(optimizer, 0.8)
        step = compile(step_for(model, optimizer))
        for _ in range(6):
            yield step(*batch()), state(model, optimizer)
            scheduler.step()

    (compiled,) = check_twins(program)
    assert native_calls(compiled) == (0, 1)
    assert len(compiled._replays) <= 2


MODELS = {
    "dropout and batch norm": lambda: classifier(nn.BatchNorm1d(6), nn.ReLU(True), nn.Dropout()),
    "layer norm": lambda: classifier(nn.LayerNorm(6), nn.GELU()),
    "convolution": lambda: nn.Sequential(
        nn.Unflatten(1, (1, 2, 2)),
        nn.Conv2d(1, 3, 3, padding=1, padding_mode="circular"),
        nn.BatchNorm2d(3, momentum=None),
        nn.MaxPool2d(2),
        nn.Flatten(),
    ),
    "transformer": lambda: nn.Sequential(
        nn.Unflatten(1, (2, 2)),
        nn.TransformerEncoderLayer(2, 1, 4, batch_first=True),
        nn.Flatten(),
    ),
    "recurrent": lambda: Recurrent(),
}


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.lstm = nn.Embedding(3, 2, padding_idx=0), nn.LSTM(2, 3, 2)
        self.cell = nn.GRUCell(3, 3)

    def forward(self, x):
        states, hidden = self.lstm(self.embedding((x.t() > 0) + (x.t() > 1).long()))[0], None
        for time in range(len(states)):
            hidden = self.cell(states[time], hidden)
        return hidden


@pytest.mark.parametrize("name", MODELS)
def test_layers_with_draws_and_statistics(kernels, name):
    def program(compile):
        model = MODELS[name]()
        optimizer = OPTIMIZERS["SGD"](model.parameters())
        step = compile(step_for(model, optimizer))
        for number in range(9):
            model.train(number < 5)
            yield step(*batch()), state(model, optimizer)

    check_twins(program)


def test_clipping_accumulating_and_two_optimizers():
    def program(compile):
        model = classifier(nn.Tanh())
        first, second = optim.Adam(model[0].parameters()), optim.SGD(model[2].parameters(), 0.1)
        backward = compile(lambda x, y: F.cross_entropy(model(x), y).backward())

        @compile
        def update():
            norm = nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            for optimizer in (first, second, first):
                optimizer.step()
            first.zero_grad()
            second.zero_grad(set_to_none=False)
            return norm

        for _ in range(6):
            backward(*batch())
            backward(*batch())
            yield update(), state(model, first)

    check_twins(program)


def test_updating_by_hand():
    def program(compile):
        w, mean = tl.randn(4, requires_grad=True), tl.zeros(4)

        @compile
        def step(x):
            loss = (x @ w).pow(2).mean()
            loss.backward()
            with tl.no_grad():
                w.sub_(0.1 * w.grad)
                mean.lerp_(w, 0.5)
            w.data *= 0.9
            w.grad.zero_()
            return loss.detach()

        for _ in range(5):
            yield step(batch()[0]), w, w.grad, mean

    check_twins(program)


def test_a_physics_informed_step_is_native():
    def program(compile):
        model = nn.Sequential(nn.Linear(2, 5), nn.Tanh(), nn.Linear(5, 1))
        optimizer = OPTIMIZERS["Adam"](model.parameters())

        def residual(x, t):
            u = model(tl.cat([x, t], 1))
            u_x, u_t = tl.autograd.grad(u, (x, t), tl.ones_like(u), create_graph=True)
            (u_xx,) = tl.autograd.grad(u_x.sum(), x, create_graph=True)
            return (u_t + u * u_x - u_xx).pow(2).mean()

        @compile
        def step(x, t):
            optimizer.zero_grad()
            (loss := residual(x, t)).backward()
            optimizer.step()
            return loss

        for _ in range(5):
            x, t = (tl.rand(7, 1, requires_grad=True) for _ in range(2))
            yield step(x, t), x.grad, state(model, optimizer)

    assert native_calls(check_twins(program)[0]) == (0, 1)


def test_a_gradient_penalty_through_fused_operations():
    def program(compile):
        model = classifier(nn.LayerNorm(6), nn.Tanh())

        def penalised(out, y):
            loss = F.cross_entropy(out, y)
            grads = tl.autograd.grad(loss, list(model.parameters()), create_graph=True)
            return loss + sum(grad.square().sum() for grad in grads)

        optimizer = OPTIMIZERS["SGD"](model.parameters())
        step = compile(step_for(model, optimizer, penalised))
        for _ in range(4):
            yield step(*batch()), state(model, optimizer)

    check_twins(program)


def test_hard_and_unusual_batches_between_ordinary_ones():
    def program(compile):
        model = classifier(nn.ReLU())
        optimizer = OPTIMIZERS["SGD"](model.parameters())
        step = compile(step_for(model, optimizer))
        for number in range(12):
            x, y = batch(3 if number == 9 else 8)
            y[: number // 5] = -100
            yield step(x, y), state(model, optimizer)
        yield step(x * tl.inf, y)

    check_twins(program)


@pytest.mark.parametrize("calls_before", [0, 2, 5])
def test_a_bad_label_raises_before_anything_changes(calls_before):
    model = classifier(nn.ReLU())
    optimizer = optim.Adam(model.parameters())
    step = tl.compile(step_for(model, optimizer))
    for _ in range(calls_before):
        step(*batch())
    before = copy.deepcopy((model.state_dict(), optimizer.state_dict()["state"]))
    with pytest.raises(IndexError, match="7"):
        step(batch()[0], tl.tensor([0, 1, 2, 7, 0, 1, 2, 0]))
    assert_close((model.state_dict(), optimizer.state_dict()["state"]), before, rtol=0, atol=0)
    assert [param.grad for param in model.parameters()] == [None] * 4
    assert step(*batch()).isfinite()


@pytest.mark.parametrize("bad", [0, 1, 4])
def test_a_handler_runs_whichever_branch_was_recorded(bad):
    def program(compile):
        model = MODELS["dropout and batch norm"]()
        optimizer = OPTIMIZERS["Adam"](model.parameters())

        @compile
        def step(x, y):
            try:
                loss = F.cross_entropy(model(x), y)
            except IndexError:
                return None
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            return loss

        for number in range(7):
            x, y = batch()
            yield step(x, y + 7 * (number == bad))
        yield step(x, y + 7), state(model, optimizer)

    assert check_twins(program, tolerance=1e-3)[0]._replays


def test_an_error_comes_before_a_later_switch_of_requires_grad():
    model = classifier()

    @tl.compile(fullgraph=True)
    def step(x, y):
        F.cross_entropy(model(x), y).backward()
        model.requires_grad_(False)

    for _ in range(4):
        step(*batch())
        model.requires_grad_()
    with pytest.raises(IndexError):
        step(batch()[0], tl.full((8,), 7))
    assert model[0].weight.requires_grad


@pytest.mark.parametrize("name", ["SGD", "AdamW"])
def test_a_tensor_learning_rate_is_read_at_the_update(name):
    def program(compile):
        model, rate = classifier(), tl.zeros(())
        optimizer = OPTIMIZERS[name](model.parameters())
        eager = step_for(model, optimizer)

        @compile
        def step(new_rate, x, y):
            rate.copy_(new_rate)
            eager(x, y)
            rate.mul_(0.5)
            eager(x, y)
            rate.zero_()

        for number in range(8):
            if number == 4:
                optimizer.param_groups[0]["lr"] = rate
            step(tl.rand(()) / 10, *batch())
            yield state(model, optimizer)

    check_twins(program)


def test_results_and_gradients_outlive_the_next_call():
    model = classifier()
    step, held = tl.compile(step_for(model, optim.SGD(model.parameters(), 0.1))), []
    for _ in range(6):
        held += [(each, each.detach().clone()) for each in (step(*batch()), model[0].weight.grad)]
    assert all(each.equal(copied) for each, copied in held)
    with pytest.raises(RuntimeError, match="second time"):
        held[-2][0].backward()


def test_a_graph_notices_that_a_replay_changed_its_weights():
    model = classifier()
    step = tl.compile(step_for(model, optim.SGD(model.parameters(), 0.1)))
    for _ in range(4):
        stale = model(batch()[0]).sum()
        step(*batch())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()


def test_threads_share_a_compiled_function():
    weight, wrong = tl.randn(64, 64), []
    function = tl.compile(lambda x: (x @ weight).tanh())

    def work(x):
        wanted = (x @ weight).tanh()
        wrong.extend(x for _ in range(300) if not function(x).allclose(wanted, atol=1e-4))

    threads = [threading.Thread(target=work, args=(tl.randn(32, 64),)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == []
