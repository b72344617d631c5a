"""Callbacks round a module's forward and backward passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any, Literal, NamedTuple

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.autograd.function import Function
from tinygrad_lite.core.hooks import Hooks, RemovableHandle, require_callable
from tinygrad_lite.core.modes import mode
from tinygrad_lite.ops.creation import zeros

Callback = Callable[..., Any]
Grads = tuple[Any, ...]

COMPILED = "compiled"  # the key of what `Module.compile` runs instead of `forward`


class _Hook(NamedTuple):
    moment: Literal["forward_pre", "forward", "backward_pre", "backward", "instead"]
    callback: Callback
    with_kwargs: bool = False
    always_call: bool = False


class HookView(MutableMapping[Any, Any]):
    """One field of the hooks of one moment, as the dict that PyTorch keeps of it."""

    def __init__(self, hooks: Hooks, moment: Any, field: str = "callback") -> None:
        self.hooks, self.moment, self.field = hooks, moment, field

    def copy(self) -> dict[Any, Any]:
        """Return the entries as they are now."""
        found = {
            k: getattr(x, self.field) for k, x in self.hooks.items() if x.moment == self.moment
        }
        return {key: value for key, value in found.items() if value is not False}

    def __getitem__(self, key: Any) -> Any:
        return self.copy()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.field == "callback" and key not in self:
            self.hooks[key] = _Hook(self.moment, value)
        else:
            self.hooks[key] = self.hooks[key]._replace(**{self.field: value})

    def __delitem__(self, key: Any) -> None:
        if self.field == "callback" and key in self:
            del self.hooks[key]
        elif self[key]:
            self[key] = False

    def move_to_end(self, key: Any, last: bool = True) -> None:
        """Make a hook run last, or first."""
        for moved in [key] if last else [other for other in self.hooks if other != key]:
            self.hooks[moved] = self.hooks.pop(moved)


def _view(moment: str, field: str = "callback") -> Any:
    """Return a property by which libraries read, change and swap a module's hooks."""

    def get(module: Any) -> HookView:
        views = vars(module).setdefault("_hook_views", {})  # kept, as handles refer to them weakly
        view: HookView = views.setdefault(
            (moment, field), HookView(module._call_hooks, moment, field)
        )
        return view

    def replace(module: Any, entries: Any) -> None:
        old, given = get(module), dict(entries)
        old.hooks = dict(old.hooks)  # whoever holds it may put it back later
        del module._hook_views[moment, field]
        new = get(module)
        new.clear()
        if isinstance(entries, HookView):
            new.hooks.update({key: entries.hooks[key] for key in given})
        else:
            new.update(given)

    return property(get, replace)


