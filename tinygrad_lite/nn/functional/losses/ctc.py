"""Connectionist temporal classification.

After each frame, `labels[j]` is the log-probability of the paths that are on label j of the
target, and `blanks[j]` of those on the blank before it. With ⊕ for adding in logarithms:

    entering[j] = blanks[j] ⊕ labels[j - 1]
    blanks[j]  <- emitted blank + entering[j]
    labels[j]  <- emitted label + (labels[j] ⊕ entering[j])

A label that repeats the one before it can only follow a blank, and takes `blanks[j]` in place
of `entering[j]`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.dtypes import FLOATING
from tinygrad_lite.core.observers import constant
from tinygrad_lite.core.op import Op, apply
from tinygrad_lite.core.state import array_of, wrap
from tinygrad_lite.kernels.elementwise.scaling import scaled_by_row
from tinygrad_lite.kernels.rows.ctc import align
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.kernels.runtime.routine import Routine
from tinygrad_lite.nn.functional.losses.reduction import Reduction, read_reduction, reduced
from tinygrad_lite.ops.joining import cat
from tinygrad_lite.ops.selection import where

__all__ = ["ctc_loss"]

Lengths = Tensor | Sequence[int] | int

_INTEGERS = dtypes.int64.numpy

# Gives `value` in place of `x`, and says that it has no derivative.
_UNDEFINED = Op("undefined", lambda x, value: value.copy(), [lambda grad: grad * math.nan])


def _check_lengths(name: str, lengths: Array, most: int) -> None:
    wrong = lengths[(lengths < 0) | (lengths > most)]
    if wrong.size:
        raise RuntimeError(f"{name} must be from 0 to {most}, got {wrong[0]}")


def _padded(targets: Array, lengths: Array, classes: int, blank: int) -> Array:
    """Return checked targets as rows, each ending in at least one blank."""
    _check_lengths("target_lengths", lengths, targets.shape[-1])
    if targets.ndim == 2:
        targets = targets[np.arange(targets.shape[1]) < lengths[:, None]]
    elif lengths.sum() != targets.size:
        raise RuntimeError(
            f"target_lengths add up to {lengths.sum()}, but there are {targets.size} "
            f"concatenated targets"
        )
    wrong = targets[(targets < 0) | (targets >= classes) | (targets == blank)]
    if wrong.size:
        raise RuntimeError(
            f"a target must be from 0 to {classes - 1} and not the blank {blank}, got {wrong[0]}"
        )
    rows = np.full((len(lengths), lengths.max() + 1), blank)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = targets
    return rows


def _join(first: Tensor, second: Tensor) -> Tensor:
    """Return log(e**first + e**second), with finite derivatives where both are -inf."""
    leads = first >= second
    high, low = where(leads, first, second), where(leads, second, first)
    return high + where(high > -math.inf, low - high, -math.inf).exp().log1p()


def _log_likelihoods(emitted: Tensor, rows: Array, lengths: Array) -> Tensor:
    """Run the recurrence on (T, N, S + 1) log-probabilities, whose last column is the blank's."""
    skips = wrap(rows != np.roll(rows, 1, axis=1))
    labels = wrap(np.full(rows.shape, -np.inf))
    nothing = labels[:, :1]
    blanks = cat([wrap(np.zeros((len(rows), 1))), labels[:, 1:]], 1)
    entering = blanks
    for frame in emitted:
        labels = _join(labels, where(skips, entering, blanks)) + frame
        blanks = entering + frame[:, -1:]
        entering = _join(blanks, cat([nothing, labels[:, :-1]], 1))
    return entering[np.arange(len(rows)), lengths]


