import copy
import inspect

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.optim.crossing import carried

RESUMABLE = [
    "StepLR(optimizer, 3, 0.5)",
    "MultiStepLR(optimizer, [7, 2, 2, 0], 0.5)",
    "ExponentialLR(optimizer, 0.9)",
    "ConstantLR(optimizer, 0.25, 7)",
    "LinearLR(optimizer)",
    "LinearLR(optimizer, 1.0, 0.0, 9)",
    "CosineAnnealingLR(optimizer, 4, 0.01)",
    "CosineAnnealingLR(optimizer, 20)",
    "LambdaLR(optimizer, lambda epoch: 1 / (1 + epoch))",
    "LambdaLR(optimizer, [lambda epoch: epoch, Decay(0.9)])",
    "OneCycleLR(optimizer, [1.0, 2.0], 14)",
    "OneCycleLR(optimizer, 1.0, epochs=2, steps_per_epoch=7, three_phase=True)",
    "OneCycleLR(optimizer, 1.0, 14, anneal_strategy='linear', base_momentum=[0.1, 0.2])",
    "OneCycleLR(optimizer, 1.0, 14, cycle_momentum=False, div_factor=3, final_div_factor=7)",
    "PolynomialLR(optimizer, 9, 2.0)",
    "MultiplicativeLR(optimizer, [lambda epoch: 0.9, Decay(0.99)])",
    "CosineAnnealingWarmRestarts(optimizer, 3)",
    "CyclicLR(optimizer, 0.01, [1.0, 2.0], 2, 3, 'triangular2')",
    "CyclicLR(optimizer, 0.01, 1.0, 3, mode='exp_range', gamma=0.9, cycle_momentum=False)",
    "CyclicLR(optimizer, [0.01, 0.1], 1.0, 2, scale_fn=Decay(0.5), base_momentum=[0.1, 0.2])",
]
SCHEDULES = [
    *RESUMABLE,
    "SequentialLR(optimizer, [LinearLR(optimizer), CosineAnnealingLR(optimizer, 9)], [3])",
    "SequentialLR(optimizer, [ConstantLR(optimizer), Halving(optimizer), StepLR(optimizer, 2)], "
    "[2, 7])",
    "Halving(optimizer)",
    "CosineAnnealingWarmRestarts(optimizer, 2, 2, 0.01)",
    "ChainedScheduler([ConstantLR(optimizer), ExponentialLR(optimizer, 0.9)])",
    "SequentialLR(optimizer, [LinearLR(optimizer), CosineAnnealingWarmRestarts(optimizer, 3)], "
    "[4])",
    "SequentialLR(optimizer, [CosineAnnealingWarmRestarts(optimizer, 3), LinearLR(optimizer)], "
    "[4])",
    "SWALR(optimizer, [0.01, 0.9], 9)",
    "SWALR(optimizer, 0.05, 0, 'linear')",
]


class Decay:
    def __init__(self, rate):
        self.rate = rate

    def __call__(self, epoch):
        return self.rate**epoch


def new_optimizer(library, kind="SGD"):
    groups = [{"params": library.ones(1)}, {"params": library.ones(1), "lr": 0.5}]
    return getattr(library.optim, kind)(groups, lr=0.1)


def build(library, source, optimizer=None):
    schedules = library.optim.lr_scheduler

    class Halving(schedules._LRScheduler):
        def get_lr(self):
            return [base / 2**self.last_epoch + self._step_count for base in self.base_lrs]

    optimizer = optimizer or new_optimizer(library)
    names = {"Decay": Decay, "Halving": Halving, "SWALR": library.optim.swa_utils.SWALR}
    return eval(source, {**vars(schedules), **names, "optimizer": optimizer})


def levels(scheduler):
    groups = scheduler.optimizer.param_groups
    momenta = [group["betas"][0] if "betas" in group else group["momentum"] for group in groups]
    return [*scheduler.get_last_lr(), *(group["lr"] for group in groups), *momenta]


def run(scheduler, epochs):
    history = [levels(scheduler)]
    for _ in range(epochs):
        scheduler.optimizer.step()
        scheduler.step()
        history.append(levels(scheduler))
    return history


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-11, atol=1e-15)


@pytest.mark.parametrize("source", SCHEDULES)
@pytest.mark.parametrize("kind", ["SGD", "Adam"])
def test_rates_and_state_match_pytorch(torch, source, kind):
    ours, theirs = (build(lib, source, new_optimizer(lib, kind)) for lib in (tl, torch))
    assert_close(run(ours, 6), run(theirs, 6))
    for scheduler in (ours, theirs):
        scheduler.optimizer.param_groups[0]["lr"] = 0.3
    assert_close(run(ours, 8), run(theirs, 8))
    assert ours.state_dict().keys() == theirs.state_dict().keys()
    assert ours.optimizer.param_groups[0].keys() == theirs.optimizer.param_groups[0].keys()


