"""Schedules that follow a formula in the epoch, or a metric."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, SupportsFloat

from tinygrad_lite.optim.lr_scheduler.base import (
    LRScheduler,
    attributes_of,
    check_choice,
    per_group,
)
from tinygrad_lite.optim.optimizer import Optimizer, check_at_least


class _Relative(LRScheduler):
    """Multiplies the current rate, so that it combines with other schedules and manual changes."""

    def _factor(self, epoch: int) -> float:
        """Return the rate at `epoch` over the base rate."""
        raise NotImplementedError

    def _ratio(self, epoch: int) -> float:
        """Return the rate at `epoch` over the one before, even where the factors underflow."""
        raise NotImplementedError

    def get_lr(self) -> list[float]:
        """Scale each group's current rate."""
        ratio = self._ratio(self.last_epoch)
        return [rate * ratio for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        return [base * self._factor(self.last_epoch) for base in self.base_lrs]


class StepLR(_Relative):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        check_at_least(1, locals(), "step_size")
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)

    def _ratio(self, epoch: int) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1


class MultiStepLR(_Relative):
    """Multiplies the rate by `gamma` at each of the `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** sum(count for at, count in self.milestones.items() if at <= epoch)

    def _ratio(self, epoch: int) -> float:
        return self.gamma ** self.milestones.get(epoch, 0)


class ExponentialLR(_Relative):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma**epoch

    def _ratio(self, epoch: int) -> float:
        return 1 if self._is_initial else self.gamma


class ConstantLR(_Relative):
    """Holds the rate at `factor` times its value for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 <= factor <= 1:
            raise ValueError(f"factor must be in [0, 1], got {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1

    def _ratio(self, epoch: int) -> float:
        if epoch == 0:
            return self._factor(0)
        return 1 / self.factor if epoch == self.total_iters else 1

    def get_lr(self) -> list[float]:
        """Scale each group's current rate. A rate held at 0 goes back to its base."""
        if self.factor == 0 and self.last_epoch == self.total_iters:
            return self._get_closed_form_lr()
        return super().get_lr()


class LinearLR(_Relative):
    """Scales the rate by `start_factor`, going evenly to `end_factor` in `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        if not 0 < start_factor <= 1:
            raise ValueError(f"start_factor must be in (0, 1], got {start_factor}")
        if not 0 <= end_factor <= 1:
            raise ValueError(f"end_factor must be in [0, 1], got {end_factor}")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        rise = self.end_factor - self.start_factor
        return self.start_factor + rise * min(epoch, self.total_iters) / max(self.total_iters, 1)

    def _ratio(self, epoch: int) -> float:
        if epoch == 0:
            return self.start_factor
        if self._is_initial or epoch > self.total_iters:
            return 1
        rise = self.end_factor - self.start_factor
        return 1 + rise / (self.total_iters * self.start_factor + (epoch - 1) * rise)


class PolynomialLR(_Relative):
    """Scales the rate by the share of `total_iters` that is left, raised to `power`."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self.total_iters, self.power = total_iters, power
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return math.pow(1 - min(epoch, self.total_iters) / self.total_iters, self.power)

    def _ratio(self, epoch: int) -> float:
        left = self.total_iters - epoch
        return 1 if self._is_initial or left < 0 else math.pow(left / (left + 1), self.power)


class CosineAnnealingLR(LRScheduler):
    """Follows a cosine down to `eta_min` at epoch `T_max`, and then up again."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _height(self, epoch: int) -> float:
        return (1 + math.cos(math.pi * epoch / self.T_max)) / 2 if epoch else 1

    def get_lr(self) -> list[float]:
        """Scale each current rate's distance from `eta_min`."""
        rates, floor = self._rates(), self.eta_min
        if self._is_initial:
            return rates
        height, before = self._height(self.last_epoch), self._height(self.last_epoch - 1)
        if before == 0:  # no ratio leads up from the bottom
            pairs = zip(rates, self.base_lrs, strict=True)
            return [rate + (base - floor) * height for rate, base in pairs]
        return [height / before * (rate - floor) + floor for rate in rates]

    def _get_closed_form_lr(self) -> list[float]:
        height = self._height(self.last_epoch)
        return [self.eta_min + (base - self.eta_min) * height for base in self.base_lrs]


class LambdaLR(LRScheduler):
    """Sets the rate to its base times `lr_lambda(epoch)`. Each group may have its own function."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self.lr_lambdas = per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Scale each group's base rate."""
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * factor(self.last_epoch) for base, factor in pairs]

    def state_dict(self) -> dict[str, Any]:
        """Return the state. Of a callable object it holds the attributes, of a function nothing."""
        attributes = list(map(attributes_of, self.lr_lambdas))
        return super().state_dict() | {"lr_lambdas": attributes}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore what `state_dict` returned, keeping this scheduler's own callables."""
        saved = per_group(self.optimizer, "the loaded lr_lambdas", state_dict["lr_lambdas"])
        super().load_state_dict(state_dict | {"lr_lambdas": self.lr_lambdas})
        for factor, attributes in zip(self.lr_lambdas, saved, strict=True):
            if attributes:
                vars(factor).update(attributes)


class MultiplicativeLR(LambdaLR):
    """Multiplies the rate by `lr_lambda(epoch)` every epoch."""

    def get_lr(self) -> list[float]:
        """Scale each group's current rate."""
        pairs = zip(self._rates(), self.lr_lambdas, strict=True)
        return [
            rate if self._is_initial else rate * factor(self.last_epoch) for rate, factor in pairs
        ]


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` after more than `patience` epochs without improvement.

    To improve is to beat the best metric by `threshold`: a share of it if `threshold_mode` is
    "rel", an amount if "abs". The `cooldown` epochs after a cut do not count. No rate is cut
    below `min_lr`, or by `eps` or less.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        if not factor < 1:
            raise ValueError(f"factor must be less than 1, got {factor}")
        check_choice("mode", mode, "min", "max")
        check_choice("threshold_mode", threshold_mode, "rel", "abs")
        self.optimizer = optimizer
        self.min_lrs = per_group(optimizer, "min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.mode, self.threshold, self.threshold_mode = mode, threshold, threshold_mode
        self.factor, self.patience, self.cooldown, self.eps = factor, patience, cooldown, eps
        self.best = self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.cooldown_counter = self.num_bad_epochs = 0
        self._last_lr = self._rates()

    @property
    def in_cooldown(self) -> bool:
        """Whether the last cut is too recent for epochs to count."""
        return self.cooldown_counter > 0

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Take note of this epoch's metric, and cut the rates if patience has run out."""
        metric, rates = float(metrics), self._rates()
        if len(self.min_lrs) != len(rates):  # a group was added
            if self.default_min_lr is None:
                raise RuntimeError(
                    f"the optimizer now has {len(rates)} groups; extend min_lrs, "
                    f"which has {len(self.min_lrs)}"
                )
            self.min_lrs = [self.default_min_lr] * len(rates)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._improves(metric):
            self.best, self.num_bad_epochs = metric, 0
        if self.in_cooldown:
            self.cooldown_counter -= 1
            self.num_bad_epochs = 0
        if self.num_bad_epochs > self.patience:
            rates = list(map(self._cut, rates, self.min_lrs))
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._forget_loaded_groups()
        self._set_rates(rates)

    def _improves(self, metric: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return metric < bar if self.mode == "min" else metric > bar

    def _cut(self, rate: float, floor: float) -> float:
        lowered = max(rate * self.factor, floor)
        return lowered if rate - lowered > self.eps else rate
