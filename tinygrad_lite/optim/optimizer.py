"""Parameter groups and their state."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.engine import clear_gradients

Params = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
Group = dict[str, Any]


def options_of(arguments: dict[str, Any]) -> Group:
    """Return a constructor's options, given its `locals()`."""
    return {k: v for k, v in arguments.items() if k not in ("self", "params", "__class__")}


class Optimizer:
    """Holds parameters in groups, each with its own options. Subclasses write `step`."""

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("params must be an iterable of Tensors or dicts, got one Tensor")
        self.defaults = defaults
        self.state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        self.param_groups: list[Group] = []
        groups: list[Any] = list(params)
        if not groups:
            raise ValueError("optimizer got an empty parameter list")
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Group) -> None:
        """Add the tensors under "params". Options left out take the optimizer's defaults."""
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("params must be in a fixed order, such as a list; got a set")
        given = [given] if isinstance(given, Tensor) else list(given)
        names = [item[0] for item in given if isinstance(item, tuple)]
        params = [item[1] if isinstance(item, tuple) else item for item in given]
        if names and len(names) != len(params):
            raise ValueError("either all params must come with names, or none")
        taken = {param for group in self.param_groups for param in group["params"]}
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"optimizer can only optimize Tensors, got {type(param).__name__}")
            if not param.is_leaf:
                raise ValueError("can't optimize a non-leaf Tensor; use detach().requires_grad_()")
            if param in taken:
                raise ValueError("some parameters appear in more than one parameter group")
        self._check_options(self.defaults | param_group)
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        for name, value in self.defaults.items():
            param_group.setdefault(name, value)
        self.param_groups.append(param_group)

    def _check_options(self, group: Group) -> None:
        """Raise ValueError if a group's options make no sense."""

    def _check_state(self, name: str, value: Tensor, param: Tensor) -> None:
        """Raise ValueError if a loaded tensor cannot be state for this parameter."""

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, or fill them with zeros."""
        for group in self.param_groups:
            clear_gradients(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters. `closure` recomputes the gradients, and returns the loss."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """Return the state and the groups, with each parameter replaced by its number."""
        numbers: dict[Tensor, int] = {}
        groups = [
            group | {"params": [numbers.setdefault(p, len(numbers)) for p in group["params"]]}
            for group in self.param_groups
        ]
        state = {numbers[p]: entry for p, entry in self.state.items() if p in numbers}
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of what `state_dict` returned. On an error nothing has changed."""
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
            self._check_options(groups[-1])
        state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        for number, entry in deepcopy(state_dict["state"]).items():
            param = params[number]
            for name, value in entry.items():
                follows = isinstance(value, Tensor) and value.is_floating_point() and name != "step"
                if follows:
                    self._check_state(name, value, param)
                state[param][name] = value.to(param.dtype) if follows else value
        self.param_groups, self.state = groups, state

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])
