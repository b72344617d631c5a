import copy
import inspect
import pickle

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tinygrad_lite as tl
from tests.optim.crossing import carried
from tests.support import assert_same

DECAY_AND_ASCENT = {"weight_decay": 0.1, "maximize": True}
# Every option is on in some row and off in another. Each row compiles a kernel of its own.
OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3}),
    ("SGD", {"momentum": 0.8, "nesterov": True, "weight_decay": 0.1, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"betas": (0.5, 0.6), "eps": 1e-3, "amsgrad": True, "weight_decay": 0.1}),
    ("Adam", {"weight_decay": 0.1, "decoupled_weight_decay": True, "maximize": True}),
    ("AdamW", {"maximize": True}),
    ("RMSprop", {}),
    ("RMSprop", {"alpha": 0.7, "eps": 1e-3, "momentum": 0.5, "centered": True} | DECAY_AND_ASCENT),
    ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.5} | DECAY_AND_ASCENT),
    ("Adadelta", {"rho": 0.6, "eps": 1e-2} | DECAY_AND_ASCENT),
    ("Adamax", {"betas": (0.5, 0.6), "eps": 1e-3} | DECAY_AND_ASCENT),
    ("NAdam", {"momentum_decay": 0.5} | DECAY_AND_ASCENT),
    ("NAdam", {"weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("RAdam", {"betas": (0.5, 0.9), "eps": 1e-3} | DECAY_AND_ASCENT),
    ("RAdam", {"weight_decay": 0.1, "decoupled_weight_decay": True}),
    ("Rprop", {"step_sizes": (0.015, 0.06), "maximize": True}),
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
@settings(max_examples=max(1, settings().max_examples // 8))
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
    "alpha": (lambda optim, p: optim.RMSprop([p], alpha=-1), ValueError),
    "rho": (lambda optim, p: optim.Adadelta([p], rho=1.5), ValueError),
    "lr_decay": (lambda optim, p: optim.Adagrad([p], lr_decay=-1), ValueError),
    "group not a dict": (lambda optim, p: optim.SGD([p]).add_param_group([p]), TypeError),
    "some named": (lambda optim, p: optim.SGD([("a", p), p.detach()]), ValueError),
    "one group named": (
        lambda optim, p: optim.SGD([("a", p)]).add_param_group({"params": p.detach()}),
        ValueError,
    ),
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


@pytest.mark.parametrize("name", sorted({name for name, _ in OPTIMIZERS} | {"LBFGS"}))
def test_signature_and_first_state_match_pytorch(torch, name):
    def outcome(library):
        kind = getattr(library.optim, name)
        signature = [
            (p.name, p.kind, p.default) for p in inspect.signature(kind).parameters.values()
        ]
        saved = kind([("weight", library.ones(2))]).state_dict()
        return (
            signature,
            saved["param_groups"],
            [sorted(x.items()) for x in saved["state"].values()],
        )

    assert_same(outcome(tl), outcome(torch))


@each_optimizer
def test_states_cross_to_pytorch_and_back(torch, name, options):
    for source, target in ((tl, torch), (torch, tl)):
        first, second = build(source, name, options), build(target, name, options)
        for old, new in zip(run(source, first, 0), parameters(second), strict=True):
            new.data.copy_(target.tensor(old.tolist()))
        second.load_state_dict(carried(first.state_dict(), source, target))
        results = {source: run(source, first, 1), target: run(target, second, 1)}
        assert_same(results[tl], results[torch])


def test_an_old_checkpoint_counts_steps_in_numbers_and_lacks_options():
    first, second = build(tl, "Adam", {}), build(tl, "Adam", {})
    run(tl, first, 0)
    saved = copy.deepcopy(first.state_dict())
    for entry in saved["state"].values():
        entry["step"] = int(entry["step"])
    for group in saved["param_groups"]:
        del group["maximize"]
    second.load_state_dict(saved)
    for optimizer in (first, second):
        run(tl, optimizer, 1)
    assert repr(second.state_dict()) == repr(first.state_dict())


def test_loaded_state_is_a_copy_in_the_dtype_of_the_parameters():
    source = build(tl, "Adam", {})
    run(tl, source, 0)
    before = repr(source.state_dict())
    for dtype in ("float32", "float64"):
        optimizer = build(tl, "AdamW", {"maximize": True}, dtype)
        optimizer.load_state_dict(source.state_dict())
        for param in run(tl, optimizer, 1):
            assert optimizer.state[param]["exp_avg"].dtype == param.dtype
        assert optimizer.param_groups[0]["decoupled_weight_decay"]
    assert repr(source.state_dict()) == before


def test_state_of_an_unknown_parameter_is_refused():
    optimizer = build(tl, "SGD", {})
    with pytest.raises(ValueError, match="parameter 7"):
        optimizer.load_state_dict(optimizer.state_dict() | {"state": {7: {}}})


def test_options_may_be_tensors(torch):
    def outcome(library):
        param = library.ones(3, requires_grad=True)
        betas = (library.tensor(0.5), library.tensor(0.75))
        return run(library, library.optim.Adam([param], library.tensor(0.1), betas), 0)

    assert_same(outcome(tl), outcome(torch))


def test_two_optimizers_share_parameters_and_groups_can_be_added(torch):
    def outcome(library):
        adam = build(library, "Adam", {})
        sgd = library.optim.SGD(parameters(adam)[:2], lr=0.1)
        for seed in range(3):
            run(library, adam, seed, steps=1)
            sgd.step()
            adam.add_param_group({"params": library.ones(0, 2).requires_grad_(), "eps": 0.1})
            adam.add_param_group({"params": library.ones(8)[::2].requires_grad_()})
        sgd.zero_grad(set_to_none=False)
        return [(param, param.grad) for param in parameters(adam)]

    assert_same(outcome(tl), outcome(torch))


def test_duplicate_parameters_warn():
    with pytest.warns(UserWarning, match="duplicate"):
        tl.optim.SGD([tl.ones(1)] * 2)


@pytest.mark.parametrize(("name", "options"), [*OPTIMIZERS, ("LBFGS", {"max_iter": 3})])
@pytest.mark.filterwarnings("ignore:.*duplicate")
def test_duplicate_parameters_match_pytorch(torch, name, options):
    def outcome(library):
        tied, late = (library.tensor([1.0, -2.0]).double().requires_grad_() for _ in range(2))
        optimizer = getattr(library.optim, name)([tied, late, tied, late], lr=0.05, **options)

        def closure():
            optimizer.zero_grad()
            loss = (tied**4).sum() + ((late**2).sum() if step else 0)
            loss.backward()
            return loss.detach()

        for step in range(3):  # noqa: B007
            optimizer.step(closure)
            optimizer.load_state_dict(optimizer.state_dict())
        return tied, late, optimizer.state_dict()["param_groups"]

    assert_same(outcome(tl), outcome(torch))


def sign_descent(library):
    class SignDescent(library.optim.Optimizer):
        def __init__(self, params, lr):
            super().__init__(params, {"lr": lr})

        def __setstate__(self, state):
            super().__setstate__(state)
            self.restored = True

        @library.no_grad()
        def step(self, closure=None):
            self.state["shared"]["calls"] = self.state["shared"].get("calls", 0) + 1
            for group in self.param_groups:
                for param in (p for p in group["params"] if p.grad is not None):
                    recent = self.state[param].setdefault("recent", [])
                    recent[:] = [*recent[-2:], param.grad.clone()]
                    param.add_(sum(recent).sign(), alpha=-group["lr"])

    return SignDescent


def test_a_subclass_behaves_as_under_pytorch(torch):
    def outcome(library):
        kind = sign_descent(library)
        first = kind([library.ones(4, requires_grad=True)], 0.1)
        run(library, first, 0)
        second = kind([library.ones(4, dtype=library.float64, requires_grad=True)], 0.5)
        second.load_state_dict(first.state_dict())
        loaded = list(second.state[parameters(second)[0]]["recent"])
        params = run(library, copy.deepcopy(second), 1)
        return loaded, params, second.restored, second.state["shared"]

    assert_same(outcome(tl), outcome(torch))


def test_a_required_option_must_be_given_by_each_group():
    kind, required = sign_descent(tl), tl.optim.optimizer.required
    optimizer = copy.deepcopy(kind([{"params": tl.ones(1), "lr": 0.1}], required))
    with pytest.raises(ValueError, match="needs a value for lr"):
        optimizer.add_param_group({"params": tl.ones(1)})
    assert len(optimizer.param_groups) == 1


def test_nadam_in_half_precision_rounds_once_a_step(torch):
    def outcome(library, dtype):
        param = library.ones(3, dtype=dtype)
        optimizer = library.optim.NAdam([param], lr=0.1)
        for _ in range(3):
            param.grad = library.ones_like(param)
            optimizer.step()
            for tensor in (param, *map(optimizer.state[param].get, ("exp_avg", "exp_avg_sq"))):
                tensor.copy_(tensor.bfloat16())
        return param.float(), optimizer.state[param]["mu_product"]

    assert_same(outcome(tl, tl.bfloat16), outcome(torch, torch.float32))
