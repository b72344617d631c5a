"""A user's own loss, as a suite. Their file is run only in workers, once for each library."""

from __future__ import annotations

import builtins
import functools
import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tinygrad_lite.benchmark.case import (
    OURS,
    Case,
    Work,
    as_tensors,
    compile_afresh,
    forward_and_backward,
    label,
)
from tinygrad_lite.benchmark.inputs import KINDS, Shape
from tinygrad_lite.compat import aliases
from tinygrad_lite.kernels import settings

Loss = Callable[..., Any]

DEFINITION = "definition"
PEERS = ("torch", "torch.compile", "jax.jit")
_BUILT_IN = {
    "regression": "mse_loss",
    "binary": "binary_cross_entropy_with_logits",
    "classification": "cross_entropy",
    "soft_classification": "cross_entropy",
    "probabilities": "binary_cross_entropy",
}


def _as_loss(batched: Callable[[Loss], Loss], formula: Loss) -> Loss:
    """Do for a peer what our decorators do: apply a formula to a batch, and reduce."""

    def loss(input: Any, target: Any, *args: Any, reduction: str = "mean", **kwargs: Any) -> Any:
        each = batched(lambda x, y: formula(x, y, *args, **kwargs))(input, target)
        return each if reduction == "none" else getattr(each, reduction)()

    return loss


def _stand_in(peer: Any) -> None:
    """Answer the user's imports of this library, and of PyTorch, with a peer."""
    peer.nn.functional.pointwise_loss = partial(_as_loss, lambda formula: formula)
    peer.nn.functional.rowwise_loss = partial(_as_loss, peer.vmap)
    original = builtins.__import__
    is_torch = peer.__name__ == "torch"

    def redirected(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        top, dot, rest = name.partition(".")
        importer = str((globals or {}).get("__name__")).partition(".")[0]
        for_the_worker = importer == OURS or name.startswith(f"{OURS}.benchmark")
        if level or top not in (OURS, "torch") or for_the_worker:
            return original(name, globals, locals, fromlist, level)
        if is_torch:
            return original(f"torch{dot}{rest}", globals, locals, fromlist, level)
        return functools.reduce(getattr, name.split(".")[1:] if fromlist else [], peer)

    builtins.__import__ = redirected


@functools.cache
def _library(name: str) -> Any:
    """Make both `torch` and `tinygrad_lite` mean one library, for the rest of this process."""
    if name == "jax":
        library = importlib.import_module(f"{__package__}.on_jax").library()
    else:
        library = importlib.import_module(name)
    if name == OURS:
        aliases.install()
    else:
        _stand_in(library)
    return library


@functools.cache
def _find(where: str, name: str) -> Any:
    """Return the callable at `file.py:name` or `module:name`, on the named library."""
    library = _library(name)
    source, _, attribute = where.rpartition(":")
    if not source:
        raise ValueError("expected file.py:name or module:name")
    library.manual_seed(0)
    if source.endswith(".py"):
        path = Path(source).resolve()
        sys.path.insert(0, str(path.parent))
        # Not runpy.run_path, as torch.compile imports the module of a function that it traces.
        module = sys.modules["_own_loss"] = ModuleType("_own_loss")
        module.__file__ = str(path)
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        found = getattr(module, attribute, None)
    else:
        found = pkgutil.resolve_name(where)
    if not callable(found):
        raise ValueError(f"{source} has nothing callable named {attribute!r}")
    return found() if isinstance(found, type) else found


def _reduced(loss: Loss, *tensors: Any) -> Any:
    result = loss(*tensors)
    return result.mean() if result.ndim else result


def _work(library: Any, loss: Loss, arrays: Sequence[Any]) -> Work:
    tensors = as_tensors(library, arrays)
    sample = loss(*tensors)
    if not getattr(sample, "requires_grad", False):
        raise TypeError("the loss must return a tensor that has a gradient for its input")
    return forward_and_backward(partial(_reduced, loss) if sample.ndim else loss, tensors)


def _eager(name: str, where: str, kind: str, shape: Shape) -> Work:
    return _work(_library(name), _find(where, name), KINDS[kind](shape))


def _compiled(name: str, where: str, kind: str, shape: Shape) -> Work:
    library = _library(name)
    return _work(library, compile_afresh(library, _find(where, name)), KINDS[kind](shape))


def _definition(where: str, kind: str, shape: Shape) -> Work:
    settings.enabled = False
    return _eager(OURS, where, kind, shape)


def _in_float64(where: str, kind: str, shape: Shape) -> Work:
    settings.enabled = False
    library, loss = _library(OURS), _find(where, OURS)
    arrays = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in KINDS[kind](shape)]
    return _work(library, loss.double() if isinstance(loss, library.nn.Module) else loss, arrays)


def _on_jax(where: str, kind: str, shape: Shape) -> Work:
    loss = partial(_reduced, _find(where, "jax"))
    work: Work = _library("jax").value_and_gradient(loss, KINDS[kind](shape))
    return work


def _built_in(kind: str, shape: Shape) -> Work:
    library = importlib.import_module(OURS)
    return _work(library, getattr(library.nn.functional, _BUILT_IN[kind]), KINDS[kind](shape))


def examine(where: str, kind: str | None, shape: Shape) -> tuple[str, bool]:
    """Return the first kind of input that gives finite results, and whether the loss is fused."""
    decorated, problems = hasattr(_find(where, OURS), "__wrapped__"), {}
    # Rows and columns differ in number, so that labels cannot broadcast by luck.
    small = (shape[0] + (shape[0] == shape[-1]), *shape[1:])
    for each in [kind] if kind else KINDS:
        try:
            results = _definition(where, each, shape if kind else small)()
        except Exception as error:
            problems[each] = f"{type(error).__name__}: {error}".partition("\n")[0]
        else:
            if all(result.isfinite().all() for result in results):
                return each, decorated
            problems[each] = "its value or gradient is not finite"
    raise ValueError("; ".join(f"on {each} inputs, {why}" for each, why in problems.items()))


def cases(where: str, kind: str, decorated: bool, shapes: Sequence[Shape]) -> Iterator[Case]:
    """Yield the loss at each size."""
    as_written = "fused" if decorated else "eager"
    for shape in shapes:
        given = where, kind, shape
        contenders: dict[str, Callable[[], Work]] = {
            DEFINITION: partial(_definition, *given),
            as_written: partial(_eager, OURS, *given),
            "compiled": partial(_compiled, OURS, *given),
            "torch": partial(_eager, "torch", *given),
            "torch.compile": partial(_compiled, "torch", *given),
            "jax.jit": partial(_on_jax, *given),
        }
        yield Case(
            f"{where} on {kind} inputs",
            label(shape),
            contenders,
            references={f"our {_BUILT_IN[kind]}": partial(_built_in, kind, shape)},
            own=(as_written, DEFINITION, "compiled"),
            exact=partial(_in_float64, *given),
        )
