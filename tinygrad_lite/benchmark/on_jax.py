"""Enough of PyTorch's spelling to trace a loss's formula with JAX. Only a worker imports this.

It runs while JAX traces, so it adds nothing to the time of a call.
"""

from __future__ import annotations

import importlib
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from tinygrad_lite.benchmark.case import Work

jax: Any = importlib.import_module("jax")
jnp, special = jax.numpy, importlib.import_module("jax.scipy.special")


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, dim=None, keepdim=False: function(x, axis=dim, keepdims=keepdim)


# Only names whose meaning is PyTorch's. Any other is refused, and the peer skipped.
_SAME = """abs exp expm1 log log1p log2 log10 sqrt square reciprocal sin cos tan sinh cosh tanh atan
    sign floor ceil maximum minimum logaddexp where pow matmul zeros_like ones_like full_like"""
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(jnp, name) for name in _SAME.split()},
    **{name: getattr(special, name) for name in ("erf", "erfc", "xlogy", "digamma")},
    **{name: getattr(jax.nn, name) for name in ("relu", "sigmoid", "silu")},
    **{name: _reduction(getattr(jnp, name)) for name in ("sum", "mean", "amax", "amin")},
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    "div": operator.truediv,
    "rsqrt": jax.lax.rsqrt,
    "lgamma": special.gammaln,
    "softplus": jax.nn.softplus,
    "logsigmoid": jax.nn.log_sigmoid,
    "logsumexp": _reduction(special.logsumexp),
    "softmax": lambda x, dim: jax.nn.softmax(x, dim),
    "log_softmax": lambda x, dim: jax.nn.log_softmax(x, dim),
    "clamp": jnp.clip,
    "clamp_min": jnp.maximum,
    "clamp_max": jnp.minimum,
    "detach": jax.lax.stop_gradient,
    "float": lambda x: x.astype("float32"),
    "gather": lambda x, dim, index: jnp.take_along_axis(x, index, dim),
    "unsqueeze": lambda x, dim: jnp.expand_dims(x, dim),
    "squeeze": lambda x, dim=None: jnp.squeeze(x, dim),
    "one_hot": lambda x, num_classes: jax.nn.one_hot(x, num_classes, dtype=int),
    "arange": jnp.arange,
    "tensor": jnp.asarray,
}


def _call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Tensor:
    args, kwargs = jax.tree.map(lambda x: x.array if isinstance(x, Tensor) else x, (args, kwargs))
    return Tensor(function(*args, **kwargs))


class Tensor:
    """A JAX array, with the functions above as methods."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.ndim = array, array.shape, array.ndim

    def __getattr__(self, name: str) -> Any:
        if name not in _FUNCTIONS or name == "where":  # as a method, its arguments change places
            raise AttributeError(f"the JAX adaptor has no Tensor.{name}")
        return partial(_call, _FUNCTIONS[name], self)

    def __len__(self) -> int:
        return len(self.array)

    def __bool__(self) -> bool:
        return bool(self.array)


def _method(name: str) -> Callable[..., Tensor]:
    return lambda *operands: _call(lambda x, *rest: getattr(x, name)(*rest), *operands)


for _name in """add radd sub rsub mul rmul truediv rtruediv pow rpow matmul neg abs invert and or
    lt le gt ge eq ne getitem""".split():  # noqa: SIM905
    setattr(Tensor, f"__{_name}__", _method(f"__{_name}__"))


class _Namespace:
    """Stands for `torch` and its modules. A name that it lacks may be imported, but not called."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in _FUNCTIONS:
            return partial(_call, _FUNCTIONS[name])
        return vars(self).setdefault(name, _Namespace(name))

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"the JAX adaptor has no {self.__name__}")


class _Module:
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)  # type: ignore[attr-defined]


def _on_arrays(function: Callable[..., Tensor]) -> Callable[..., Any]:
    return lambda *arrays: function(*map(Tensor, arrays)).array


def _value_and_gradient(loss: Callable[..., Tensor], arrays: Sequence[Any]) -> Work:
    function = jax.jit(jax.value_and_grad(_on_arrays(loss)))
    input, target = map(jnp.asarray, arrays)

    def work() -> Sequence[Any]:
        value, gradient = function(input, target)
        return value, gradient.block_until_ready()

    return work


def library() -> Any:
    """Return what stands for `torch`."""
    top: Any = _Namespace("jax")
    top.Tensor, top.nn.Module, top.value_and_gradient = Tensor, _Module, _value_and_gradient
    top.vmap = lambda function: partial(_call, jax.vmap(_on_arrays(function)))
    top.manual_seed = lambda seed: None  # nothing here draws
    return top
