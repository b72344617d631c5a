"""Adamax, NAdam and RAdam."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.ops.creation import full, ones
from tinygrad_lite.ops.half_precision import widened
from tinygrad_lite.optim.adam import MomentOptimizer, moment_options, moments
from tinygrad_lite.optim.optimizer import Group, Params, options_of
from tinygrad_lite.optim.pointwise import (
    BoundUpdate,
    Update,
    averaged,
    descent_direction,
    step_dtype,
)


@Update
def _adamax(
    param: Any,
    grad: Any,
    mean: Any,
    peak: Any,
    maximize: Any,
    weight_decay: Any,
    mean_rate: Any,
    beta2: Any,
    eps: Any,
    step_size: Any,
) -> tuple[Any, ...]:
    grad = descent_direction(param, grad, maximize, weight_decay)
    mean, peak = averaged(mean, grad, mean_rate), np.maximum(beta2 * peak, abs(grad) + eps)
    return param - step_size * (mean / peak), mean, peak


class Adamax(MomentOptimizer):
    """Adam that divides by a decaying maximum of the gradient's size (Kingma and Ba, 2015)."""

    _STATES = ("exp_avg", None), ("exp_inf", None)

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        beta1, beta2 = map(float, group["betas"])
        return _adamax.bind(
            group["maximize"] or None,
            group["weight_decay"] or None,
            1 - beta1,
            beta2,
            group["eps"],
            float(group["lr"]) / (1 - beta1**step),
        )


def _nesterov_adam(
    param: Any, grad: Any, mean: Any, square: Any, product: Any, *numbers: Any
) -> Any:
    mu, mu_next, correction, eps, lr, *options = numbers
    param, grad, mean, square = moments(param, grad, mean, square, *options)
    product = product.astype(param.dtype)
    ahead = (1 - mu) / (1 - product) * grad + mu_next / (1 - product * mu_next) * mean
    return param - lr * (ahead / (np.sqrt(square) * correction + eps)), mean, square


_nadam = Update(_nesterov_adam, advance=lambda product, mu: product * mu)


class NAdam(MomentOptimizer):
    """Adam with Nesterov momentum, which rises at the pace of `momentum_decay` (Dozat, 2016)."""

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def _adopt(self, name: str, value: Any, param: Tensor) -> Any:
        if name == "mu_product":
            return full((), float(value), dtype=widened(param.dtype))
        return super()._adopt(name, value, param)

    def _states(self, param: Tensor, group: Group) -> tuple[float, Sequence[Tensor | None]]:
        step, averages = super()._states(param, group)
        state = self.state[param]
        if "mu_product" not in state:
            state["mu_product"] = ones((), dtype=step_dtype())
        return step, (*averages, state["mu_product"])

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        beta1, beta2 = map(float, group["betas"])
        mus = [beta1 * (1 - 0.96 ** (at * group["momentum_decay"]) / 2) for at in (step, step + 1)]
        correction, lr = 1 / math.sqrt(1 - beta2**step), float(group["lr"])
        return _nadam.bind(*mus, correction, group["eps"], lr, *moment_options(group))


@Update
def _radam(param: Any, grad: Any, mean: Any, square: Any, *numbers: Any) -> Any:
    rectifier, eps, step_size, *options = numbers
    param, _, mean, square = moments(param, grad, mean, square, *options)
    direction = np.where(rectifier > 0, rectifier * mean / (np.sqrt(square) + eps), mean)
    return param - step_size * direction, mean, square


class RAdam(MomentOptimizer):
    """Adam that trusts the root mean square only as samples of it gather (Liu et al., 2020)."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, options_of(locals()))

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        beta1, beta2 = map(float, group["betas"])
        limit, correction = 2 / (1 - beta2) - 1, 1 - beta2**step
        length = limit - 2 * step * beta2**step / correction  # of the equivalent simple average
        rectifier = 0.0  # stands for plain momentum
        if length > 5:
            share = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
            rectifier = math.sqrt(share * correction)
        step_size = float(group["lr"]) / (1 - beta1**step)
        return _radam.bind(rectifier, group["eps"], step_size, *moment_options(group))
