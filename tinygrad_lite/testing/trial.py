"""The function under test, the arguments that it takes, and what a failure says."""

from __future__ import annotations

import contextlib
import copy
import functools
import random
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.autograd.gradients import grad
from tinygrad_lite.core import dtypes
from tinygrad_lite.core.modes import enable_grad
from tinygrad_lite.core.observers import Listener, observed_by
from tinygrad_lite.core.state import wrap
from tinygrad_lite.core.trees import tensors_in
from tinygrad_lite.kernels.runtime.memory import Array
from tinygrad_lite.nn import Module
from tinygrad_lite.ops.generator import Generator, manual_seed
from tinygrad_lite.testing.cases import (
    Arrays,
    Case,
    Dtype,
    Shape,
    cast,
    ordinary_case,
    ordinary_cases,
)
from tinygrad_lite.testing.domains import Domain
from tinygrad_lite.utils._snapshot import Snapshot

FLOAT32, FLOAT64 = dtypes.float32.numpy, dtypes.float64.numpy


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Record gradients, hush warnings, and afterwards put back the global random states."""
    snapshot, hushed = Snapshot(), warnings.catch_warnings(action="ignore")
    try:
        with enable_grad(), observed_by(), np.errstate(all="ignore"), hushed:
            yield
    finally:
        snapshot.restore()


def all_finite(arrays: Arrays) -> bool:
    """Tell whether no array holds an infinity or NaN."""
    return all(np.isfinite(array).all() for array in arrays.values())


class Outcome(NamedTuple):
    """What one call gave, and what it left in its arguments."""

    outputs: Arrays
    gradients: Arrays  # of the outputs' sum under `weights`, by argument or parameter
    weights: Arrays
    arguments: Arrays

    @property
    def results(self) -> Arrays:
        """The outputs and the gradients, under the names that a message gives them."""
        return self.outputs | {f"the gradient of {name}": x for name, x in self.gradients.items()}


class _Copy:
    """A private copy of a module in one dtype, which can be taken back to how it began."""

    def __init__(self, module: Module, dtype: Dtype) -> None:
        # A module may have kept results of its last call, and `deepcopy` refuses their history.
        kept = tensors_in([vars(layer) for layer in module.modules()])
        memo = {id(tensor): tensor.detach().clone() for tensor in kept if not tensor.is_leaf}
        self.module = copy.deepcopy(module, memo).to(dtypes.from_numpy(dtype))
        self.parameters = {f"parameter {name}": p for name, p in self.module.named_parameters()}
        self._snapshot = Snapshot([self.module])
        attributes = [value for layer in self.module.modules() for value in vars(layer).values()]
        self._generators = [value for value in attributes if isinstance(value, Generator)]

    def reset(self, parameters: Arrays, seed: int) -> None:
        self._snapshot.restore()
        for name, parameter in self.parameters.items():
            parameter.data = wrap(parameters[name].astype(parameter._array.dtype))
        for generator in self._generators if seed else ():
            generator.manual_seed(seed)


class Subject:
    """A function or module, seen as a pure function of its arguments and parameters.

    A *point* holds an array for each of those by name. Gradients are found for the arguments
    in `differentiated`, and for the parameters that require one.
    """

    def __init__(self, function: Callable[..., Any], differentiated: Callable[[str], bool]) -> None:
        self.function, self.differentiated = function, differentiated
        self.calls, self.last_dtype, self.forward_returned = 0, FLOAT32, False
        self.parameters: Arrays = {}
        self.layers: list[Module] = []
        self._copies: dict[Dtype, _Copy] = {}
        if isinstance(function, Module):
            self._copies = {dtype: _Copy(function, dtype) for dtype in (FLOAT32, FLOAT64)}
            self.layers = list(function.modules())
            widened = self._copies[FLOAT64].parameters
            self.parameters = {name: parameter._array for name, parameter in widened.items()}
        self.works_in_place = any(getattr(layer, "inplace", False) for layer in self.layers)

    def run(
        self,
        point: Arrays,
        dtype: Dtype,
        backward: bool = False,
        seed: int = 0,
        allow_in_place: bool = True,
    ) -> Outcome:
        """Call at `point`. Parameters that it leaves out keep their values.

        Layers with `inplace=True` get a copy of the arguments, or without `allow_in_place` have
        that option turned off, so that any other write shows.
        """
        self.calls, self.last_dtype, self.forward_returned = self.calls + 1, dtype, False
        function, parameters = self.function, {}
        if own := self._copies.get(dtype):
            own.reset(self.parameters | point, seed)
            function, parameters = own.module, own.parameters
            if self.works_in_place and not allow_in_place:
                for layer in own.module.modules():
                    if getattr(layer, "inplace", False):
                        layer.inplace = False
        arguments = cast({n: x for n, x in point.items() if n not in parameters}, dtype)
        tensors = {name: wrap(array) for name, array in arguments.items()}
        for name, tensor in tensors.items():
            tensor.requires_grad_(
                backward and tensor.is_floating_point() and self.differentiated(name)
            )
        manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        spare = self.works_in_place and allow_in_place  # a leaf cannot be written to
        result = function(*(x.clone() if spare else x for x in tensors.values()))
        outputs, self.forward_returned = _named_outputs(result), True
        arrays = {name: output._array.copy() for name, output in outputs.items()}
        weights = {name: _weights(array.shape) for name, array in arrays.items()}
        leaves = {n: x for n, x in (tensors | parameters).items() if backward and x.requires_grad}
        gradients = _gradients(outputs, weights, leaves)
        return Outcome(arrays, gradients, weights, {name: x._array for name, x in tensors.items()})

    def is_random(self, point: Arrays, dtype: Dtype) -> bool:
        """Tell whether the outputs at `point` depend on the seed."""
        first = self.run(point, dtype).outputs
        others = (self.run(point, dtype, seed=seed).outputs for seed in range(1, 25))
        return any(not np.array_equal(x[n], first[n], True) for x in others for n in first)

    def microseconds(self, point: Arrays, dtype: Dtype) -> float:
        """Estimate the time of a call by counting. A clock would make a check vary between runs."""
        total = 200.0 + 20 * len(self.layers) + sum(x.size for x in self.parameters.values()) / 100

        def count(operation: Any, operands: tuple[Any, ...], result: Any) -> None:
            nonlocal total
            total += 20 + sum(x.numel() for x in tensors_in([operands, result])) / 200

        with observed_by(Listener(count)):
            self.run(point, dtype)
        return total


def _named_outputs(result: Any) -> dict[str, Tensor]:
    tensors = tensors_in(result)
    found = {f"output {at}": x for at, x in enumerate(tensors) if x.is_floating_point()}
    if not found:
        got = result.dtype if isinstance(result, Tensor) else type(result).__name__
        raise TypeError(f"the result must hold a floating point tensor, got {got}")
    for x in found.values():
        if dtypes.is_half(x._array.dtype):  # too coarse for finite differences
            raise TypeError(f"the result must be float32 or float64, got {x.dtype}")
    return {"the output": tensors[0]} if len(tensors) == 1 else found


@functools.lru_cache(maxsize=8)
def _weights(shape: tuple[int, ...]) -> Array:
    """Return uneven weights: under equal ones, the gradient of a softmax or a norm is 0."""
    return np.random.default_rng(0).uniform(0.5, 1.5, shape) if shape else np.ones(())


def _gradients(outputs: dict[str, Tensor], weights: Arrays, leaves: dict[str, Tensor]) -> Arrays:
    recorded = {name: output for name, output in outputs.items() if output.requires_grad}
    if not (recorded and leaves):
        return {name: np.zeros_like(leaf._array) for name, leaf in leaves.items()}
    # Doubled, so that a rule which ignores the gradient that it is handed shows on a scalar too.
    seeds = [wrap(np.array(2 * weights[n], x._array.dtype)) for n, x in recorded.items()]
    found = grad(list(recorded.values()), list(leaves.values()), seeds, materialize_grads=True)
    return {name: np.asarray(x._array / 2) for name, x in zip(leaves, found, strict=True)}


class Failure(NamedTuple):
    """A broken property, and the dtype of the input that shows it."""

    problem: str
    dtype: Dtype
    error: Exception | None = None


class Batch(NamedTuple):
    """The arguments' batch dimension, and for each output the dimensions that follow it."""

    dim: int
    followers: dict[str, tuple[int, ...]]


