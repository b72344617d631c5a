"""Modules as functions of their parameters and buffers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.nn import Module
from tinygrad_lite.ops.joining import stack

State = dict[str, Tensor]
Slot = tuple[Any, str]  # a module's parameters, buffers or attributes, and a key in them


def _slots(module: Module, prefix: str = "") -> Iterator[tuple[str, Slot]]:
    for table in (module._parameters, module._buffers):
        for key in table:
            yield prefix + key, (table, key)
    for name, child in module._modules.items():
        if child is not None:
            yield from _slots(child, f"{prefix}{name}.")


def _merged(given: Any) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for part in given if isinstance(given, Sequence) else [given]:
        if not isinstance(part, Mapping):
            raise ValueError(f"expected a dict of tensors, or several, got {type(part).__name__}")
        if repeated := merged.keys() & part.keys():
            raise ValueError(f"{sorted(repeated)} appeared in multiple dictionaries")
        merged.update(part)
    for name, value in merged.items():
        if value is not None and not isinstance(value, Tensor):
            raise TypeError(f"{name} must be a Tensor or None, got {type(value).__name__}")
    return merged


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call a module with these tensors in place of its own, which it has back afterwards.

    With `tie_weights`, a tensor that the module holds under several names is replaced under all.
    With `strict`, the names must be exactly those of its parameters and buffers. If one dict is
    given and the module assigns a new tensor to a name in it, the dict gets that tensor.
    """
    given, slots = _merged(parameter_and_buffer_dicts), dict(_slots(module))
    own = {name: table[key] for name, (table, key) in slots.items() if table[key] is not None}
    if tie_weights:
        by_identity: dict[int, Any] = {}
        for name in given.keys() & own.keys():
            if by_identity.setdefault(id(own[name]), given[name]) is not given[name]:
                raise ValueError(
                    f"functional_call got multiple values for {name} and a name that is tied to "
                    "it; pass tie_weights=False to untie them"
                )
        given |= {name: by_identity[id(x)] for name, x in own.items() if id(x) in by_identity}
    if strict and given.keys() != own.keys():
        raise RuntimeError(
            f"functional_call: Unexpected key(s): {sorted(given.keys() - own.keys())}. "
            f"Missing key(s): {sorted(own.keys() - given.keys())}."
        )
    for name in given.keys() - slots.keys():  # a tensor that is a plain attribute, or is unknown
        path, _, key = name.rpartition(".")
        if isinstance((attributes := vars(module.get_submodule(path))).get(key), Tensor):
            slots[name] = attributes, key
    swaps = [(*slots[name], given[name]) for name in given if name in slots]
    before = [(table, key, table[key]) for table, key, _ in swaps]
    try:
        for table, key, value in swaps:
            table[key] = value
        args = () if args is None else args if isinstance(args, tuple) else (args,)
        result = module(*args, **kwargs or {})
        if isinstance(state := parameter_and_buffer_dicts, dict):
            for name in state.keys() & slots.keys():
                table, key = slots[name]
                state[name] = table[key]
        return result
    finally:
        for table, key, value in before:
            table[key] = value


def stack_module_state(models: Sequence[Module]) -> tuple[State, State]:
    """Stack the parameters, and the buffers, of like modules into new leaves for `vmap`."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError(
            "stack_module_state expects at least one model, all of one class and in one mode, got "
            f"{[(type(model).__name__, model.training) for model in models]}"
        )
    return (
        _stacked([dict(model.named_parameters()) for model in models]),
        _stacked([dict(model.named_buffers()) for model in models]),
    )


def _stacked(states: list[State]) -> State:
    stacked = {}
    for name in states[0]:
        tensors = [state[name] for state in states]
        if len(wanted := {x.requires_grad for x in tensors}) > 1:
            raise RuntimeError(f"{name} must have the same requires_grad in every model")
        stacked[name] = stack([x.detach() for x in tensors]).requires_grad_(wanted.pop())
    return stacked
