"""Parameter groups and their state."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.accumulation import clear_gradients
from tinygrad_lite.optim.hooks import (
    Hookable,
    register_optimizer_step_post_hook as register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook as register_optimizer_step_pre_hook,
)

Params = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
ParamsT = Params  # PyTorch's name
Group = dict[str, Any]


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"

    def __reduce__(self) -> str:
        return "required"  # copies must stay the one object


# As the default of an option, makes every group give a value of its own.
required: Any = _Required()


def options_of(arguments: dict[str, Any]) -> Group:
    """Return a constructor's options, given its `locals()`."""
    return {k: v for k, v in arguments.items() if k not in ("self", "params", "__class__")}


def check_at_least(least: float, options: Group, *names: str) -> None:
    """Raise ValueError if one of the named options is present and too small, or NaN."""
    for name in names:
        if not options.get(name, least) >= least:
            raise ValueError(f"{name} must be at least {least}, got {options[name]}")


class Optimizer(Hookable):
    """Holds parameters in groups, each with its own options. Subclasses write `step`."""

    # The groups as they were loaded, until a schedule moves on. Building one overwrites options.
    _loaded_groups: list[Group] | None = None

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("params must be an iterable of Tensors or dicts, got one Tensor")
        self._prepare_hooks()
        self.defaults = defaults
        # Keyed by parameter. A subclass may keep what belongs to no parameter under a string.
        self.state: defaultdict[Any, dict[str, Any]] = defaultdict(dict)
        self.param_groups: list[Group] = []
        groups: list[Any] = list(params)
        if not groups:
            raise ValueError("optimizer got an empty parameter list")
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Add the tensors under "params". Options left out take the optimizer's defaults."""
        if not isinstance(param_group, dict):
            raise TypeError(f"a parameter group must be a dict, got {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("params must be in a fixed order, such as a list; got a set")
        given = [given] if isinstance(given, Tensor) else list(given)
        names = [item[0] for item in given if isinstance(item, tuple)]
        params = [item[1] if isinstance(item, tuple) else item for item in given]
        named = {"param_names" in group for group in self.param_groups if group["params"]}
        named |= {isinstance(item, tuple) or "param_names" in param_group for item in given}
        if len(named) > 1:
            raise ValueError("either all params must come with names, or none")
        taken = {param for group in self.param_groups for param in group["params"]}
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"optimizer can only optimize Tensors, got {type(param).__name__}")
            if not param.is_leaf:
                raise ValueError("can't optimize a non-leaf Tensor; use detach().requires_grad_()")
            if param in taken:
                raise ValueError("some parameters appear in more than one parameter group")
        if len(set(params)) != len(params):
            warnings.warn(
                "a parameter group has duplicate parameters, which each step updates twice",
                stacklevel=2,
            )
        options = self.defaults | param_group
        if missing := [name for name, value in options.items() if value is required]:
            raise ValueError(f"the parameter group needs a value for {', '.join(missing)}")
        self._check_options(options)
        self._check_supported(options)
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        for name, value in self.defaults.items():
            param_group.setdefault(name, value)
        self.param_groups.append(param_group)

    def _check_options(self, group: Group) -> None:
        """Raise ValueError if a group's options make no sense."""

    def _check_supported(self, group: Group) -> None:
        """Raise if a group asks for a way of working that we lack."""

    def _adopt(self, name: str, value: Any, param: Tensor) -> Any:
        """Return a loaded value as state for this parameter, or raise if it cannot be."""
        if type(value) in (list, tuple):
            return type(value)(self._adopt(name, item, param) for item in value)
        follows = isinstance(value, Tensor) and value.is_floating_point() and name != "step"
        return value.to(param.dtype) if follows else value

    def _saved_state(self, state: dict[str, Any]) -> dict[str, Any]:
        """Return a parameter's state as a state dict holds it."""
        return state

    def _loaded_state(self, saved: dict[str, Any], param: Tensor) -> dict[str, Any]:
        """Undo `_saved_state`, or raise if what was saved does not fit."""
        return {name: self._adopt(name, value, param) for name, value in saved.items()}

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, or fill them with zeros."""
        for group in self.param_groups:
            clear_gradients(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters. `closure` recomputes the gradients, and returns the loss."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """Return the state and the groups, with each parameter replaced by its number."""
        self._notify("_optimizer_state_dict_pre_hooks")
        numbers: dict[Tensor, int] = {}
        groups: list[Group] = []
        start = 0
        for group in self.param_groups:
            numbers |= {param: n for n, param in enumerate(group["params"], start)}
            groups.append(group | {"params": [numbers[param] for param in group["params"]]})
            start += len(group["params"])
        state = {
            numbers.get(key, key): self._saved_state(entry) if key in numbers else entry
            for key, entry in self.state.items()
            if key in numbers or isinstance(key, str)
        }
        packed = {"state": state, "param_groups": groups}
        return self._amended("_optimizer_state_dict_post_hooks", packed)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of what `state_dict` returned. On an error nothing has changed."""
        state_dict = self._amended("_optimizer_load_state_dict_pre_hooks", dict(state_dict))
        saved = state_dict["param_groups"]
        sizes, wanted = (
            [len(g["params"]) for g in groups] for groups in (saved, self.param_groups)
        )
        if sizes != wanted:
            raise ValueError(f"the loaded groups hold {sizes} parameters, and ours hold {wanted}")
        groups: list[Group] = []
        params: dict[int, Tensor] = {}
        for own, loaded in zip(self.param_groups, deepcopy(saved), strict=True):
            params.update(zip(loaded["params"], own["params"], strict=True))
            groups.append(own | loaded | {"params": own["params"]})
            # Ranges are not checked: a schedule may leave them, as a linear one ends below 0.
            self._check_supported(groups[-1])
        state: defaultdict[Any, dict[str, Any]] = defaultdict(dict)
        for number, entry in deepcopy(state_dict["state"]).items():
            if isinstance(number, str):
                state[number] = entry
            elif number in params:
                state[params[number]] = self._loaded_state(entry, params[number])
            else:
                raise ValueError(
                    f"the loaded state is for parameter {number}, which is in no group"
                )
        self.__setstate__({"param_groups": groups, "state": state})
        self._loaded_groups = [dict(group) for group in self.param_groups]
        self._notify("_optimizer_load_state_dict_post_hooks")

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Subclasses extend this to amend what was loaded or unpickled.
        vars(self).update(state)
        self._prepare_hooks()

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])
