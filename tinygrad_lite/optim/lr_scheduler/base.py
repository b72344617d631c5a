"""What every schedule shares."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from types import FunctionType
from typing import Any

from tinygrad_lite.optim.optimizer import Group, Optimizer


def groups_of(optimizer: Optimizer) -> list[Group]:
    """Return the parameter groups, or raise if this is not an optimizer."""
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"a scheduler needs an Optimizer, got {type(optimizer).__name__}")
    return optimizer.param_groups


def per_group(optimizer: Optimizer, name: str, value: Any) -> list[Any]:
    """Return an option for each group, given one for all of them or a list."""
    count = len(groups_of(optimizer))
    if not isinstance(value, list | tuple):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name} needs one value for each of {count} groups, got {len(value)}")
    return list(value)


def check_choice(name: str, value: str, *choices: str) -> None:
    """Raise ValueError unless the option is one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, got {value!r}")


def uses_betas(optimizer: Optimizer) -> bool:
    """Tell whether the optimizer's momentum is its first beta, or raise if it has none."""
    if not {"betas", "momentum"} & optimizer.defaults.keys():
        raise ValueError(f"{type(optimizer).__name__} has no momentum; pass cycle_momentum=False")
    return "betas" in optimizer.defaults


def with_momentum(group: Group, momentum: float, use_beta1: bool) -> Group:
    """Return the option that gives a group this momentum."""
    return {"betas": (momentum, *group["betas"][1:])} if use_beta1 else {"momentum": momentum}


def attributes_of(function: Any) -> dict[str, Any] | None:
    """Return what a state dict holds of a callable: an object's attributes, or else None."""
    if function is None or isinstance(function, FunctionType):
        return None
    return dict(getattr(function, "__dict__", {}))


class LRScheduler:
    """Sets each group's `lr` at every `step`. Subclasses write `get_lr`.

    `last_epoch` counts the steps, from 0 on construction, and `base_lrs` holds the rates before
    any schedule. Attributes make up the state dict, so they have the names that PyTorch's have.
    """

    _is_initial = False
    _get_lr_called_within_step = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        groups = groups_of(optimizer)
        for number, group in enumerate(groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", group["lr"])
            elif "initial_lr" not in group:
                raise KeyError(
                    f"last_epoch={last_epoch} resumes a schedule, but group {number} has no "
                    "'initial_lr'; load the optimizer's state first"
                )
        self.optimizer = optimizer
        self.base_lrs: list[float] = [group["initial_lr"] for group in groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count, self._is_initial = 0, True
        self.step()
        self._is_initial = False

    def _rewind(self) -> None:
        """Take back the count of the step that construction took."""
        self.last_epoch -= 1

    def get_lr(self) -> list[float]:
        """Compute each group's rate for `last_epoch`. Only `step` should call this."""
        raise NotImplementedError

    def _get_closed_form_lr(self) -> list[float]:
        """Compute the same without relying on the rates of the epoch before."""
        return self.get_lr()

    def get_last_lr(self) -> list[float]:
        """Return the rates that the last step set."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Go on to the next epoch, or jump to `epoch`. Call it after the optimizer's `step`."""
        self._step_count += 1
        self._advance(epoch)

    def _advance(self, epoch: int | None) -> None:
        # Apart from `step`, because subclasses often override that without its argument.
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if not self._is_initial:
            self._forget_loaded_groups()
        self._get_lr_called_within_step = True
        try:
            self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())
        finally:
            self._get_lr_called_within_step = False

    def _forget_loaded_groups(self) -> None:
        if self.optimizer._loaded_groups is not None:
            self.optimizer._loaded_groups = None

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Sequence[float]) -> None:
        groups, rates = self.optimizer.param_groups, list(rates)
        if len(rates) != len(groups):
            raise ValueError(f"the schedule gave {len(rates)} rates for {len(groups)} groups")
        for group, rate in zip(groups, rates, strict=True):
            group["lr"] = rate
        self._last_lr = rates

    def state_dict(self) -> dict[str, Any]:
        """Return every attribute but the optimizer, whose own state holds the current rates."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore what `state_dict` returned, and the optimizer's rates with it."""
        vars(self).update({name: copy(value) for name, value in state_dict.items()})
        # An optimizer that has just been loaded knows best: other schedules or the user may
        # have changed its rates after this one's last step.
        saved = self.optimizer._loaded_groups or self._last_options()
        for group, options in zip(self.optimizer.param_groups, saved, strict=False):
            group.update({name: options[name] for name in self._options_set() if name in options})

    def _options_set(self) -> list[str]:
        """Return the names of the options that this schedule writes."""
        return ["lr"]

    def _last_options(self) -> list[Group]:
        """Return the options that the last step gave each group."""
        return [{"lr": rate} for rate in getattr(self, "_last_lr", ())]
