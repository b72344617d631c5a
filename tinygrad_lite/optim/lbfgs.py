"""Limited-memory BFGS."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import writes
from tinygrad_lite.core.modes import enable_grad, no_grad
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.creation import from_numpy
from tinygrad_lite.ops.half_precision import widened
from tinygrad_lite.optim.curvature import Curvature, dots
from tinygrad_lite.optim.line_search import Trial, strong_wolfe
from tinygrad_lite.optim.optimizer import Group, Optimizer, Params, check_at_least, options_of

_LEAST_CURVATURE = 1e-10  # a pair with less could make the estimate indefinite
_LEAST_MOVE = 1e-9  # a line search gives up on telling apart points that are closer


class _Objective:
    """A closure, seen as a function of one long vector."""

    def __init__(self, params: list[Tensor], closure: Callable[[], Any]) -> None:
        for param in params:
            writes.check_writable(param, recorded=False)
        self._params, self._closure = params, closure
        self.evaluations = 0

    def position(self) -> Array:
        return _vector([param._array for param in self._params])

    @np.errstate(all="ignore")
    def move(self, origin: Array, direction: Array, step: float) -> None:
        position, start = origin + step * direction if step else origin, 0
        moved: set[Tensor] = set()
        for param in self._params:
            span = slice(start, start + param._array.size)
            # A parameter that is listed twice moves twice.
            again = step and param in moved
            part = param._array.ravel() + step * direction[span] if again else position[span]
            moved.add(param)
            writes.assign(param, (...,), from_numpy(part.reshape(param._array.shape)))
            start += part.size

    def evaluate(self) -> tuple[Any, Array]:
        """Return what the closure returns, and the gradient that it leaves."""
        with enable_grad():
            loss = self._closure()
        if loss is None:
            raise TypeError("the closure of LBFGS must return the loss, got None")
        self.evaluations += 1
        grads = [
            np.zeros_like(p._array) if p._grad is None else p._grad._array for p in self._params
        ]
        return loss, _vector(grads)

    def search(self, start: Trial, direction: Array, step: float, retries: int) -> Trial:
        """Move to the point that a line search picks. If the closure raises, go back."""
        origin, chosen = self.position(), start

        def probe(step: float) -> Trial:
            self.move(origin, direction, step)
            loss, grad = self.evaluate()
            return Trial(step, float(loss), float(dots(grad, direction)), grad)

        try:
            chosen = strong_wolfe(probe, start, step, retries, _LEAST_MOVE / _largest(direction))
        finally:
            self.move(origin, direction, chosen.step)
        return chosen


def _dtype(arrays: list[Array]) -> np.dtype[Any]:
    """Return the dtype of the long vectors, which is float32 for half precision."""
    return np.result_type(*{widened(array.dtype) for array in arrays})


def _vector(arrays: list[Array]) -> Array:
    return np.concatenate(arrays, axis=None, dtype=_dtype(arrays))


def _largest(vector: Array) -> float:
    return float(np.abs(vector).max(initial=0))


class LBFGS(Optimizer):
    """A quasi-Newton method for smooth losses on a fixed batch (Liu and Nocedal, 1989).

    One `step` makes up to `max_iter` moves and about `max_eval` calls of the closure. It stops
    early once no element of the gradient exceeds `tolerance_grad`, or a move changes the loss or
    the parameters by less than `tolerance_change`. Moves have length `lr`, unless
    `line_search_fn` is "strong_wolfe". Memory is about `2.5 * history_size` copies of the
    parameters.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if max_eval is None:
            max_eval = max_iter * 5 // 4
        super().__init__(params, options_of(locals()))

    def add_param_group(self, param_group: Group) -> None:
        """Add the only group."""
        if self.param_groups:
            raise ValueError("LBFGS takes one parameter group, got a second")
        super().add_param_group(param_group)

    def _check_options(self, group: Group) -> None:
        check_at_least(0, group, "lr")
        check_at_least(1, group, "history_size")

    def _check_supported(self, group: Group) -> None:
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError(
                f"line_search_fn must be None or 'strong_wolfe', got {group['line_search_fn']!r}"
            )

    @no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Minimise for a while, and return the first loss.

        `closure` clears the gradients, computes the loss, calls `backward` and returns the loss.
        """
        if closure is None:
            raise TypeError("LBFGS.step needs a closure that recomputes the loss and gradients")
        group = self.param_groups[0]
        objective = _Objective(group["params"], closure)
        first_loss, grad = objective.evaluate()
        state = self.state[group["params"][0]]
        state.setdefault("func_evals", 0)
        state.setdefault("n_iter", 0)
        self._descend(objective, state, float(first_loss), grad)
        state["func_evals"] += objective.evaluations
        return first_loss

    def _descend(
        self, objective: _Objective, state: dict[str, Any], loss: float, grad: Array
    ) -> None:
        group = self.param_groups[0]
        tolerance = group["tolerance_change"]
        for remaining in reversed(range(group["max_iter"])):
            if _largest(grad) <= group["tolerance_grad"]:
                return
            direction, step = self._propose(state, grad)
            state.update(
                d=from_numpy(direction), t=step, prev_flat_grad=from_numpy(grad), prev_loss=loss
            )
            slope = float(dots(grad, direction))
            if slope > -tolerance or slope == 0:
                return
            if group["line_search_fn"]:
                start = Trial(0.0, loss, slope, grad)
                retries = group["max_eval"] - objective.evaluations
                step, loss, _, grad = objective.search(start, direction, step, retries)
                state["t"] = step
            else:
                objective.move(objective.position(), direction, step)
                if remaining:  # the next call of `step` begins by evaluating
                    result, grad = objective.evaluate()
                    loss = float(result)
            if (
                objective.evaluations >= group["max_eval"]
                or step * _largest(direction) <= tolerance
                or abs(loss - state["prev_loss"]) < tolerance
            ):
                return

    @np.errstate(all="ignore")
    def _propose(self, state: dict[str, Any], grad: Array) -> tuple[Array, float]:
        """Learn from the last move, and return the direction and step of the next."""
        group = self.param_groups[0]
        step = float(group["lr"])
        if state["n_iter"]:
            move, change = state["t"] * state["d"]._array, grad - state["prev_flat_grad"]._array
            if dots(move, change) > _LEAST_CURVATURE:
                state["curvature"].append(move, change, group["history_size"])
        else:
            state["curvature"] = Curvature(grad.size, grad.dtype)
            step /= max(1.0, float(np.abs(grad).sum(dtype=np.float64)))
        state["n_iter"] += 1
        return state["curvature"].descent(grad), step

    def _saved_state(self, state: dict[str, Any]) -> dict[str, Any]:
        """Return the state with the history as the lists that PyTorch keeps."""
        saved = dict(state)
        if curvature := saved.pop("curvature", None):
            moves, changes = curvature.pairs
            saved["old_stps"] = [from_numpy(row.copy()) for row in moves]
            saved["old_dirs"] = [from_numpy(row.copy()) for row in changes]
            saved["ro"] = (1 / curvature.products.diagonal()).tolist()
            saved["H_diag"] = curvature.scale
        return saved

    def _loaded_state(self, saved: dict[str, Any], param: Tensor) -> dict[str, Any]:
        state = {name: value for name, value in saved.items() if name in ("func_evals", "n_iter")}
        if saved.get("d") is None:
            return state
        arrays = [each._array for each in self.param_groups[0]["params"]]
        size, dtype = sum(array.size for array in arrays), _dtype(arrays)

        def vector(tensor: Tensor) -> Array:
            if tensor.shape != (size,):
                raise ValueError(
                    f"the loaded history has shape {tensor.shape}, "
                    f"and the parameters have {size} elements"
                )
            return tensor._array.astype(dtype, copy=False)

        curvature = state["curvature"] = Curvature(size, dtype)
        for move, change in zip(saved["old_stps"], saved["old_dirs"], strict=True):
            curvature.append(vector(move), vector(change), len(saved["old_stps"]))
        state |= {name: from_numpy(vector(saved[name])) for name in ("d", "prev_flat_grad")}
        return state | {name: float(saved[name]) for name in ("t", "prev_loss")}
