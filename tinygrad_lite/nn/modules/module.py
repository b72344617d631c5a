"""The base class of layers, losses and whole networks."""

from __future__ import annotations

import itertools
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import devices, dtypes, writes
from tinygrad_lite.core.backward import clear_gradients
from tinygrad_lite.core.modes import no_grad
from tinygrad_lite.nn.modules.hooks import Hookable, call_with_hooks
from tinygrad_lite.nn.modules.registry import Registry, joined
from tinygrad_lite.ops.conversion import wanted_dtype

__all__ = ["Module"]


class IncompatibleKeys(NamedTuple):
    """The keys that `load_state_dict` wanted and did not get, and the reverse."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


class Module(Registry, Hookable):
    """A function with parameters. Subclass it, assign layers in `__init__`, and write `forward`."""

    training: bool

    def __init__(self) -> None:
        super().__init__()
        self.training = True
        self._call_hooks = {}

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Compute the output. Call the module itself, and not this method."""
        raise NotImplementedError(f'{type(self).__name__} is missing the required "forward" method')

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._call_hooks:
            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs) if kwargs else self.forward(*args)

    def train(self, mode: bool = True) -> Self:
        """Put this module and all below it in training mode, or with False in evaluation mode."""
        if not isinstance(mode, bool):
            raise ValueError(f"training mode must be True or False, got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Do `train(False)`."""
        return self.train(False)

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every module, children before their parent."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or thaw all parameters."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, or fill them with zeros."""
        clear_gradients(self.parameters(), set_to_none)

    def to(
        self,
        *destination: Any,
        dtype: dtypes.dtype | None = None,
        device: devices.Device = None,
        non_blocking: bool = False,
    ) -> Self:
        """Convert the floating parameters and buffers in place. The only device is the CPU."""
        wanted = wanted_dtype(destination, dtype, device)
        if wanted is not None:
            if not wanted.is_floating_point:
                raise TypeError(f"Module.to only accepts floating point dtypes, got {wanted}")
            for tensor in itertools.chain(self.parameters(), self.buffers()):
                if tensor.is_floating_point():
                    tensor.data = tensor.data.to(wanted)
        return self

    def _named_state(self, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
        for path, module in self.named_modules(remove_duplicate=False):
            for name, tensor in (module._parameters | module._buffers).items():
                if tensor is not None and not (
                    name in module._buffers and name in module._non_persistent_buffers_set
                ):
                    yield prefix + joined(path, name), tensor

    def _with_extra_state(self, method: str) -> dict[str, Module]:
        """Return, by key, the modules that define `get_extra_state` or `set_extra_state`."""
        modules = self.named_modules(remove_duplicate=False)
        return {joined(path, "_extra_state"): x for path, x in modules if hasattr(type(x), method)}

    def state_dict(
        self, *, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> OrderedDict[str, Any]:
        """Return the parameters and persistent buffers by path. They share the module's memory.

        What a module's `get_extra_state` returns is saved too, for its `set_extra_state`.
        """
        state: OrderedDict[str, Any] = OrderedDict() if destination is None else destination
        for key, tensor in self._named_state(prefix):
            state[key] = tensor if keep_vars else tensor.detach()
        for key, module in self._with_extra_state("get_extra_state").items():
            state[prefix + key] = module.get_extra_state()
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy values in. If `strict`, the keys must match. On an error nothing has changed."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"expected state_dict to be dict-like, got {type(state_dict).__name__}")
        own, extra = dict(self._named_state()), self._with_extra_state("set_extra_state")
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
            heading = f"Error(s) in loading state_dict for {type(self).__name__}:"
            raise RuntimeError("\n\t".join([heading, *problems]))
        for key in filter(state_dict.__contains__, extra):  # first, as the user's code may raise
            extra[key].set_extra_state(state_dict[key])
        with no_grad():
            for tensor, given in pairs.values():
                tensor.copy_(given)
        return keys

    def extra_repr(self) -> str:
        """Return the options to show between the parentheses when the module is printed."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        lines = self.extra_repr().splitlines() + self._child_lines()
        body = "\n".join(lines)
        if len(lines) > 1 or self._modules:
            body = f"\n{textwrap.indent(body, '  ')}\n"
        return f"{type(self).__name__}({body})"

    def cpu(self) -> Self:
        """Return the module, which is on the CPU already."""
        return self

    def cuda(self, device: Any = None) -> Self:
        """Raise, as the only device is the CPU."""
        return self.to("cuda")

    def double(self) -> Self:
        """Convert to float64."""
        return self.to(dtypes.float64)

    def float(self) -> Self:
        """Convert to float32."""
        return self.to(dtypes.float32)
