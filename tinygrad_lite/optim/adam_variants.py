"""Adamax, NAdam and RAdam."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.ops.creation import full, ones
from tinygrad_lite.ops.half_precision import widened
from tinygrad_lite.optim.adam import averaged, averaged_square, check_betas, decay_and_shrink
from tinygrad_lite.optim.optimizer import Group, Params, options_of
from tinygrad_lite.optim.pointwise import (
    BoundUpdate,
    PointwiseOptimizer,
    Update,
    buffer,
    count_step,
    descent_direction,
)


class _TwoAverages(PointwiseOptimizer):
    _second = "exp_avg_sq"

    def _check_options(self, group: Group) -> None:
        super()._check_options(group)
        check_betas(group)

    def _states(self, param: Tensor, group: Group) -> tuple[float, Sequence[Tensor | None]]:
        state = self.state[param]
        return count_step(state), [buffer(state, name, param) for name in ("exp_avg", self._second)]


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


class Adamax(_TwoAverages):
    """Adam that divides by a decaying maximum of the gradient's size (Kingma and Ba, 2015)."""

    _second = "exp_inf"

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
    param: Any,
    grad: Any,
    mean: Any,
    square: Any,
    product: Any,
    mu: Any,
    mu_next: Any,
    maximize: Any,
    weight_decay: Any,
    shrink: Any,
    mean_rate: Any,
    square_rate: Any,
    beta2: Any,
    correction: Any,
    eps: Any,
    lr: Any,
) -> tuple[Any, ...]:
    grad = descent_direction(param, grad, maximize, weight_decay)
    mean = averaged(mean, grad, mean_rate)
    square = averaged_square(square, grad, beta2, square_rate)
    product = product.astype(param.dtype)
    ahead = (1 - mu) / (1 - product) * grad + mu_next / (1 - product * mu_next) * mean
    param = param if shrink is None else shrink * param
    return param - lr * (ahead / (np.sqrt(square) * correction + eps)), mean, square


_nadam = Update(_nesterov_adam, advance=lambda product, mu: product * mu)


class NAdam(_TwoAverages):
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
            state["mu_product"] = ones(())
        return step, (*averages, state["mu_product"])

    def _bind(self, group: Group, step: float) -> BoundUpdate:
        beta1, beta2 = map(float, group["betas"])
        return _nadam.bind(
            *[beta1 * (1 - 0.96 ** (at * group["momentum_decay"]) / 2) for at in (step, step + 1)],
            group["maximize"] or None,
            *decay_and_shrink(group),
            1 - beta1,
            1 - beta2,
            beta2,
            1 / math.sqrt(1 - beta2**step),
            group["eps"],
            float(group["lr"]),
        )


@Update
def _radam(
    param: Any,
    grad: Any,
    mean: Any,
    square: Any,
    maximize: Any,
    weight_decay: Any,
    shrink: Any,
    mean_rate: Any,
    square_rate: Any,
    beta2: Any,
    rectifier: Any,
    eps: Any,
    step_size: Any,
) -> tuple[Any, ...]:
    grad = descent_direction(param, grad, maximize, weight_decay)
    mean = averaged(mean, grad, mean_rate)
    square = averaged_square(square, grad, beta2, square_rate)
    direction = np.where(rectifier > 0, rectifier * mean / (np.sqrt(square) + eps), mean)
    param = param if shrink is None else shrink * param
    return param - step_size * direction, mean, square


class RAdam(_TwoAverages):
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
        limit, filled = 2 / (1 - beta2) - 1, 1 - beta2**step
        length = limit - 2 * step * beta2**step / filled  # of the equivalent simple average
        rectifier = 0.0  # stands for plain momentum
        if length > 5:
            share = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
            rectifier = math.sqrt(share * filled)
        return _radam.bind(
            group["maximize"] or None,
            *decay_and_shrink(group),
            1 - beta1,
            1 - beta2,
            beta2,
            rectifier,
            group["eps"],
            float(group["lr"]) / (1 - beta1**step),
        )
