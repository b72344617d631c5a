"""The tensors that a call did not make itself: its arguments, and those that it reached."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.compiler.guards.conditions import Guards
from tinygrad_lite.compiler.trace.steps import Trace
from tinygrad_lite.core import devices, dtypes, trees
from tinygrad_lite.core.modes import mode
from tinygrad_lite.kernels import settings
from tinygrad_lite.ops.half_precision import autocasting


class External(NamedTuple):
    """A tensor as it was when first met, and an expression that gives it in later calls."""

    tensor: Tensor
    expression: str
    is_argument: bool
    slot: int
    version: int
    grad: Tensor | None
    edge: Any
    requires_grad: bool


class Externals:
    """Gives each such tensor a slot, and guards all about it but its values."""

    def __init__(self, trace: Trace, guards: Guards) -> None:
        self._trace, self._guards = trace, guards
        self.tensors: dict[int, External] = {}
        self.inputs: dict[int, str] = {}  # the slots that each call fills, and from where
        self.containers: dict[int, str] = {}  # by identity, the lists and dicts among arguments
        self._arrays: dict[int, str] = {}
        self._given: list[tuple[Any, list[Any]]] = []  # arguments, and what each held at first

    def settings(self) -> None:
        """Guard the switches that change what operations do."""
        name, pin = self._guards.name, self._guards.pin
        pin(f"{name(mode)}.grad_enabled", mode.grad_enabled, "the grad mode")
        pin(f"{name(settings)}.enabled", settings.enabled, "the use of kernels")
        pin(f"{name(dtypes)}._default", dtypes.get_default_dtype(), "the default dtype")
        pin(f"{name(devices.default)}.device", devices.default.device, "the default device")
        for field in ("enabled", "dtypes", "cache_enabled", "matmul_precision"):
            now = name(copy.copy(getattr(autocasting, field)))
            self._guards.require(f"{name(autocasting)}.{field} == {now}", "the autocast state")

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        """Guard the arguments, and return the other objects that are among them."""
        others = [*self._argument(args, "args"), *self._argument(kwargs, "kwargs")]
        tensors = [external.expression for external in self.tensors.values()]
        if len(tensors) > 3:
            self._guards.require(
                f"len({{*map(id, [{', '.join(tensors)}])}}) == {len(tensors)}", "an argument"
            )
        else:
            for first, second in itertools.combinations(tensors, 2):
                self._guards.require(f"{first} is not {second}", "an argument")
        return others

    def arguments_changed(self) -> bool:
        """Tell whether an argument holds other objects now. Its guards would take any like them."""
        return any([*map(id, _held(value))] != [*map(id, held)] for value, held in self._given)

    def _argument(self, value: Any, expression: str) -> Iterator[Any]:
        name, require, subject = self._guards.name, self._guards.require, "an argument"
        if isinstance(value, Tensor | list | dict):
            self._given.append((value, _held(value)))
        if isinstance(value, Tensor):
            if id(value) in self.tensors:
                require(f"{expression} is {self.tensors[id(value)].expression}", subject)
                return
            array = value._array
            require(f"type({expression}) is {name(type(value))}", subject)
            require(
                f"(type(array := {expression}._array) is {name(type(array))} and "
                f"array.shape == {name(array.shape)} and array.dtype == "
                f"{name(array.dtype)} and array.strides == {name(array.strides)})",
                "an argument's shape, dtype or layout",
            )
            if any(not key.startswith("_") for key in vars(value)):
                yield from self._argument(vars(value), f"vars({expression})")
            self._tensor(value, expression, is_argument=True)
        elif trees.is_branch(value):
            require(f"type({expression}) is {name(type(value))}", subject)
            if not isinstance(value, tuple):
                first = self.containers.setdefault(id(value), expression)
                if first != expression:
                    require(f"{expression} is {first}", subject)
                    return
            if isinstance(value, dict):
                same_keys = f"[*{expression}] == {name([*value])}"
                require(same_keys if value else f"not {expression}", subject)
            else:
                require(f"len({expression}) == {len(value)}", subject)
            for key, item in trees.children(value):
                yield from self._argument(item, self._guards.item(expression, key))
        else:
            self._guards.pin(expression, value, subject)
            yield value

    def reached(self, tensor: Tensor) -> None:
        """Take in a tensor that the call found by itself, such as a parameter."""
        expression, subject = self._guards.name(tensor), "a tensor's data"
        known = self.tensors.get(id(tensor))
        if known is None:
            self._guards.pin(f"{expression}._array", tensor._array, subject)
            self._tensor(tensor, expression, is_argument=False)
        elif known.is_argument:  # from here on, the two ways to it cannot be told apart
            self._guards.require(f"{known.expression} is {expression}", "an argument")
            self._guards.pin(f"{expression}._array", tensor._array, subject)

    def reached_container(self, container: Any) -> None:
        """If the call found an argument by another way too, require the two to stay one."""
        if expression := self.containers.get(id(container)):
            self._guards.require(f"{expression} is {self._guards.name(container)}", "an argument")

    def _tensor(self, tensor: Tensor, expression: str, is_argument: bool) -> None:
        require, subject = self._guards.require, "whether a tensor requires a gradient"
        # A view learns of a write to its base only when asked.
        flag = "requires_grad" if is_argument or tensor._view is not None else "_requires_grad"
        require(f"{expression}.{flag} is {tensor.requires_grad}", subject, False)
        if tensor.requires_grad:
            require(f"{expression}._edge is {'' if tensor.is_leaf else 'not '}None", subject)
            self._guards.pin(f"{expression}._leaf_hooks", tensor._leaf_hooks, "a tensor's hooks")
        slot = self._array(tensor._array, f"{expression}._array", not is_argument)
        grad = tensor.grad
        require(f"{expression}._grad is {'' if grad is None else 'not '}None", "a gradient", False)
        if grad is not None:
            self._array(grad._array, f"{expression}.grad._array", False)
        state = (tensor._version_counter[0], grad, tensor._edge, tensor.requires_grad)
        self.tensors[id(tensor)] = External(tensor, expression, is_argument, slot, *state)

    def keep_apart(self) -> None:
        """Guard against an argument that is also reached, which the call could tell."""
        every = self.tensors.values()
        reached = {id(external.tensor) for external in every if not external.is_argument}
        for external in every if reached else ():
            if external.is_argument:
                apart = f"id({external.expression}) not in {self._guards.name(reached)}"
                self._guards.require(apart, "an argument")

    def without_attribute(self, tensor: Tensor, name: str) -> None:
        """Guard against an argument gaining an attribute."""
        if external := self.tensors.get(id(tensor)):
            self._guards.require(f"{name!r} not in vars({external.expression})", name)

    def _array(self, array: Any, expression: str, stays_put: bool) -> int:
        slot = self._trace.find(array)
        if slot is None:
            slot = self._trace.fix(array) if stays_put else self._trace.new_slot(array)
            self._arrays[slot] = expression
            if not stays_put:
                self.inputs[slot] = expression
        elif self._arrays.get(slot, expression) != expression:
            self._guards.require(f"{expression} is {self._arrays[slot]}", "shared memory", False)
        return slot

    def optimizer(self, optimizer: Any) -> list[Tensor]:
        """Guard which parameters an optimizer has, and return them. Its numbers stay free."""
        name, subject = self._guards.name, "an optimizer's groups"
        groups, pin = optimizer.param_groups, self._guards.pin
        pin(f"{name(optimizer)}.param_groups", groups, subject)
        self._guards.contents(groups, subject)
        for hooks in optimizer._step_hook_tables():
            self._guards.contents(hooks, "an optimizer's hooks")
        for group in groups:
            self._guards.entry(group, "params", subject)
            self._guards.contents(group["params"], subject)
            if "lr" in group:  # a tensor is read at the update, and a number when the call starts
                is_tensor = f"isinstance({name(group)}['lr'], {name(Tensor)})"
                pin(is_tensor, isinstance(group["lr"], Tensor), subject)
            for key in group.keys() & {"amsgrad", "centered", "momentum"}:  # each adds a state
                self._guards.require(f"(not {name(group)}['{key}']) is {not group[key]}", subject)
        return [param for group in groups for param in group["params"]]

    def optimizer_state(self, optimizer: Any, param: Tensor) -> None:
        """Give slots to what an optimizer keeps for a parameter."""
        name, subject = self._guards.name, "an optimizer's state"
        self._guards.pin(f"{name(optimizer)}.state", optimizer.state, subject)
        self._guards.entry(optimizer.state, param, subject)
        state = optimizer.state.get(param, {})
        for key, tensor in state.items():
            if isinstance(tensor, Tensor):
                expression = f"{name(state)}[{name(key)}]._array"
                self._guards.pin(expression, tensor._array, subject)
                self._array(tensor._array, expression, True)


def _held(value: Tensor | list[Any] | dict[Any, Any]) -> list[Any]:
    if isinstance(value, Tensor):
        return [value._array]
    return [item for _, item in trees.children(value)]
