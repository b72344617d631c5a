"""Taking a module's state out by name, and putting it back."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import writes
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.nn.modules.registry import Registry, joined


class IncompatibleKeys(NamedTuple):
    """The keys that `load_state_dict` wanted and did not get, and the reverse."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def _named_state(module: Registry, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for path, owner in module.named_modules(remove_duplicate=False):
        for name, tensor in (owner._parameters | owner._buffers).items():
            if tensor is not None and not (
                name in owner._buffers and name in owner._non_persistent_buffers_set
            ):
                yield prefix + joined(path, name), tensor


def _with_extra_state(module: Registry, method: str) -> dict[str, Any]:
    """Return, by key, the modules that define `get_extra_state` or `set_extra_state`."""
    modules = module.named_modules(remove_duplicate=False)
    return {joined(path, "_extra_state"): x for path, x in modules if hasattr(type(x), method)}


def collect(
    module: Registry, destination: Any, prefix: str, keep_vars: bool
) -> OrderedDict[str, Any]:
    """Do `Module.state_dict`."""
    state: OrderedDict[str, Any] = OrderedDict() if destination is None else destination
    for key, tensor in _named_state(module, prefix):
        state[key] = tensor if keep_vars else tensor.detach()
    for key, owner in _with_extra_state(module, "get_extra_state").items():
        state[prefix + key] = owner.get_extra_state()
    return state


def restore(module: Registry, state_dict: Mapping[str, Any], strict: bool) -> IncompatibleKeys:
    """Do `Module.load_state_dict`."""
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"expected state_dict to be dict-like, got {type(state_dict).__name__}")
    own, extra = dict(_named_state(module)), _with_extra_state(module, "set_extra_state")
    # Many published weights are older than batch norm's count of batches.
    needed = [key for key in (*own, *extra) if not key.endswith("num_batches_tracked")]
    keys = IncompatibleKeys(
        [key for key in needed if key not in state_dict],
        [key for key in state_dict if key not in own and key not in extra],
    )
    problems = [
        f"{kind} key(s) in state_dict: {', '.join(map(repr, listed))}"
        for kind, listed in zip(("Missing", "Unexpected"), keys, strict=True)
        if listed and strict
    ]
    pairs = {key: (own[key], state_dict[key]) for key in own if key in state_dict}
    for key, (tensor, given) in pairs.items():
        writes.check_writable(tensor, recorded=False)
        if not isinstance(given, Tensor):
            problems.append(f"{key} must be a Tensor, got {type(given).__name__}")
        elif tensor.ndim == 0 and given.shape == (1,):  # how PyTorch once saved scalars
            pairs[key] = tensor, given[0]
        elif given.shape != tensor.shape:
            problems.append(f"size mismatch for {key}: got {given.shape}, need {tensor.shape}")
    if problems:
        heading = f"Error(s) in loading state_dict for {type(module).__name__}:"
        raise RuntimeError("\n\t".join([heading, *problems]))
    for key in filter(state_dict.__contains__, extra):  # first, as the user's code may raise
        extra[key].set_extra_state(state_dict[key])
    with no_grad():
        for tensor, given in pairs.values():
            tensor.copy_(given)
    return keys