@dataclass
class Trial:
    """A subject, with the arguments that it takes."""

    subject: Subject
    domains: Mapping[str, Domain]
    shapes: Sequence[Sequence[Shape]]  # each entry has a shape for every argument
    dtypes: Sequence[Dtype] = (FLOAT32, FLOAT64)  # the most precise comes last
    batch: Batch | None = None
    smallest: Shape = ()  # the leading sizes below which a failing input is not cut
    # For some parameters, 0 where the gradient is by design not the derivative, and 1 elsewhere.
    masks: Arrays = field(default_factory=dict)
    only: Collection[str] | None = None  # the properties to try, if not all

    def probe(self, shapes: Sequence[Shape], dtype: Dtype, seed: int = 0) -> Arrays | Exception:
        """Return the outputs for ordinary arguments of these shapes, or what the call raised."""
        arguments = ordinary_case(self.domains, shapes, seed).arguments(dtype)
        try:
            return self.subject.run(arguments, dtype).outputs
        except Exception as error:
            return error

    def accepts(self, shapes: Sequence[Shape]) -> bool:
        """Tell whether ordinary arguments of these shapes give finite outputs."""
        if any(size < least for size, least in zip(shapes[0], self.smallest, strict=False)):
            return False
        outputs = self.probe(shapes, self.dtypes[-1])
        return not isinstance(outputs, Exception) and all_finite(outputs)

    def differentiates(self, name: str) -> bool:
        """Tell whether an argument gets a gradient, rather than being detached or refused one."""
        dtype = self.dtypes[-1]
        for case in ordinary_cases(self.domains, self.shapes, 6):
            try:
                gradients = self.subject.run(case.arguments(dtype), dtype, backward=True).gradients
            except Exception as error:
                # A backward pass that breaks is a fault, which the properties will report.
                if self.subject.forward_returned and not isinstance(error, NotImplementedError):
                    return True
            else:
                if name in gradients and gradients[name].any():
                    return True
        return False

    def point(self, case: Case, dtype: Dtype) -> Arrays:
        """Return the arguments and parameters, as `dtype` rounds them."""
        parameters = {name: x.astype(dtype) for name, x in self.subject.parameters.items()}
        return case.arguments(dtype) | parameters

    def moved(self, point: Arrays, steps: Arrays) -> Arrays:
        """Add the steps to some arrays of a point, without leaving their domains."""
        point = dict(point)
        for name, step in steps.items():
            bounds = self.domains[name].bounds if name in self.domains else None
            point[name] = np.asarray(np.clip(point[name] + step, *(bounds or (-np.inf, np.inf))))
        return point

    def find_batch(self, dim: int) -> Batch | None:
        """Vary the size of dimension `dim`, to see that it may vary and which outputs follow it."""
        sizes = 3, 4
        small, large = (self.probe(resized(self.shapes[0], dim, n), self.dtypes[-1]) for n in sizes)
        if isinstance(small, Exception) or isinstance(large, Exception):
            return None
        followers = {}
        for name in small:
            if name in large and small[name].ndim == large[name].ndim:
                pairs = enumerate(zip(small[name].shape, large[name].shape, strict=True))
                changed = {axis: pair for axis, pair in pairs if pair[0] != pair[1]}
                if all(pair == sizes for pair in changed.values()):
                    followers[name] = tuple(changed)
        return Batch(dim, followers)


