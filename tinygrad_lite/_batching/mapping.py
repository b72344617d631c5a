"""`vmap`: taking a function's arguments in as batched tensors, and its results out."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tinygrad_lite._batching import redirect as redirect  # which makes ops take batched tensors
from tinygrad_lite._batching.levels import Level, level_of
from tinygrad_lite.core.observers import constant, observing
from tinygrad_lite.core.shapes import axis_of
from tinygrad_lite.core.state import TensorState, wrap
from tinygrad_lite.core.trees import children, is_branch, leaves, map_leaves
from tinygrad_lite.ops.generator import default_generator
from tinygrad_lite.ops.joining import cat

_MUTABLE = dict, list  # their subclasses count too, such as the OrderedDict of `state_dict`


def _is_branch(value: Any) -> bool:
    return isinstance(value, _MUTABLE) or (isinstance(value, tuple) and is_branch(value))


def flat(tree: Any) -> list[Any]:
    """Return the values in nested tuples, lists and dicts."""
    return [tree] if isinstance(tree, TensorState) else leaves(tree, _is_branch)


def rebuilt(tree: Any, values: Sequence[Any]) -> Any:
    """Return a tree of the same form that holds `values`."""
    rest = iter(values)
    return map_leaves(lambda _: next(rest), tree, _is_branch)


def matched(given: Any, tree: Any, name: str, prefix: bool = False) -> list[Any]:
    """List what `given` holds for each value in `tree`. In a `prefix`, one may serve a branch."""
    if not _is_branch(given) and (prefix or not _is_branch(tree)):
        return [given] * len(flat(tree))
    own, wanted = (dict(children(x)) if _is_branch(x) else None for x in (given, tree))
    if own is None or wanted is None or own.keys() != wanted.keys():
        forms = [rebuilt(x, ["*"] * len(flat(x))) for x in (tree, given)]
        raise ValueError(f"{name} must have the structure {forms[0]}, got {forms[1]}")
    return [x for key, item in wanted.items() for x in matched(own[key], item, name, prefix)]


def check_chunk_size(chunk_size: int | None) -> None:
    """Raise unless this is None or positive."""
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError(f"chunk_size must be None or greater than 0, got {chunk_size}")


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Return a function that applies `func` to each entry of its arguments along `in_dims`.

    `in_dims` and `out_dims` are one dimension for all tensors, or are nested as the arguments
    and the results are. None stands for a value that all examples share, as keyword arguments
    are. Random numbers are an "error", the "same" for all examples, or "different".
    `chunk_size` bounds memory, by taking so many examples at a time.
    """
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(f"randomness must be 'error', 'different' or 'same', got {randomness!r}")
    check_chunk_size(chunk_size)

    def mapped(*args: Any, **kwargs: Any) -> Any:
        values, dims = flat(args), matched(in_dims, args, "vmap: in_dims", prefix=True)
        values = [
            x if dim is None else _batch_first(x, dim) for x, dim in zip(values, dims, strict=True)
        ]
        pairs = list(zip(values, dims, strict=True))
        sizes = [x._array.shape[0] for x, dim in pairs if dim is not None]
        if len(set(sizes)) != 1:
            raise ValueError(
                "vmap: expected at least one tensor to map over, and the same size in the mapped "
                f"dimension of all, got sizes {sizes}"
            )
        size, chunks = sizes[0], []
        step = min(chunk_size or size, size)
        state = default_generator.get_state() if randomness == "same" and step < size else None
        for start in range(0, size, step) if size else [0]:
            if state is not None:
                default_generator.set_state(state)
            level = Level(min(step, size - start), randomness)
            given = [
                x if dim is None else level.batched(x if step == size else x[start : start + step])
                for x, dim in pairs
            ]
            with observing(level):
                result = func(*rebuilt(args, given), **kwargs)
            alone = isinstance(result, TensorState) and type(out_dims) is tuple
            placed = matched(out_dims, (result,) if alone else result, "vmap: out_dims", True)
            chunks.append([_whole(level, *pair) for pair in zip(flat(result), placed, strict=True)])
        columns = zip(zip(*chunks, strict=True), placed, strict=True)
        return rebuilt(result, [_joined(*column) for column in columns])

    return named_like(func, mapped)


def named_like(func: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """Give a wrapper the function's name and text, but not a module's attributes."""
    with contextlib.suppress(TypeError):
        functools.update_wrapper(wrapper, func, updated=())
    return wrapper


def _batch_first(x: Any, dim: Any) -> Any:
    if not isinstance(x, TensorState) or type(dim) is not int:
        raise ValueError(
            f"vmap: in_dims needs an int for a tensor and None for anything else, got {dim!r} "
            f"for a {type(x).__name__}"
        )
    if not -x._array.ndim <= dim < x._array.ndim:
        raise ValueError(f"vmap: got in_dim={dim} for a tensor of shape {x._array.shape}")
    return x.movedim(dim, 0) if dim else x  # type: ignore[attr-defined]


def _whole(level: Level, out: Any, dim: Any) -> Any:
    if dim is None:
        if level_of(out) is level:
            raise ValueError("vmap: out_dims is None for a result that differs between examples")
        return out
    if not isinstance(out, TensorState) or type(dim) is not int:
        raise ValueError(
            f"vmap: the function must return tensors, each with an int in out_dims, got a "
            f"{type(out).__name__} with {dim!r}"
        )
    whole = level.expanded(out)
    if out._view is not None and whole._view is None:
        # Its memory is an input's or another result's, whose graph would miss a recorded write.
        whole._view = out._view._replace(base=whole.detach(), base_edge=None, tracked=False)
    return whole


def _joined(parts: Sequence[Any], dim: int | None) -> Any:
    whole = parts[0] if len(parts) == 1 or dim is None else cat(list(parts))
    return whole.movedim(0, axis_of(dim, whole.ndim)) if dim else whole


def over_basis(
    linear: Callable[[list[Any]], Sequence[Any]], like: Sequence[Any], chunk_size: int | None = None
) -> list[list[Any]]:
    """Apply a linear function of tensors `like` these to all unit vectors of each at once.

    Block [i][j] has the shape of `like[i]`, followed by that of result j. The function gets None
    for a tensor of zeros.
    """
    blocks = []
    for at, x in enumerate(like):
        shape, count, chunks = x._array.shape, x._array.size, []
        vectors: list[Any] = [None] * len(like)
        for start in range(0, count or 1, step := chunk_size or count or 1):
            level = Level(min(step, count - start))
            units = np.eye(level.size, count, start, x._array.dtype).reshape(level.size, *shape)
            vectors[at] = level.batched(wrap(constant(units)))
            with observing(level):
                results = linear(vectors)
            chunks.append(list(map(level.expanded, results)))
        row = [_joined(column, 0) for column in zip(*chunks, strict=True)]
        blocks.append(
            [y if len(shape) == 1 else y.reshape(shape + y._array.shape[1:]) for y in row]
        )
    return blocks