@pytest.mark.parametrize("source", SCHEDULES)
def test_states_cross_to_pytorch_and_back(torch, source):
    for giver, taker in ((tl, torch), (torch, tl)):
        first, second = build(giver, source), build(taker, source)
        run(first, 5)
        second.optimizer.load_state_dict(carried(first.optimizer.state_dict(), giver, taker))
        second.load_state_dict(carried(first.state_dict(), giver, taker))
        assert_close(run(second, 8), run(first, 8))


@pytest.mark.parametrize("source", RESUMABLE)
@pytest.mark.filterwarnings("ignore:The epoch parameter")
def test_last_epoch_and_jumps_match_pytorch(torch, source):
    def outcome(library):
        first = build(library, source)
        run(first, 5)
        second = build(library, source[:-1] + ", last_epoch=5)", first.optimizer)
        history = run(second, 3)
        second.step(2)
        return history + run(second, 3)

    assert_close(outcome(tl), outcome(torch))


def test_two_schedules_combine(torch):
    def outcome(library):
        first = build(library, "ExponentialLR(optimizer, 0.9)")
        second = build(library, "CosineAnnealingLR(optimizer, 5)", first.optimizer)
        return [run(scheduler, 1) for _ in range(8) for scheduler in (first, second)]

    assert_close(outcome(tl), outcome(torch))


@given(
    metrics=st.lists(st.sampled_from([-1, 0, 0.95, 1, 1.05, 2, np.nan]), min_size=8, max_size=20),
    options=st.fixed_dictionaries(
        {
            "mode": st.sampled_from(["min", "max"]),
            "threshold_mode": st.sampled_from(["rel", "abs"]),
            "threshold": st.sampled_from([0, 0.1]),
            "patience": st.integers(0, 2),
            "cooldown": st.integers(0, 2),
            "min_lr": st.sampled_from([0, [0.02, 0.001]]),
            "eps": st.sampled_from([1e-8, 0.01]),
        }
    ),
)
def test_plateau_matches_pytorch(torch, metrics, options):
    ours, theirs = (build(lib, f"ReduceLROnPlateau(optimizer, **{options})") for lib in (tl, torch))
    for metric in metrics:
        ours.step(tl.tensor(metric))
        theirs.step(torch.tensor(metric))
        assert levels(ours) == levels(theirs)
        assert ours.state_dict() == theirs.state_dict()


def test_plateau_takes_in_a_new_group():
    scheduler = build(tl, "ReduceLROnPlateau(optimizer, patience=0, factor=0.5)")
    scheduler.optimizer.add_param_group({"params": tl.ones(1), "lr": 2})
    scheduler.step(1)
    scheduler.step(1)
    assert scheduler.get_last_lr() == [0.05, 0.25, 1]


@pytest.mark.parametrize("name", tl.optim.lr_scheduler.__all__)
def test_signatures_match_pytorch(torch, name):
    def signature(library):
        kind = getattr(library.optim.lr_scheduler, name)
        return [(p.name, p.default) for p in inspect.signature(kind).parameters.values()]

    assert signature(tl) == signature(torch)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("StepLR(None, 3)", TypeError),
        ("StepLR(optimizer, 3, last_epoch=2)", KeyError),
        ("LinearLR(optimizer, 0)", ValueError),
        ("LinearLR(optimizer, 1, 2)", ValueError),
        ("ConstantLR(optimizer, 2)", ValueError),
        ("LambdaLR(optimizer, [abs])", ValueError),
        ("OneCycleLR(optimizer, 1)", ValueError),
        ("OneCycleLR(optimizer, 1, 0)", ValueError),
        ("OneCycleLR(optimizer, [1], 5)", ValueError),
        ("OneCycleLR(optimizer, 1, 5, pct_start=2.0)", ValueError),
        ("OneCycleLR(optimizer, 1, 5, anneal_strategy='sin')", ValueError),
        ("OneCycleLR(optimizer, 1, 5, max_momentum=[0.9])", ValueError),
        ("ReduceLROnPlateau(optimizer, 'least')", ValueError),
        ("ReduceLROnPlateau(optimizer, factor=1)", ValueError),
        ("SequentialLR(optimizer, [], [])", ValueError),
        ("SequentialLR(optimizer, [ReduceLROnPlateau(optimizer)], [])", ValueError),
    ],
)
def test_refuses_what_pytorch_refuses_and_changes_nothing(torch, source, error):
    for library in (torch, tl):
        optimizer = new_optimizer(library)
        with pytest.raises(error):
            build(library, source, optimizer)
    assert optimizer.state_dict() == new_optimizer(tl).state_dict()