def resized(shapes: Sequence[Shape], dim: int, size: int) -> list[Shape]:
    """Give dimension `dim` of each shape another size."""
    return [(*shape[:dim], size, *shape[dim + 1 :]) for shape in shapes]


def first_accepted(candidates: Iterable[Trial], advice: str) -> Trial:
    """Return the first trial whose ordinary arguments give finite outputs, with its dtypes set.

    Failing that, return the first that raises nothing, so that its outputs get reported.
    """
    runnable: list[Trial] = []
    errors: list[Exception] = []
    for trial in candidates:
        verdicts = {dtype: _verdict(trial, dtype) for dtype in (FLOAT32, FLOAT64)}
        errors = errors or [found for found in verdicts.values() if isinstance(found, Exception)]
        trial.dtypes = [key for key, found in verdicts.items() if not isinstance(found, Exception)]
        if trial.dtypes and verdicts[trial.dtypes[-1]]:
            return trial
        runnable += [trial] if trial.dtypes else []
    if runnable:
        return runnable[0]
    problem = f"{type(errors[0]).__name__}: {errors[0]}"
    raise ValueError(f"every call failed, the first with {problem}\n{advice}") from errors[0]


def _verdict(trial: Trial, dtype: Dtype) -> bool | Exception:
    """Return whether ordinary arguments give finite outputs, or what they raise."""
    finite = True
    # Enough draws that some value lies outside any narrower domain, even in a small argument.
    size = min(np.prod(shapes[0]) for shapes in trial.shapes)
    for seed in range(max(len(trial.shapes), 16 // int(size))):
        outputs = trial.probe(trial.shapes[seed % len(trial.shapes)], dtype, seed)
        if isinstance(outputs, Exception):
            return outputs
        finite = finite and all_finite(outputs)
    return finite
