"""Averaging a model's weights over training (Izmailov et al., 2018)."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.devices import Device, require_cpu
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.nn.modules.module import Module
from tinygrad_lite.nn.modules.normalization import _BatchNorm
from tinygrad_lite.ops.creation import tensor
from tinygrad_lite.optim.lr_scheduler.base import LRScheduler, check_choice, per_group
from tinygrad_lite.optim.optimizer import Optimizer

__all__ = [
    "SWALR", "AveragedModel", "get_ema_avg_fn", "get_ema_multi_avg_fn", "get_swa_avg_fn",
    "get_swa_multi_avg_fn", "update_bn",
]  # fmt: skip

# Both take the average so far, the current value, and how many have been averaged.
Average = Callable[[Tensor, Tensor, Any], Tensor]  # returns the new average
MultiAverage = Callable[[list[Tensor], list[Tensor], Any], None]  # updates lists in place


def get_swa_avg_fn() -> Average:
    """Return an `avg_fn` that weighs all models alike."""
    return no_grad()(lambda mean, current, count: mean + (current - mean) / (count + 1))


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """Return an `avg_fn` under which a model's weight shrinks by `decay` at each update."""
    if not 0 <= decay <= 1:
        raise ValueError(f"decay must be in [0, 1], got {decay}")
    return no_grad()(lambda mean, current, count: decay * mean + (1 - decay) * current)


def _in_place(average: Average) -> MultiAverage:
    @no_grad()
    def update(means: list[Tensor], currents: list[Tensor], count: Any) -> None:
        for mean, current in zip(means, currents, strict=True):
            mean.copy_(average(mean, current, count))

    return update


def get_swa_multi_avg_fn() -> MultiAverage:
    """Return `get_swa_avg_fn()` as a `multi_avg_fn`."""
    return _in_place(get_swa_avg_fn())


def get_ema_multi_avg_fn(decay: float = 0.999) -> MultiAverage:
    """Return `get_ema_avg_fn(decay)` as a `multi_avg_fn`."""
    return _in_place(get_ema_avg_fn(decay))


class AveragedModel(Module):
    """Holds a copy of `model` as `module`, whose parameters are a running average.

    The average is a plain mean, unless `avg_fn` or `multi_avg_fn` is given. Buffers are averaged
    too with `use_buffers`, and otherwise copied.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Device | None = None,
        avg_fn: Average | None = None,
        multi_avg_fn: MultiAverage | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise ValueError("give avg_fn or multi_avg_fn, not both")
        require_cpu(device)
        self.module = deepcopy(model)
        self.register_buffer("n_averaged", tensor(0))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Run the averaged model."""
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Take `model`, as it is now, into the average."""
        averaged = _paired(self.module.parameters(), model.parameters())
        copied = _paired(self.module.buffers(), model.buffers())
        if self.use_buffers:
            averaged, copied = averaged + copied, []
        if self.n_averaged == 0:
            averaged, copied = [], averaged + copied
        update = self.multi_avg_fn or _in_place(self.avg_fn or get_swa_avg_fn())
        for dtype in dict.fromkeys(mean.dtype for mean, _ in averaged):
            means, currents = zip(*[x for x in averaged if x[0].dtype == dtype], strict=True)
            update(list(means), list(currents), self.n_averaged)
        for own, current in copied:
            own.copy_(current)
        self.n_averaged += 1


def _paired(own: Iterable[Tensor], given: Iterable[Tensor]) -> list[tuple[Tensor, Tensor]]:
    own, given = [x.detach() for x in own], [x.detach() for x in given]
    wanted, shapes = ([tuple(x.shape) for x in tensors] for tensors in (own, given))
    if shapes != wanted:
        raise ValueError(f"the model's tensors have shapes {shapes}, and the average's {wanted}")
    return list(zip(own, given, strict=True))


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: Device | None = None) -> None:
    """Measure batch-norm statistics afresh. Each batch is an input, or starts with one."""
    require_cpu(device)
    momenta = {x: x.momentum for x in model.modules() if isinstance(x, _BatchNorm)}
    if not momenta:
        return
    was_training = model.training
    for layer in momenta:
        layer.reset_running_stats()
        layer.momentum = None
    try:
        model.train()
        for batch in loader:
            model(batch[0] if isinstance(batch, list | tuple) else batch)
    finally:
        for layer, momentum in momenta.items():
            layer.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Takes the rate to `swa_lr` in `anneal_epochs` epochs, and holds it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        targets = per_group(optimizer, "swa_lr", swa_lr)
        check_choice("anneal_strategy", anneal_strategy, "cos", "linear")
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"anneal_epochs must be an integer from 0 up, got {anneal_epochs}")
        for group, target in zip(optimizer.param_groups, targets, strict=True):
            group["swa_lr"] = target
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def _left(self, step: int) -> float:
        """Return the share of the way that remains."""
        done = min(max(step / self.anneal_epochs, 0), 1) if self.anneal_epochs else 1
        return 1 - done if self._anneal_strategy == "linear" else (1 + math.cos(math.pi * done)) / 2

    def get_lr(self) -> list[float]:
        """Scale each current rate's distance from `swa_lr`."""
        left = self._left(self._step_count - 1)
        ratio = left and left / self._left(self._step_count - 2)
        groups = self.optimizer.param_groups
        return [group["swa_lr"] + (group["lr"] - group["swa_lr"]) * ratio for group in groups]
