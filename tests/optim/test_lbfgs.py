import copy
import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

import tinygrad_lite as tl
from tests.optim.crossing import carried
from tinygrad_lite.optim.line_search import Trial, strong_wolfe

WOLFE = {"line_search_fn": "strong_wolfe"}


class Valley:
    """Rosenbrock's function, over a matrix and a 0-d tensor. A third is unused."""

    def __init__(self, library, seed=0, dtype="float64", **options):
        random = np.random.default_rng(seed)
        arrays = [random.uniform(-1, 1, (3, 2)), random.uniform(-1, 1, ()), np.ones(2)]
        self.params = [library.from_numpy(np.asarray(x, dtype)).requires_grad_() for x in arrays]
        self.library, self.visited = library, []
        self.optimizer = library.optim.LBFGS(self.params, **options)

    def position(self):
        return np.concatenate([param.detach().numpy() for param in self.params], axis=None)

    def closure(self):
        self.optimizer.zero_grad()
        self.visited.append(self.position())
        x = self.library.cat([param.reshape(-1) for param in self.params[:2]])
        loss = (10 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
        loss.backward()
        return loss

    def run(self, steps):
        """Return each loss, each point evaluated, and the last point."""
        self.visited = []
        losses = [self.optimizer.step(self.closure).item() for _ in range(steps)]
        return np.concatenate([losses, *self.visited, self.position()])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.1, "max_iter": 5},
        {"lr": 0.1, "max_iter": 9, "max_eval": 4, "history_size": 2},
        {"max_iter": 6} | WOLFE,
        {"max_iter": 1} | WOLFE,
        {"max_iter": 6, "lr": 1e-3, "max_eval": 30, "history_size": 3} | WOLFE,
        {"max_iter": 6, "lr": 50, "max_eval": 30} | WOLFE,
        {"tolerance_grad": 0.5} | WOLFE,
        {"tolerance_change": 0.02} | WOLFE,
    ],
    ids=str,
)
def test_evaluates_the_points_that_pytorch_does(torch, options, seed):
    ours, theirs = Valley(tl, seed, **options), Valley(torch, seed, **options)
    np.testing.assert_allclose(ours.run(3), theirs.run(3), rtol=1e-7, atol=1e-7)
    for name in ("func_evals", "n_iter"):
        assert len({x.optimizer.state[x.params[0]][name] for x in (ours, theirs)}) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_finds_the_minimum_and_stays_there(dtype):
    valley = Valley(tl, dtype=dtype, history_size=5, **WOLFE)
    valley.run(8)
    np.testing.assert_allclose(valley.position(), 1, atol=1e-3)
    assert valley.position().dtype == dtype


def test_the_layout_of_a_parameter_makes_no_difference():
    plain, transposed = Valley(tl, **WOLFE), Valley(tl, **WOLFE)
    transposed.params[0].data = tl.from_numpy(np.asfortranarray(plain.params[0].detach().numpy()))
    assert plain.run(1).tolist() == transposed.run(1).tolist()


@pytest.mark.parametrize("moves", [1, 7])
def test_states_cross_to_pytorch_and_back(torch, moves):
    for source, target in ((tl, torch), (torch, tl)):
        first, second = Valley(source, max_iter=moves, history_size=4, **WOLFE), Valley(target)
        first.run(1)
        for old, new in zip(first.params, second.params, strict=True):
            new.data.copy_(target.from_numpy(old.detach().numpy()))
        second.optimizer.load_state_dict(carried(first.optimizer.state_dict(), source, target))
        np.testing.assert_allclose(second.run(2), first.run(2), rtol=1e-7, atol=1e-7)


def test_a_saved_state_resumes_exactly():
    first = Valley(tl, dtype="float32", max_iter=7, history_size=5, **WOLFE)
    first.run(2)
    second, third = copy.deepcopy(first, {id(tl): tl}), copy.deepcopy(first, {id(tl): tl})
    third.optimizer = tl.optim.LBFGS(third.params)
    third.optimizer.load_state_dict(first.optimizer.state_dict())
    assert first.run(2).tolist() == second.run(2).tolist() == third.run(2).tolist()


def test_a_history_of_another_size_is_refused():
    valley = Valley(tl, lr=0.1, max_iter=3)
    valley.run(1)
    optimizer = tl.optim.LBFGS([tl.ones(1, requires_grad=True) for _ in range(3)])
    with pytest.raises(ValueError, match="3 elements"):
        optimizer.load_state_dict(valley.optimizer.state_dict())
    assert (optimizer.state, optimizer.param_groups[0]["lr"]) == ({}, 1)


def test_a_closure_that_raises_in_a_line_search_leaves_the_parameters():
    valley = Valley(tl, **WOLFE)
    start = valley.position()

    def closure():
        if valley.visited:
            raise KeyboardInterrupt
        return valley.closure()

    with pytest.raises(KeyboardInterrupt):
        valley.optimizer.step(closure)
    assert valley.position().tolist() == start.tolist()


def test_the_line_search_backs_away_from_nan():
    x = tl.tensor([3.0], dtype=tl.float64, requires_grad=True)
    optimizer = tl.optim.LBFGS([x], lr=100, max_eval=100, **WOLFE)

    def closure():
        optimizer.zero_grad()
        loss = (x - x.log()).sum()
        loss.backward()
        return loss

    optimizer.step(closure)
    assert x.item() == pytest.approx(1, abs=1e-3)


@given(bottom=st.floats(0.01, 100), ripple=st.floats(0, 0.9), step=st.floats(1e-3, 1e3))
def test_the_line_search_meets_both_conditions(bottom, ripple, step):
    def probe(at):
        x = at / bottom
        loss = (x - 1) ** 2 + ripple * math.sin(9 * x) / 9
        return Trial(at, loss, (2 * (x - 1) + ripple * math.cos(9 * x)) / bottom, None)

    start = probe(0)
    found = strong_wolfe(probe, start, step, 50, 0)
    assert found.loss <= start.loss + 1e-4 * found.step * start.slope
    assert abs(found.slope) <= -0.9 * start.slope


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda p: tl.optim.LBFGS([{"params": p}, {"params": p + 1}]), ValueError, "one param"),
        (lambda p: tl.optim.LBFGS([p], lr=-1), ValueError, "lr"),
        (lambda p: tl.optim.LBFGS([p], history_size=0), ValueError, "history_size"),
        (lambda p: tl.optim.LBFGS([p], line_search_fn="armijo"), RuntimeError, "armijo"),
        (lambda p: tl.optim.LBFGS([p]).step(), TypeError, "needs a closure"),
        (lambda p: tl.optim.LBFGS([p]).step(lambda: None), TypeError, "return the loss"),
    ],
)
def test_mistakes_are_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(tl.ones(2))