def test_one_cycle_ends():
    scheduler = build(tl, "OneCycleLR(optimizer, 1.0, 10)")
    run(scheduler, 10)
    with pytest.raises(ValueError, match="10 steps"):
        scheduler.step()


CYCLES = "[OneCycleLR(optimizer, 1.0, 9), OneCycleLR(optimizer, 1.0, 9)]"


@pytest.mark.parametrize("source", [*SCHEDULES, f"SequentialLR(optimizer, {CYCLES}, [7])"])
@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("order", ["bos", "bso", "obs", "bs"])
def test_resumes_in_any_order(source, kind, order):
    """The letters are for building the schedule, and loading the optimizer and the schedule."""
    first, optimizer = build(tl, source, new_optimizer(tl, kind)), new_optimizer(tl, kind)
    run(first, 5)
    for action in order:
        if action == "b":
            second = build(tl, source, optimizer)
        elif action == "o":
            optimizer.load_state_dict(first.optimizer.state_dict())
        else:
            second.load_state_dict(first.state_dict())
    assert run(second, 8) == run(first, 8)


@pytest.mark.parametrize("built_first", [True, False])
def test_combined_schedules_and_a_manual_rate_resume(built_first):
    def schedules(optimizer):
        sources = ["LinearLR(optimizer)", "ExponentialLR(optimizer, 0.5)"]
        return [build(tl, source, optimizer) for source in sources]

    first, second = new_optimizer(tl), new_optimizer(tl)
    for each in (old := schedules(first)):
        run(each, 2)
    first.param_groups[0]["lr"] = 0.7
    new = schedules(second) if built_first else None
    second.load_state_dict(first.state_dict())
    for taker, giver in reversed([*zip(new or schedules(second), old, strict=True)]):
        taker.load_state_dict(giver.state_dict())
    assert second.state_dict() == first.state_dict()


@pytest.mark.parametrize(
    ("source", "metrics"),
    [("ExponentialLR(optimizer, 0.5)", []), ("ReduceLROnPlateau(optimizer, patience=0)", [1])],
)
def test_a_schedule_alone_rolls_the_rate_back(source, metrics):
    scheduler = build(tl, source)
    scheduler.optimizer.load_state_dict(scheduler.optimizer.state_dict())
    history = []
    for _ in range(3):
        scheduler.step(*metrics)
        history.append((copy.deepcopy(scheduler.state_dict()), levels(scheduler)))
    scheduler.load_state_dict(history[1][0])
    assert levels(scheduler) == history[1][1]


@pytest.mark.parametrize("kind", ["SGD", "Adam", "RMSprop"])
def test_a_finished_linear_cycle_loads(kind):
    source = "OneCycleLR(optimizer, 1.0, 10, anneal_strategy='linear', max_momentum=0.999)"
    scheduler, fresh = build(tl, source, new_optimizer(tl, kind)), new_optimizer(tl, kind)
    run(scheduler, 10)
    fresh.load_state_dict(scheduler.optimizer.state_dict())
    assert fresh.state_dict() == scheduler.optimizer.state_dict()
    assert fresh.param_groups[0]["lr"] < 0


def test_warm_restarts_take_fractional_epochs(torch):
    def outcome(library):
        schedule = build(library, "CosineAnnealingWarmRestarts(optimizer, 2, 3)")
        return [schedule.step(epoch) or levels(schedule) for epoch in (0.5, 2, 9.25, 3.5, None)]

    assert_close(outcome(tl), outcome(torch))


def test_warm_restarts_resume_in_the_right_descent():
    whole = build(tl, "CosineAnnealingWarmRestarts(optimizer, 2, 2)")
    history = run(whole, 20)
    resumed = build(tl, "CosineAnnealingWarmRestarts(optimizer, 2, 2, 0, 7)", whole.optimizer)
    assert_close(run(resumed, 12), history[8:])


def test_a_chain_may_follow_a_warm_up():
    chain = "ChainedScheduler([ConstantLR(optimizer, 0.5, 2), ExponentialLR(optimizer, 0.1)])"
    schedule = build(tl, f"SequentialLR(optimizer, [ConstantLR(optimizer, 0.2), {chain}], [2])")
    assert_close([rates[0] for rates in run(schedule, 4)], [0.02, 0.02, 0.05, 0.005, 0.001])
