"""Compiled training steps, beside jax.jit, PyTorch, torch.compile and our own eager step."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

import tinygrad_lite
from benchmarks.networks import NETWORKS
from benchmarks.suites import models, physics, training
from tinygrad_lite.benchmark.case import OURS, Case, Work, compile_afresh, on_library

EAGER = f"{OURS} eager"
_MLPS = training.MODELS[:4]
_CHURNING_CALLS = 2000


def jax_step(batch: int, widths: Sequence[int], warm_up: int = training.WARM_UP) -> Work:
    """Do with Optax and donated buffers what `training.adam_step` does, on the same numbers."""
    import jax
    import optax

    model, batches = training.model_and_batches(batch, widths, tinygrad_lite)
    params = [jax.numpy.array(param.detach().numpy()) for param in model.parameters()]
    arrays = [(x.numpy(), y.numpy().astype(np.int32)) for x, y in batches]
    cycle, adam = itertools.cycle(jax.device_put(arrays)), optax.adam(1e-3)

    def loss_of(params: Any, x: Any, y: Any) -> Any:
        for layer in range(0, len(params), 2):
            x = (jax.nn.relu(x) if layer else x) @ params[layer].T + params[layer + 1]
        return optax.losses.softmax_cross_entropy_with_integer_labels(x, y).mean()

    @partial(jax.jit, donate_argnums=0)
    def step(state: Any, x: Any, y: Any) -> Any:
        params, moments = jax.tree.unflatten(structure, state)
        loss, grads = jax.value_and_grad(loss_of)(params, x, y)
        updates, moments = adam.update(grads, moments)
        return jax.tree.leaves((optax.apply_updates(params, updates), moments)), loss

    # A flat list is what jit takes apart fastest.
    state, structure = jax.tree.flatten((params, adam.init(params)))

    def work() -> Sequence[Any]:
        nonlocal state
        state, loss = step(state, *next(cycle))
        return (loss.block_until_ready(),)

    for _ in range(warm_up):
        work()
    return work


def churning_steps(library: ModuleType, compiled: bool = False) -> Work:
    """Prepare a whole run, from `compile` on, of a step whose integer argument never repeats."""
    model, batches = training.model_and_batches(*_MLPS[0], library)

    def work() -> Sequence[Any]:
        optimizer = library.optim.Adam(model.parameters())

        def step(inputs: Any, labels: Any, number: int) -> Any:
            optimizer.zero_grad()
            loss = library.nn.functional.cross_entropy(model(inputs), labels)
            (loss / number).backward()
            optimizer.step()
            return loss

        run, cycle = compile_afresh(library, step) if compiled else step, itertools.cycle(batches)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "compile: step runs eagerly")
            for number in range(1, _CHURNING_CALLS + 1):
                loss = run(*next(cycle), number)
        return (loss,)

    return work


def _columns(prepare: Any, *arguments: Any) -> dict[str, Any]:
    prepare = partial(prepare, *arguments)
    return {
        OURS: on_library(OURS, prepare, compiled=True),
        "torch": on_library("torch", prepare),
        "torch fused": on_library("torch", prepare, fused=True),
    }


def cases() -> Iterator[Case]:
    """Yield perceptrons, physics-informed networks, and the larger models against eager steps."""
    for model in _MLPS:
        step = partial(training.adam_step, *model)
        peers = {
            "torch.compile": on_library("torch", step, compiled=True),
            "jax.jit": partial(jax_step, *model),
        }
        columns = _columns(training.adam_step, *model) | peers
        yield Case(
            "Compiled MLP step", training.name_of(*model), columns, {EAGER: on_library(OURS, step)}
        )
    # torch.compile does not support second derivatives.
    for model in physics.MODELS:
        eager = {EAGER: on_library(OURS, partial(physics.adam_step, *model))}
        columns = _columns(physics.adam_step, *model)
        yield Case("Compiled physics-informed step", physics.name_of(*model), columns, eager)
    others = {
        training.name_of(*model): partial(training.adam_step, *model)
        for model in training.MODELS[4:]
    }
    others |= {name: partial(models.training_step, network) for name, network in NETWORKS.items()}
    for name, step in others.items():
        columns = {OURS: on_library(OURS, step, compiled=True), EAGER: on_library(OURS, step)}
        yield Case("Compiled against eager", name, columns)
    columns = {
        OURS: on_library(OURS, churning_steps, compiled=True),
        EAGER: on_library(OURS, churning_steps),
    }
    yield Case("Compiled but never replayed", f"{_CHURNING_CALLS:,} small steps", columns)
