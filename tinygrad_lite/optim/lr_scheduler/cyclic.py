"""Schedules that repeat."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_lite.optim.lr_scheduler.base import (
    LRScheduler,
    attributes_of,
    check_choice,
    per_group,
    uses_betas,
    with_momentum,
)
from tinygrad_lite.optim.optimizer import Group, Optimizer, check_at_least


class CyclicLR(LRScheduler):
    """Moves the rate from `base_lr` to `max_lr` and back, over and over (Smith, 2017).

    The height stays, halves in each cycle if `mode` is "triangular2", or shrinks by `gamma` at each
    step if "exp_range". `scale_fn` gives it instead, from the count that `scale_mode` names. With
    `cycle_momentum`, momentum or Adam's first beta moves the other way.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.8,
        max_momentum: float | Sequence[float] = 0.9,
        last_epoch: int = -1,
    ) -> None:
        levels = {"lr": per_group(optimizer, "base_lr", base_lr)}
        self.max_lrs = per_group(optimizer, "max_lr", max_lr)
        step_size_down = step_size_up if step_size_down is None else step_size_down
        if not (step_size_up > 0 and step_size_down >= 0):
            raise ValueError(
                f"step sizes must be positive, got {step_size_up} and {step_size_down}"
            )
        self.total_size = float(step_size_up + step_size_down)
        self.step_ratio = step_size_up / self.total_size
        if scale_fn is None:
            check_choice("mode", mode, "triangular", "triangular2", "exp_range")
            scale_mode = "iterations" if mode == "exp_range" else "cycle"
        self.mode, self.gamma, self.scale_mode = mode, gamma, scale_mode
        self._scale_fn_custom, self.cycle_momentum = scale_fn, cycle_momentum
        if cycle_momentum:
            self.use_beta1 = uses_betas(optimizer)
            self.base_momentums = per_group(optimizer, "base_momentum", base_momentum)
            self.max_momentums = per_group(optimizer, "max_momentum", max_momentum)
            levels |= {"base_momentum": self.base_momentums, "max_momentum": self.max_momentums}
        if last_epoch == -1:
            for number, group in enumerate(optimizer.param_groups):
                group.update({name: values[number] for name, values in levels.items()})
        super().__init__(optimizer, last_epoch)
        self.base_lrs = levels["lr"]

    def scale_fn(self, x: float) -> float:
        """Return the height of cycle or step `x`, as a share of the full one."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(x)
        if self.mode == "exp_range":
            return math.pow(self.gamma, x)
        return math.pow(0.5, x - 1) if self.mode == "triangular2" else 1.0

    def _height(self) -> float:
        cycles, steps = divmod(self.last_epoch, self.total_size)
        done, turn = steps / self.total_size, self.step_ratio
        height = done / turn if done <= turn else (1 - done) / (1 - turn)
        return height * self.scale_fn(
            int(cycles) + 1 if self.scale_mode == "cycle" else self.last_epoch
        )

    def _momenta(self, height: float) -> list[Group]:
        groups = self.optimizer.param_groups
        if not self.cycle_momentum:
            return [{} for _ in groups]
        return [
            with_momentum(group, high - (high - low) * height, self.use_beta1)
            for group, low, high in zip(
                groups, self.base_momentums, self.max_momentums, strict=True
            )
        ]

    def get_lr(self) -> list[float]:
        """Return each group's rate, and set its momentum."""
        height = self._height()
        for group, momentum in zip(self.optimizer.param_groups, self._momenta(height), strict=True):
            group.update(momentum)
        pairs = zip(self.base_lrs, self.max_lrs, strict=True)
        return [low + (high - low) * height for low, high in pairs]

    def _options_set(self) -> list[str]:
        return ["lr", "betas", "momentum"] if self.cycle_momentum else ["lr"]

    def _last_options(self) -> list[Group]:
        if self.last_epoch < 0:  # it awaits its turn in a SequentialLR
            return []
        pairs = zip(super()._last_options(), self._momenta(self._height()), strict=False)
        return [rate | momentum for rate, momentum in pairs]

    def state_dict(self) -> dict[str, Any]:
        """Return the state. Of a callable object it holds the attributes, of a function nothing."""
        return super().state_dict() | {"_scale_fn_custom": attributes_of(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore what `state_dict` returned, keeping this scheduler's own `scale_fn`."""
        state = dict(state_dict)
        if attributes := state.pop("_scale_fn_custom"):
            vars(self._scale_fn_custom).update(attributes)
        super().load_state_dict(state)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Follows a cosine down to `eta_min`, and jumps back up (Loshchilov and Hutter, 2017).

    The first descent takes `T_0` epochs, and each later one `T_mult` times the one before.
    `step` also takes a fractional epoch.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        if not all(isinstance(count, int) and count > 0 for count in (T_0, T_mult)):
            raise ValueError(f"T_0 and T_mult must be positive integers, got {T_0} and {T_mult}")
        self.T_0, self.T_i, self.T_mult, self.eta_min = T_0, T_0, T_mult, eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Return each group's rate, `T_cur` epochs into a descent of `T_i`."""
        height = (1 + math.cos(math.pi * self.T_cur / self.T_i)) / 2
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Go on to the next epoch, or jump to `epoch`."""
        self._advance(epoch)

    def _advance(self, epoch: float | None) -> None:
        if epoch is None and self.last_epoch >= 0:
            self.T_cur += 1
        else:
            check_at_least(0, {"epoch": epoch or 0}, "epoch")
            self.T_cur, self.T_i = epoch or 0, self.T_0
        while self.T_mult > 1 and self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self.T_cur %= self.T_i
        super()._advance(None if epoch is None else math.floor(epoch))
