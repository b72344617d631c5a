"""Scaling a loss up, so that small gradients survive in float16."""

from __future__ import annotations

import enum
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core.dtypes import float16, float32
from tinygrad_lite.core.modes import no_grad, quiet
from tinygrad_lite.ops.creation import full


class OptState(enum.Enum):
    """How far an optimizer has come since the last `update`."""

    READY, UNSCALED, STEPPED = range(3)


class GradScaler:
    """Scales the loss, unscales the gradients, and skips a step if any of them is not finite.

    The scale shrinks after a skipped step, and grows after `growth_interval` good ones. For any
    device but the CPU, the scaler warns and is disabled.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and str(device) != "cpu":
            warnings.warn(
                f"GradScaler is enabled, but {str(device).upper()} is not available. Disabling.",
                stacklevel=2,
            )
            enabled = False
        if enabled and not 0 < backoff_factor < 1 < growth_factor:
            raise ValueError(
                "backoff_factor must lie between 0 and 1, and growth_factor above 1; "
                f"got {backoff_factor} and {growth_factor}"
            )
        self._device, self._enabled = device, enabled
        self._scale = full((), init_scale, dtype=float32)
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval, self._growth_tracker = growth_interval, 0
        self._stages: dict[int, OptState] = {}  # by the id of the optimizer
        self._overflowed: set[int] = set()

    def scale(self, outputs: Any) -> Any:
        """Multiply a tensor, or each of several, by the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            return outputs * self._scale
        if not isinstance(outputs, Iterable) or isinstance(outputs, str):
            raise ValueError(f"outputs must be a Tensor or Tensors, got {type(outputs).__name__}")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, list | tuple) else scaled

    def unscale_(self, optimizer: Any) -> None:
        """Divide the optimizer's gradients by the scale, at most once between updates."""
        if not self._enabled:
            return
        if stage := self._stages.get(id(optimizer)):
            earlier = "step()" if stage is OptState.STEPPED else "unscale_()"
            raise RuntimeError(f"unscale_() comes after {earlier} with no update() between them")
        params = [param for group in optimizer.param_groups for param in group["params"]]
        grads = [param.grad for param in params if param.grad is not None]
        if any(grad.dtype is float16 for grad in grads):
            raise ValueError("Attempting to unscale FP16 gradients; keep parameters in float32")
        inverse = self._scale.double().reciprocal().float()
        with no_grad():
            if not all([grad.mul_(inverse).isfinite().all() for grad in grads]):  # noqa: C419
                self._overflowed.add(id(optimizer))
        self._stages[id(optimizer)] = OptState.UNSCALED

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale if that is still to do, and take a step if every gradient is finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("an enabled GradScaler cannot unscale the gradients of a closure")
        stage = self._stages.get(id(optimizer))
        if stage is OptState.STEPPED:
            raise RuntimeError("step() has already been called since the last update()")
        if stage is None:
            self.unscale_(optimizer)
        result = None if id(optimizer) in self._overflowed else optimizer.step(*args, **kwargs)
        self._stages[id(optimizer)] = OptState.STEPPED
        return result

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Adapt the scale to the steps since the last update, or set it."""
        if not self._enabled:
            return
        scale = self.get_scale()
        if new_scale is not None:
            scale = float(new_scale)
        elif not self._stages:
            raise RuntimeError("update() needs a step() or an unscale_() before it")
        elif self._overflowed:
            scale, self._growth_tracker = scale * self._backoff_factor, 0
        else:
            self._growth_tracker += 1
            if self._growth_tracker >= self._growth_interval:
                grown = quiet().run(np.float32, scale * self._growth_factor)
                scale, self._growth_tracker = float(grown) if np.isfinite(grown) else scale, 0
        self._scale = full((), scale, dtype=float32)
        self._stages, self._overflowed = {}, set()

    def is_enabled(self) -> bool:
        """Tell whether the scaler does anything."""
        return self._enabled

    def get_scale(self) -> float:
        """Return the scale, which is 1 if the scaler is disabled."""
        return float(self._scale) if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        """Return what the scale is multiplied by after a run of good steps."""
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        """Set what the scale is multiplied by after a run of good steps."""
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        """Return what the scale is multiplied by after a skipped step."""
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        """Set what the scale is multiplied by after a skipped step."""
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        """Return how many good steps in a row make the scale grow."""
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        """Set how many good steps in a row make the scale grow."""
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        """Return the state, with PyTorch's keys. That of a disabled scaler is empty."""
        state = {"scale": self.get_scale(), **{key: getattr(self, at) for key, at in _KEPT.items()}}
        return state if self._enabled else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take on a state that `state_dict` returned."""
        if not self._enabled:
            return
        if missing := {"scale", *_KEPT} - state_dict.keys():
            raise RuntimeError(f"the state lacks {sorted(missing)}; was its scaler disabled?")
        self._scale = full((), state_dict["scale"], dtype=float32)
        vars(self).update({at: state_dict[key] for key, at in _KEPT.items()})


_KEPT = {
    key: f"_{key.lstrip('_')}"
    for key in ("growth_factor", "backoff_factor", "growth_interval", "_growth_tracker")
}
