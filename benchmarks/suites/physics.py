"""A step of a physics-informed network, whose loss holds its own second derivatives."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from tinygrad_lite.benchmark.case import Case, Work, on_both, on_library

MODELS = [
    (256, (2, 20, 20, 1)),
    (2048, (2, 32, 32, 32, 1)),
    (10000, (2, 20, 20, 20, 20, 20, 20, 20, 20, 1)),
]
_VISCOSITY = 0.01 / math.pi
_LBFGS_MOVES = 10


def _burgers(points: int, widths: Sequence[int], library: ModuleType) -> tuple[Any, Callable]:
    """Return a network, and a closure for its error in Burgers' equation and its first state."""
    nn, grad = library.nn, partial(library.autograd.grad, create_graph=True)
    library.manual_seed(0)
    layers = [m for pair in itertools.pairwise(widths) for m in (nn.Linear(*pair), nn.Tanh())]
    model = nn.Sequential(*layers[:-1])
    x, t = (library.rand(points, 1) * 2 - 1).requires_grad_(), library.rand(points, 1)
    t.requires_grad_()
    first_x = library.linspace(-1, 1, 100).unsqueeze(1)
    first, first_u = library.cat([first_x, 0 * first_x], 1), -library.sin(math.pi * first_x)

    def closure() -> Any:
        model.zero_grad()
        u = model(library.cat([x, t], 1))
        u_x, u_t = grad(u, (x, t), library.ones_like(u))
        (u_xx,) = grad(u_x, x, library.ones_like(u))
        residual = u_t + u * u_x - _VISCOSITY * u_xx
        loss = (residual**2).mean() + nn.functional.mse_loss(model(first), first_u)
        loss.backward()
        return loss

    return model, closure


def name_of(points: int, widths: Sequence[int]) -> str:
    """Name a model."""
    return f"{'-'.join(map(str, widths))}, {points} points"


def adam_step(
    points: int, widths: Sequence[int], library: ModuleType, compiled: bool = False, **options: Any
) -> Work:
    """Prepare a step on the same points each time."""
    model, closure = _burgers(points, widths, library)
    step = partial(library.optim.Adam(model.parameters(), **options).step, closure)
    step = library.compile(step, fullgraph=True) if compiled else step
    for _ in range(4):  # so that the loss that is compared has been through the optimizer
        step()
    return lambda: (step(),)


def _lbfgs_step(points: int, widths: Sequence[int], library: ModuleType) -> Work:
    model, closure = _burgers(points, widths, library)
    utils = library.nn.utils
    start = utils.parameters_to_vector(model.parameters()).detach()

    def work() -> Sequence[Any]:
        # From the same start each time, since a converged step would return at once.
        utils.vector_to_parameters(start.clone(), model.parameters())
        library.optim.LBFGS(
            model.parameters(), max_iter=_LBFGS_MOVES, line_search_fn="strong_wolfe"
        ).step(closure)
        return (closure(),)

    return work


def cases() -> Iterator[Case]:
    """Yield each model with Adam, PyTorch's default and fused, and the smallest with L-BFGS."""
    names = [name_of(*model) for model in MODELS]
    for name, model in zip(names, MODELS, strict=True):
        fused = on_library("torch", partial(adam_step, *model), fused=True)
        contenders = on_both(adam_step, *model) | {"torch fused": fused}
        yield Case("Physics-informed step", name, contenders)
    contenders = on_both(_lbfgs_step, *MODELS[0])
    yield Case(f"Physics-informed L-BFGS, {_LBFGS_MOVES} moves", names[0], contenders)
