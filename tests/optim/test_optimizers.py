import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.support import assert_same

# Every option is on in some row and off in another. Each row compiles a kernel of its own.
OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3}),
    ("SGD", {"momentum": 0.8, "nesterov": True, "weight_decay": 0.1, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"betas": (0.5, 0.6), "eps": 1e-3, "amsgrad": True, "weight_decay": 0.1}),
    ("Adam", {"weight_decay": 0.1, "decoupled_weight_decay": True, "maximize": True}),
]
each_optimizer = pytest.mark.parametrize(("name", "options"), OPTIMIZERS)


def build(library, name, options, dtype="float32"):
    """Return an optimizer with two groups. One parameter is 0-d and one is transposed."""
    random = np.random.default_rng(0)
    arrays = [random.normal(size=()), random.normal(size=37), random.normal(size=(5, 3)).T]
    params = [library.from_numpy(np.asarray(x, dtype)).requires_grad_() for x in arrays]
    groups = [{"params": params[:2]}, {"params": params[2], "lr": 0.02}]
    return getattr(library.optim, name)(groups, lr=0.05, **options)


def parameters(optimizer):
    return [param for group in optimizer.param_groups for param in group["params"]]


def run(library, optimizer, seed, steps=8):
    """Step along random gradients, some of them absent, as the learning rate decays."""
    random = np.random.default_rng(seed)
    for _ in range(steps):
        optimizer.zero_grad()
        for param in parameters(optimizer):
            if random.random() < 0.8:
                param.grad = library.tensor(random.normal(size=param.shape), dtype=param.dtype)
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.9
    return parameters(optimizer)


@each_optimizer
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(seed=st.integers(0, 2**32 - 1))
def test_trajectory_and_state_match_pytorch(torch, kernels, name, options, dtype, seed):
    def outcome(library):
        optimizer = build(library, name, options, dtype)
        params = run(library, optimizer, seed)
        saved = optimizer.state_dict()
        state = [(key, sorted(entry.items())) for key, entry in sorted(saved["state"].items())]
        return params, state, saved["param_groups"], repr(optimizer)

    assert_same(outcome(tl), outcome(torch))


@each_optimizer
def test_a_saved_state_resumes_exactly(name, options):
    first, second = build(tl, name, options), build(tl, name, options)
    for old, new in zip(run(tl, first, 0), parameters(second), strict=True):
        new.data.copy_(old.data)
    second.load_state_dict(pickle.loads(pickle.dumps(first.state_dict())))
    third = copy.deepcopy(first)
    results = [[p.tolist() for p in run(tl, each, 1)] for each in (first, second, third)]
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("shape", [(3,), (1,)])
def test_a_state_of_other_shapes_is_refused(shape):
    param = tl.ones(shape, requires_grad=True)
    source = tl.optim.Adam([param])
    param.sum().backward()
    source.step()
    optimizer = tl.optim.Adam([tl.ones(5, requires_grad=True)], lr=0.5)
    with pytest.raises(ValueError, match="shape"):
        optimizer.load_state_dict(source.state_dict())
    assert not optimizer.state
    assert optimizer.param_groups[0]["lr"] == 0.5


def test_a_state_of_other_groups_is_refused():
    optimizer = tl.optim.SGD([tl.ones(1, requires_grad=True)])
    with pytest.raises(ValueError, match="groups"):
        optimizer.load_state_dict(build(tl, "SGD", {}).state_dict())


@pytest.mark.usefixtures("kernels")
def test_closure_runs_with_gradients_on_and_they_are_left_alone():
    param = tl.tensor([3.0], requires_grad=True)

    def closure():
        loss = param.square().sum()
        loss.backward()
        return loss

    with tl.no_grad():
        loss = tl.optim.SGD([param], lr=0.25).step(closure)
    assert (loss.item(), param.item(), param.grad.item()) == (9, 1.5, 6)


def test_a_step_invalidates_graphs_that_read_the_parameter():
    param = tl.tensor([3.0], requires_grad=True)
    loss = (param * param).sum()
    loss.backward(retain_graph=True)
    tl.optim.SGD([param]).step()
    with pytest.raises(RuntimeError, match=r"in-?place"):
        loss.backward()


MISTAKES = {
    "no parameters": (lambda optim, p: optim.SGD([]), ValueError),
    "bare tensor": (lambda optim, p: optim.SGD(p), TypeError),
    "not a tensor": (lambda optim, p: optim.SGD([1.0]), TypeError),
    "not a leaf": (lambda optim, p: optim.SGD([p * 2]), ValueError),
    "two groups": (lambda optim, p: optim.SGD([{"params": p}, {"params": p}]), ValueError),
    "lr": (lambda optim, p: optim.SGD([p], lr=-1), ValueError),
    "momentum": (lambda optim, p: optim.SGD([p], momentum=-1), ValueError),
    "nesterov": (lambda optim, p: optim.SGD([p], nesterov=True), ValueError),
    "betas": (lambda optim, p: optim.Adam([p], betas=(0.9, 1.0)), ValueError),
    "eps": (lambda optim, p: optim.Adam([p], eps=-1), ValueError),
    "weight_decay": (lambda optim, p: optim.Adam([p], weight_decay=-1), ValueError),
}


@pytest.mark.parametrize(("mistake", "error"), MISTAKES.values(), ids=MISTAKES)
def test_refuses_what_pytorch_refuses(torch, mistake, error):
    for library in (torch, tl):
        with pytest.raises(error):
            mistake(library.optim, library.ones(2, requires_grad=True))


@pytest.mark.parametrize("option", ["capturable", "differentiable"])
def test_unsupported_options_raise(option):
    with pytest.raises(NotImplementedError, match=option):
        tl.optim.Adam([tl.ones(2, requires_grad=True)], **{option: True})
