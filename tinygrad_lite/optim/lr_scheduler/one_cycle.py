"""The one-cycle policy."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tinygrad_lite.optim.lr_scheduler.base import (
    LRScheduler,
    check_choice,
    per_group,
    uses_betas,
    with_momentum,
)
from tinygrad_lite.optim.optimizer import Group, Optimizer

# The keys in a group of the rate and momentum at each turning point.
_START = ("initial_lr", "max_momentum")
_PEAK = ("max_lr", "base_momentum")
_FINISH = ("min_lr", "max_momentum")


def _phase(start: tuple[str, str], end: tuple[str, str], end_step: float) -> dict[str, Any]:
    return {
        "end_step": end_step,
        "start_lr": start[0],
        "end_lr": end[0],
        "start_momentum": start[1],
        "end_momentum": end[1],
    }


def _count_steps(total_steps: int | None, epochs: int | None, steps_per_epoch: int | None) -> int:
    factors = [epochs, steps_per_epoch] if total_steps is None else [total_steps]
    counts = [count for count in factors if isinstance(count, int) and count > 0]
    if counts != factors:
        raise ValueError(
            "give total_steps, or epochs and steps_per_epoch, as positive integers; "
            f"got {total_steps=}, {epochs=} and {steps_per_epoch=}"
        )
    return math.prod(counts)


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr` and lowers it again, a step per batch (Smith and Topin, 2019).

    It starts at `max_lr / div_factor`, peaks after the share `pct_start` of the steps, and ends
    `final_div_factor` times lower than it started. With `three_phase` it first comes back down
    as fast as it rose. With `cycle_momentum`, momentum or Adam's first beta moves the other way.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        peaks = per_group(optimizer, "max_lr", max_lr)
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start must be in [0, 1], got {pct_start}")
        check_choice("anneal_strategy", anneal_strategy, "cos", "linear")
        self._anneal_func_type, self.cycle_momentum = anneal_strategy, cycle_momentum
        self.total_steps = _count_steps(total_steps, epochs, steps_per_epoch)

        rise, last = float(pct_start * self.total_steps) - 1, self.total_steps - 1
        self._schedule_phases = [_phase(_START, _PEAK, rise)]
        if three_phase:
            self._schedule_phases += [
                _phase(_PEAK, _START, 2 * rise),
                _phase(_START, _FINISH, last),
            ]
        else:
            self._schedule_phases += [_phase(_PEAK, _FINISH, last)]

        levels = {
            "initial_lr": [peak / div_factor for peak in peaks],
            "max_lr": peaks,
            "min_lr": [peak / div_factor / final_div_factor for peak in peaks],
        }
        if cycle_momentum:
            self.use_beta1 = uses_betas(optimizer)
            levels["max_momentum"] = per_group(optimizer, "max_momentum", max_momentum)
            levels["base_momentum"] = per_group(optimizer, "base_momentum", base_momentum)
        if last_epoch == -1:
            for number, group in enumerate(optimizer.param_groups):
                group.update({name: values[number] for name, values in levels.items()})
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Return each group's rate, and set its momentum."""
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"the schedule has {self.total_steps} steps, and this is step {self.last_epoch}"
            )
        groups = self.optimizer.param_groups
        for group in groups:
            group.update(self._momentum(group))
        return [self._level(group, "lr") for group in groups]

    def _momentum(self, group: Group) -> Group:
        if not self.cycle_momentum:
            return {}
        return with_momentum(group, self._level(group, "momentum"), self.use_beta1)

    def _options_set(self) -> list[str]:
        momentum = ["betas", "momentum"] if self.cycle_momentum else []
        return ["lr", *_START, *_PEAK, *_FINISH, *momentum]

    def _last_options(self) -> list[Group]:
        if self.last_epoch < 0:  # it awaits its turn in a SequentialLR
            return []
        pairs = zip(super()._last_options(), self.optimizer.param_groups, strict=False)
        return [options | self._momentum(group) for options, group in pairs]

    def _level(self, group: Group, quantity: str) -> float:
        """Interpolate "lr" or "momentum" between the ends of the current phase."""
        began, (phase, *later) = 0, self._schedule_phases
        while later and self.last_epoch > phase["end_step"]:
            began, phase = phase["end_step"], later.pop(0)
        length = phase["end_step"] - began
        progress: float = (self.last_epoch - began) / length if length else 1
        start: float = group[phase[f"start_{quantity}"]]
        end: float = group[phase[f"end_{quantity}"]]
        if self._anneal_func_type == "linear":
            return start + (end - start) * progress
        return end + (start - end) / 2 * (1 + math.cos(math.pi * progress))
