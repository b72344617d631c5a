"""Comparing derivatives with finite differences."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.autograd.gradients import grad
from tinygrad_lite.core.modes import enable_grad, quiet
from tinygrad_lite.core.state import wrap
from tinygrad_lite.core.writes import is_writable
from tinygrad_lite.kernels.runtime.memory import Array


class GradcheckError(RuntimeError):
    """A derivative is wrong."""


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _floating(result: Any) -> list[Tensor]:
    return [x for x in _as_tuple(result) if isinstance(x, Tensor) and x.is_floating_point()]


def _needs_grad(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _analytical(output: Tensor, inputs: Sequence[Tensor]) -> list[Array]:
    """Return the Jacobian for each input, with a row for each element of the output."""
    blocks = [np.zeros((output.numel(), x.numel())) for x in inputs]
    for row in range(output.numel() if output.requires_grad else 0):
        unit = np.zeros(output._array.shape, output._array.dtype)
        unit.flat[row] = 1
        grads = grad(output, inputs, wrap(unit), retain_graph=True, allow_unused=True)
        for block, gradient in zip(blocks, grads, strict=True):
            block[row] = 0 if gradient is None else gradient._array.ravel()
    return blocks


def _numerical(
    evaluate: Callable[[], list[Tensor]], outputs: Sequence[Tensor], x: Tensor, eps: float
) -> list[Array]:
    """Return each output's Jacobian for `x`, by central differences."""
    # In place, so that a function which reaches `x` some other way, as a module does, sees it.
    array = x._array
    blocks = [np.zeros((output.numel(), array.size)) for output in outputs]
    for column in range(array.size):
        original, sides = array.flat[column], []
        try:
            for step in (eps, -eps):
                array.flat[column] = original + step
                sides.append([output._array.astype(np.float64).ravel() for output in evaluate()])
        finally:
            array.flat[column] = original
        for block, above, below in zip(blocks, *sides, strict=True):
            block[:, column] = quiet().run(np.subtract, above, below) / (2 * eps)
    return blocks


def _checked_inputs(inputs: tuple[Any, ...]) -> dict[int, Tensor]:
    varied = {index: x for index, x in enumerate(inputs) if _needs_grad(x)}
    if not varied:
        raise ValueError("gradcheck expects at least one input tensor with requires_grad=True")
    for index, x in varied.items():
        if not is_writable(x):
            raise RuntimeError(f"input {index} is expanded or read-only; pass a clone() of it")
        if x._array.dtype != np.float64:
            warnings.warn(
                f"input {index} is {x.dtype}, in which finite differences are too coarse for this "
                "check; use float64",
                stacklevel=4,
            )
    return varied


@enable_grad()
def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    fast_mode: bool = False,
) -> bool:
    """Check the Jacobian of `func(*inputs)` against central differences of step `eps`.

    The inputs that require a gradient are varied, and should be float64. Two backward passes
    must also agree to within `nondet_tol`. A failure raises `GradcheckError`, or returns False
    without `raise_exception`. `fast_mode` is a hint about speed: every element is checked.
    """
    inputs = _as_tuple(inputs)
    varied = _checked_inputs(inputs)

    def evaluate() -> list[Tensor]:
        return _floating(func(*inputs))

    outputs = evaluate()
    # As in PyTorch, outputs without a gradient are checked only if there are no others.
    checked = [index for index, y in enumerate(outputs) if y.requires_grad] or range(len(outputs))
    first, second = (
        {index: _analytical(outputs[index], list(varied.values())) for index in checked}
        for _ in range(2)
    )
    for column, (index, x) in enumerate(varied.items()):
        numerical = _numerical(evaluate, outputs, x, eps)
        for row in checked:
            found, where = first[row][column], f"output {row} with respect to input {index}"
            if not np.allclose(found, numerical[row], rtol, atol):
                problem = (
                    f"Jacobian mismatch for {where},\n"
                    f"numerical:\n{numerical[row]}\nanalytical:\n{found}"
                )
            elif not np.allclose(found, second[row][column], 0, nondet_tol):
                problem = f"Backward is not reentrant: two passes disagree for {where}"
            else:
                continue
            if raise_exception:
                raise GradcheckError(problem)
            return False
    return True


@enable_grad()
def gradgradcheck(
    func: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **options: Any
) -> bool:
    """Do `gradcheck`, with its `options`, on the gradient of `func`.

    That gradient is a function of `inputs` and of `grad_outputs`, which are by default
    pseudo-random, and the same at every call.
    """
    inputs = _as_tuple(inputs)
    if not any(map(_needs_grad, inputs)):
        raise ValueError("gradgradcheck expects at least one input tensor with requires_grad=True")
    if grad_outputs is None:
        random = np.random.default_rng(0)
        grad_outputs = [
            wrap(np.asarray(random.uniform(-1, 1, y.shape), y._array.dtype)).requires_grad_()
            for y in filter(_needs_grad, _as_tuple(func(*inputs)))
        ]

    def gradient(*arguments: Any) -> tuple[Any, ...]:
        point, weights = arguments[: len(inputs)], arguments[len(inputs) :]
        outputs = list(filter(_needs_grad, _as_tuple(func(*point))))
        varied = list(filter(_needs_grad, point))
        return grad(outputs, varied, weights, create_graph=True, allow_unused=True)

    return gradcheck(gradient, (*inputs, *_as_tuple(grad_outputs)), **options)