class Hookable:
    """Part of `Module`. Hooks run in the order of registration, unless one asks to `prepend`."""

    # One table for all kinds, so that a call without hooks tests a single attribute.
    _call_hooks: Hooks
    _any_global_hooks = False

    _forward_pre_hooks, _forward_hooks = _view("forward_pre"), _view("forward")
    _backward_pre_hooks, _backward_hooks = _view("backward_pre"), _view("backward")
    _forward_pre_hooks_with_kwargs = _view("forward_pre", "with_kwargs")
    _forward_hooks_with_kwargs = _view("forward", "with_kwargs")
    _forward_hooks_always_called = _view("forward", "always_call")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        state.pop("_hook_views", None)
        if COMPILED in state.get("_call_hooks", ()):
            state["_call_hooks"] = {k: x for k, x in self._call_hooks.items() if k != COMPILED}
        return state

    def _add_hook(self, hook: _Hook, prepend: bool) -> RemovableHandle:
        require_callable(hook.callback)
        return RemovableHandle(self._call_hooks, hook, prepend)

    def register_forward_pre_hook(
        self, hook: Callback, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`. It may return other arguments.

        `with_kwargs` makes that `hook(module, args, kwargs)`, which may return both.
        """
        return self._add_hook(_Hook("forward_pre", hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callback,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`. It may return another output.

        `with_kwargs` passes `kwargs` after `args`. `always_call` runs it after an error too.
        """
        return self._add_hook(_Hook("forward", hook, with_kwargs, always_call), prepend)

    def register_full_backward_pre_hook(
        self, hook: Callback, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_output)` before backward. It may return other gradients."""
        return self._add_hook(_Hook("backward_pre", hook), prepend)

    def register_full_backward_hook(self, hook: Callback, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` after backward.

        `grad_input` has an entry for each positional argument. The hook may return another.
        """
        return self._add_hook(_Hook("backward", hook), prepend)


def call_with_hooks(
    module: Any, args: tuple[Any, ...], kwargs: dict[str, Any], first: Sequence[_Hook] = ()
) -> Any:
    """Run `module.forward`, and round it the hooks `first` and its own."""

    def hooks(moment: str) -> list[_Hook]:
        return [hook for hook in (*first, *module._call_hooks.values()) if hook.moment == moment]

    def after(hook: _Hook) -> Any:
        return hook.callback(module, args, *[kwargs] * hook.with_kwargs, output)

    output, pending = None, hooks("forward")
    try:
        for hook in hooks("forward_pre"):
            result = hook.callback(module, args, *[kwargs] * hook.with_kwargs)
            if result is not None and not hook.with_kwargs:
                args = result if isinstance(result, tuple) else (result,)
            elif isinstance(result, tuple) and len(result) == 2:
                args, kwargs = result
            elif result is not None:
                raise RuntimeError(
                    f"a forward pre-hook with kwargs must return None or (args, kwargs), "
                    f"got {result!r}"
                )
        backward = _BackwardHooks(module, hooks("backward_pre"), hooks("backward"))
        args = backward.watch_inputs(args)
        if instead := hooks("instead"):
            output = instead[0].callback(module, *args, **kwargs)
        else:
            output = module.forward(*args, **kwargs)
        pending = hooks("forward")  # the pre-hooks may have changed them
        while pending:
            result = after(pending.pop(0))
            output = output if result is None else result
    except Exception:
        for hook in pending:
            if hook.always_call:
                after(hook)
        raise
    return backward.watch_output(output)


class _Tap(Function):
    """Passes tensors on as they are, and their gradients through a callback."""

    @staticmethod
    def forward(ctx: Any, callback: Callable[[Grads], Grads], *tensors: Tensor) -> Any:
        ctx.callback = callback
        ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return None, *ctx.callback(grads)


def _tapped(values: Sequence[Any], callback: Callable[[Grads], Grads]) -> Grads:
    """Return `values` so that `callback` sees their gradients, with None for what has none."""
    indices = [
        index
        for index, value in enumerate(values)
        if isinstance(value, Tensor) and value.requires_grad
    ]
    count = len(values)

    def on_gradients(grads: Grads) -> Grads:
        found = dict(zip(indices, grads, strict=True))
        result = callback(tuple(map(found.get, range(count))))
        return tuple(result[index] for index in indices)

    tapped = _Tap.apply(on_gradients, *(values[index] for index in indices))
    by_index = dict(zip(indices, tapped, strict=True))
    return tuple(by_index.get(index, value) for index, value in enumerate(values))


class _BackwardHooks:
    """The backward hooks of one call of a module."""

    def __init__(self, module: Any, before: list[_Hook], after: list[_Hook]) -> None:
        self.module, self.before, self.after = module, before, after
        self.active = bool(before or after) and mode.grad_enabled
        self.grad_output: Grads | None = None
        self.input_kinds: list[Any] = []  # the shape and dtype of each tensor
        self.inputs_need_grad = False

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not self.active or not self.after:
            return args
        self.input_kinds = [(x.shape, x.dtype) if isinstance(x, Tensor) else None for x in args]
        self.inputs_need_grad = any(isinstance(arg, Tensor) and arg.requires_grad for arg in args)
        return _tapped(args, self._at_inputs)

    def watch_output(self, output: Any) -> Any:
        if not self.active:
            return output
        if isinstance(output, tuple):
            return getattr(output, "_make", tuple)(_tapped(output, self._at_output))
        return _tapped((output,), self._at_output)[0]

    def _run(self, hooks: list[_Hook], grads: Grads, *more: Grads) -> Grads:
        for hook in hooks:
            result = hook.callback(self.module, grads, *more)
            if result is not None:
                if not isinstance(result, tuple | list) or len(result) != len(grads):
                    raise RuntimeError(
                        f"a backward hook must return None or a tuple of {len(grads)} gradients, "
                        f"got {result!r}"
                    )
                grads = tuple(result)
        return grads

    def _at_output(self, grads: Grads) -> Grads:
        self.grad_output = grads = self._run(self.before, grads)
        if not self.inputs_need_grad:  # the pass will never reach the inputs
            self._run(self.after, (None,) * len(self.input_kinds), grads)
        return grads

    def _at_inputs(self, grads: Grads) -> Grads:
        grad_output, self.grad_output = self.grad_output, None
        if grad_output is None:  # a second derivative can get here without passing the output
            return grads
        grad_input = tuple(
            zeros(kind[0], dtype=kind[1]) if grad is None and kind is not None else grad
            for grad, kind in zip(grads, self.input_kinds, strict=True)
        )
        return self._run(self.after, grad_input, grad_output)