def _definition(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    blank: int,
    reduction: Reduction,
    zero_infinity: bool,
) -> Tensor:
    time, count, classes = log_probs.shape
    frames, lengths = input_lengths._array.ravel(), target_lengths._array.ravel()
    _check_lengths("input_lengths", frames, time)
    rows = _padded(targets._array, lengths, classes, blank)
    live = wrap((np.arange(time)[:, None] < frames)[..., None])
    # Frames past an input's end become surely blank, which changes no probability.
    emitted = log_probs[:, np.arange(count)[:, None], rows].double()
    emitted = where(live, emitted, wrap(np.where(rows == blank, 0, -np.inf)))
    sound = (emitted < math.inf).all((0, 2))
    losses = 0 - _log_likelihoods(where(sound[:, None], emitted, 0), rows, lengths)
    if zero_infinity:
        losses = where(losses == math.inf, 0, losses)
    losses = where(sound, losses, math.nan)
    defined = losses < math.inf
    if not defined.all():
        causes = where(live & ~defined[:, None], log_probs, 0).double().sum((0, 2))
        losses = where(defined, losses, apply(_UNDEFINED, causes, losses.detach()))
    if reduction == "mean":
        losses = losses / wrap(np.maximum(lengths, 1))
    return reduced(losses, reduction).to(log_probs.dtype)


_CTC = Op("ctc_loss", Routine(driver=align), definition=_definition, pullback=scaled_by_row)


def _read_lengths(name: str, lengths: Lengths, count: int) -> Tensor:
    if not isinstance(lengths, Tensor):
        numbers = lengths if isinstance(lengths, Sequence | np.ndarray) else [lengths]
        lengths = wrap(constant(np.array([*map(operator.index, numbers)], _INTEGERS)))
    array = lengths._array
    if array.size != count:
        raise RuntimeError(
            f"{name} must have one entry for each of {count} inputs, got {array.size}"
        )
    if array.dtype.kind not in "iu":
        raise RuntimeError(f"{name} must be integers, got {array.dtype}")
    return lengths if array.dtype is _INTEGERS else lengths.long()


def _read_targets(targets: Tensor, count: int) -> Tensor:
    array = array_of(targets, "targets")
    if array.ndim != 1 and array.shape[:-1] != (count,):
        raise RuntimeError(
            f"targets must be padded to shape ({count}, S), or concatenated in one dimension, "
            f"got shape {array.shape}"
        )
    if array.dtype.kind in FLOATING and (array != np.trunc(array)).any():
        raise RuntimeError("targets must be class indices, got numbers that are not whole")
    return targets if array.dtype is _INTEGERS else targets.long()


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Return minus the log-probability of all the paths that spell each target.

    A path has a class for each frame, and spells what is left after merging repeats and then
    dropping `blank` (Graves et al., 2006). The mean is over the batch, of each loss divided by its
    target's length.

    A target that no path spells has an infinite loss and a NaN gradient; `zero_infinity` makes
    both 0. The gradient is the true one, minus each class's posterior at each frame. PyTorch
    adds `exp(log_probs)` to that, which `log_softmax` cancels, so the logits' gradients agree.

    Raises RuntimeError for a length or a label out of range, and for a blank within a target.

    Shapes: `log_probs` (T, N, C) for T frames, or (T, C) for one input. `targets` are padded to
    (N, S), or concatenated. Both lengths are (N,).
    The result is a scalar, or with `reduction="none"` (N,).

    >>> log_probs = torch.full((2, 2), 0.5).log()  # of the paths 00, 01, 10 and 11, three spell 1
    >>> F.ctc_loss(log_probs, torch.tensor([1]), input_lengths=[2], target_lengths=[1])  # -ln 0.75
    tensor(0.2877)
    """
    how = read_reduction(reduction)
    x = array_of(log_probs, "log_probs")
    if x.dtype.kind not in FLOATING:
        raise NotImplementedError(f"log_probs must be floating point, got {x.dtype}")
    if x.ndim not in (2, 3) or not x.size:
        raise RuntimeError(f"log_probs must be a non-empty (T, N, C) or (T, C), got {x.shape}")
    blank = operator.index(blank)
    if not 0 <= blank < x.shape[-1]:
        raise RuntimeError(f"blank must be a class from 0 to {x.shape[-1] - 1}, got {blank}")
    batched = x.ndim == 3
    count = x.shape[1] if batched else 1
    targets = _read_targets(targets, count)
    if not batched:
        log_probs, targets = log_probs.unsqueeze(1), targets.reshape(1, targets.numel())
    frames = _read_lengths("input_lengths", input_lengths, count)
    lengths = _read_lengths("target_lengths", target_lengths, count)
    loss = apply(_CTC, log_probs, targets, frames, lengths, blank, how, bool(zero_infinity))
    return loss.reshape(()) if how == "none" and not batched else loss
