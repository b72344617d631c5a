"""Lowering the rate when a metric stops improving."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import SupportsFloat

from tinygrad_lite.optim.lr_scheduler.base import LRScheduler, check_choice, per_group
from tinygrad_lite.optim.optimizer import Optimizer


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
