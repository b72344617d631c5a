"""The pass for inference: weights are packed, and what follows a layer is folded into it."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from tinygrad_lite.compiler.trace import passes
from tinygrad_lite.compiler.trace.steps import Step, Trace
from tinygrad_lite.core.builtin_ops import ASSIGN
from tinygrad_lite.kernels.conv import convolution
from tinygrad_lite.kernels.inference import layers
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.ops.normalization import FROZEN_BATCH_NORM
from tinygrad_lite.ops.products import LINEAR, MATMUL

_PRODUCTS = LINEAR.forward, MATMUL.forward
_SMALLEST_WEIGHT = 1 << 12  # below this, a call costs more than its products


def is_layer(trace: Trace, step: Step) -> bool:
    """Tell whether a step is a product that would gain from a packed weight."""
    if step.function not in (*_PRODUCTS, convolution.forward):
        return False
    arrays = [trace.layouts[slot] for slot in (step.output, *step.inputs) if slot in trace.layouts]
    if any(x.dtype != np.float32 or not x.size for x in arrays):
        return False
    out, _, weight = arrays[:3]
    if step.function in _PRODUCTS:
        large = len(weight.shape) == 2 and weight.size >= _SMALLEST_WEIGHT
        return large and layers.fills_panels(out.shape[-1])
    return len(out.shape) == len(weight.shape) == 4


def _is_batch_norm(step: Step) -> bool:
    return getattr(getattr(step.function, "__self__", None), "op", None) is FROZEN_BATCH_NORM


def _folded(weight: Array, bias: Any, norm: Sequence[Any]) -> tuple[Array, Any]:
    """Return the weight and bias of a convolution that does a batch norm too, if there is one."""
    if not norm:
        return weight, bias
    gain, shift, mean, variance, eps = norm
    scale = (1 if gain is None else gain) / np.sqrt(variance.astype(np.float64) + eps)
    offset = ((0 if bias is None else bias) - mean.astype(np.float64)) * scale
    offset += 0 if shift is None else shift
    return weight * scale.astype(weight.dtype).reshape(-1, 1, 1, 1), offset.astype(weight.dtype)


def without_overwrites(trace: Trace, steps: Sequence[Step], outputs: Collection[int]) -> list[Step]:
    """Turn `x += y` into `x = x + y` where nothing could tell, so that it may be fused.

    The old value of `x` moves to a new slot of `trace`.
    """
    layouts, result = trace.layouts, list[Step]()
    reads = Counter([*outputs, *(slot for step in steps for slot in step.inputs)])
    for step in steps:
        if step.function is ASSIGN.forward and result and result[-1].pointwise:
            (x, new, index), formula = step.inputs, result[-1]
            if (
                new == formula.output
                and reads[new] == 1
                and all(item is ... for item in trace.fixed.get(index, [None]))
                and layouts[x] == dataclasses.replace(layouts[new], root=x)
                and any(earlier.output == x for earlier in result)
                and not any(trace.root(each.output) == x != each.output for each in result)
            ):
                old = trace.new_slot(None)
                layouts[old] = dataclasses.replace(layouts[x], root=old)
                result = [_renamed(each, x, old) for each in result]
                result[-1] = dataclasses.replace(result[-1], output=x)
                continue
        result.append(step)
    return result


def _renamed(step: Step, slot: int, name: int) -> Step:
    if slot != step.output and slot not in step.inputs:
        return step
    inputs, writes, (output,) = (
        tuple(name if each == slot else each for each in slots)
        for slots in (step.inputs, step.writes, [step.output])
    )
    return dataclasses.replace(step, inputs=inputs, output=output, writes=writes)


class Packing:
    """New `steps`, over a new `trace`, that hold while the arrays in `frozen` keep their values."""

    def __init__(
        self,
        trace: Trace,
        steps: Sequence[Step],
        outputs: Collection[int],
        constants: dict[int, Any],
        frozen: Collection[int],
    ) -> None:
        self.trace, self._constants = copy.copy(trace), constants
        self.trace.fixed, self.trace.layouts = dict(trace.fixed), dict(trace.layouts)
        trace, steps = self.trace, without_overwrites(self.trace, steps, outputs)
        self._frozen = {slot: trace.fixed[slot] for slot in frozen} | constants
        for step in steps:  # such as the transpose of a weight
            is_view = trace.root(step.output) in self._frozen and not step.writes
            if is_view and self._frozen.keys() >= {*step.inputs}:
                self._frozen[step.output] = step.function(*map(self._frozen.get, step.inputs))
        self._old, self._outputs = passes.fuse_chains(trace, steps, outputs), outputs
        self._readers = defaultdict(list)
        for at, step in enumerate(self._old):
            for slot in set(step.inputs):
                self._readers[slot].append(at)
        self._new = dict(enumerate(self._old))
        self._channels_last: set[int] = set()  # the outputs of packed convolutions
        for at, step in enumerate(self._old):
            if is_layer(trace, step) and step.inputs[1] in self._frozen:
                pack = self._linear if step.function in _PRODUCTS else self._convolution
                pack(at)
        self.steps = self._with_layouts([*self._new.values()])

    def _slot(self, value: Any) -> int:
        """Give a value a slot. Having no layout, it does not count against a step's size."""
        slot = self.trace.new_slot(None)
        self.trace.fixed[slot] = value
        return slot

    def _next(self, at: int) -> int | None:
        """Find the only reader of a step's result, if the step may as well be done there."""
        readers = self._readers[output := self._old[at].output]
        if len(readers) != 1 or output in self._outputs:
            return None
        taken = self._new.get(readers[0]) is not self._old[readers[0]]
        crossed = any(step.writes for step in self._old[at : readers[0] + 1])
        return None if taken or crossed else readers[0]

    def _finish(self, at: int) -> tuple[list[int], layers.Finish, int]:
        """Return the formula that follows a step if any: its place, itself and its other input."""
        nothing = [], layers.unchanged, self._slot(None)  # type: ignore[var-annotated]
        if (after := self._next(at)) is None or not self._old[after].pointwise:
            return nothing
        step, own, layouts = self._old[after], self._old[at].output, self.trace.layouts
        known = {x: self._constants[x] for x in step.inputs if x in self._constants}
        known = {slot: x for slot, x in known.items() if np.ndim(x) == 0}
        others = [*{*step.inputs} - {own, *known}]
        kinds = {
            (layouts[x].shape, layouts[x].dtype) if x in layouts else None
            for x in (own, step.output, *others)
        }
        if len(others) > 1 or len(kinds) > 1:
            return nothing

        def finish(result: Any, other: Any) -> Any:
            values = known | {own: result}
            return step.function(*[values.get(slot, other) for slot in step.inputs])

        return [after], finish, others[0] if others else nothing[2]

    def _replace(self, chain: list[int], function: Callable[..., Any], *inputs: int) -> int:
        """Put one step in place of several, and return the slot of its result."""
        for at in chain[:-1]:
            del self._new[at]
        output = self._old[chain[-1]].output
        self._new[chain[-1]] = Step(function, inputs, output, plannable=True)
        return output

    def _linear(self, at: int) -> None:
        x, weight, bias, *_ = *self._old[at].inputs, self._slot(None)
        array = self._frozen[weight]
        if not np.isfinite(array).all():  # the kernel skips inputs of 0
            return
        array = array if self._old[at].function is LINEAR.forward else array.T
        rest, finish, other = self._finish(at)
        routine, packed = layers.linear(array, finish, lambda x, b: LINEAR.forward(x, array, b))
        self._replace([at, *rest], routine, x, self._slot(packed), bias, other)

    def _batch_norm(self, at: int) -> tuple[list[int], list[Any]]:
        """Return the steps and the operands of a batch norm that follows a convolution, if any."""
        norm = self._next(at)
        if norm is None or not _is_batch_norm(self._old[norm]):
            return [], []
        item, operands = self._next(norm), self._old[norm].inputs[1:]
        if item is None or not self._frozen.keys() >= {*operands, self._old[at].inputs[2]}:
            return [], []
        return [norm, item], [self._frozen[slot] for slot in operands]

    def _convolution(self, at: int) -> None:
        x, weight, bias, options = self._old[at].inputs
        (rest, norm), geometry = self._batch_norm(at), self._frozen[options]
        original, chain = self._frozen[weight], [at, *rest]
        fold = functools.partial(_folded, original, self._frozen.get(bias), norm)
        filters, offsets = fold()
        if not np.isfinite(filters).all() or (norm and not np.isfinite(offsets).all()):
            return
        if norm:
            bias = self._slot(offsets)
        if layers.packs(geometry, x in self._channels_last):
            rest, finish, other = self._finish(chain[-1])

            def plain(x: Any, bias: Any) -> Any:
                return convolution.forward(x, fold()[0], bias, geometry)

            routine, packed = layers.convolution(
                filters, geometry, finish, plain, masked=not original.all()
            )
            inputs = x, self._slot(packed), bias, other
            self._channels_last.add(self._replace(chain + rest, routine, *inputs))
        elif norm:
            inputs = x, self._slot(filters), bias, options
            self._replace(chain, convolution.forward, *inputs)
            self._new[chain[-1]] = self._as_recorded(self._new[chain[-1]])

    def _as_recorded(self, step: Step) -> Step:
        layout = self.trace.layouts[step.output]
        function = functools.partial(passes.laid_out, layout, step.function)
        return dataclasses.replace(step, function=function, pointwise=False)

    def _with_layouts(self, steps: list[Step]) -> list[Step]:
        """Leave the channels last between convolutions, and restore the order for all others."""
        strict = set(self._outputs)
        for step in steps:
            if not (step.output in self._channels_last or step.pointwise or step.writes):
                strict.update(step.inputs)
        moved: set[int] = set()
        for at, step in enumerate(steps):
            follows = step.pointwise and not moved.isdisjoint(step.inputs)
            if step.output in self._channels_last or follows:
                if step.output in strict:
                    steps[at] = self._as_recorded(step)
                else:
                    moved.add(step.output)
        return steps
