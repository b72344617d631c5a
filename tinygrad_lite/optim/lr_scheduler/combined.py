"""Schedules made of other schedules."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from tinygrad_lite.optim.lr_scheduler.base import LRScheduler
from tinygrad_lite.optim.lr_scheduler.schedules import ReduceLROnPlateau
from tinygrad_lite.optim.optimizer import Optimizer


class _Combined(LRScheduler):
    def _hold(self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], refused: Any) -> None:
        name = type(self).__name__
        for scheduler in schedulers:
            if not isinstance(scheduler, LRScheduler):
                raise TypeError(f"schedulers must be LRSchedulers, got {type(scheduler).__name__}")
            if isinstance(scheduler, refused):
                raise ValueError(f"{name} cannot hold a {type(scheduler).__name__}")
            if scheduler.optimizer is not optimizer:
                raise ValueError(f"all schedulers must belong to the optimizer given to {name}")
        self.optimizer, self._schedulers = optimizer, list(schedulers)

    def state_dict(self) -> dict[str, Any]:
        """Return the state, with that of each scheduler."""
        states = [scheduler.state_dict() for scheduler in self._schedulers]
        return super().state_dict() | {"_schedulers": states}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore what `state_dict` returned."""
        states = state_dict["_schedulers"]
        if len(states) != len(self._schedulers):
            raise ValueError(
                f"the loaded state has {len(states)} schedulers, not {len(self._schedulers)}"
            )
        for scheduler, state in zip(self._schedulers, states, strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict(state_dict | {"_schedulers": self._schedulers})


class SequentialLR(_Combined):
    """Hands over to the next of `schedulers` at each milestone. Each starts from its epoch 0."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(
                "there must be one milestone fewer than schedulers, "
                f"got {len(milestones)} and {len(schedulers)}"
            )
        self._hold(optimizer, schedulers, ReduceLROnPlateau | SequentialLR)
        self.last_epoch, self._milestones = last_epoch + 1, list(milestones)
        # Each scheduler took a step when it was made. Only that of the first should stand.
        self._set_rates([group["initial_lr"] for group in optimizer.param_groups])
        for scheduler in schedulers:
            scheduler._rewind()
        schedulers[0]._initial_step()
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        """Step the scheduler whose turn it is."""
        self.last_epoch += 1
        scheduler = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            scheduler._advance(0)
        else:
            scheduler.step()
        self._last_lr = self._rates()


class ChainedScheduler(_Combined):
    """Steps each of `schedulers` in turn, at every step."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        if not schedulers:
            raise ValueError("ChainedScheduler needs at least one scheduler, got none")
        self._hold(optimizer or schedulers[0].optimizer, schedulers, ReduceLROnPlateau)
        self._last_lr = self._rates()

    def step(self) -> None:  # type: ignore[override]
        """Step every scheduler."""
        for scheduler in self._schedulers:
            scheduler.step()
        self._last_lr = self._rates()

    def _rewind(self) -> None:
        for scheduler in self._schedulers:
            scheduler._rewind()

    def _initial_step(self) -> None:
        for scheduler in self._schedulers:
            scheduler._initial_step()
        self._last_lr = self._rates()

    def _advance(self, epoch: int | None) -> None:
        # Only a SequentialLR calls this, to start the chain from the base rates.
        self._forget_loaded_groups()
        self._set_rates([group["initial_lr"] for group in self.optimizer.param_groups])
        self._initial_step()
