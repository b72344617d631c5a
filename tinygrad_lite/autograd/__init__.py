"""Gradients on request, derivatives of your own, and ways to check them."""

from typing import TYPE_CHECKING

from tinygrad_lite.autograd import functional
from tinygrad_lite.autograd.anomaly_mode import (
    detect_anomaly,
    is_anomaly_enabled,
    set_detect_anomaly,
)
from tinygrad_lite.autograd.checks import GradcheckError, gradcheck, gradgradcheck
from tinygrad_lite.autograd.function import Function
from tinygrad_lite.autograd.gradients import backward, grad
from tinygrad_lite.core.modes import enable_grad, inference_mode, no_grad, set_grad_enabled

if TYPE_CHECKING:  # `compat` puts these here
    from tinygrad_lite.compat import autograd_profiler as profiler
    from tinygrad_lite.compat.variable import Variable

__all__ = [
    "Function", "GradcheckError", "Variable", "backward", "detect_anomaly", "enable_grad",
    "functional", "grad", "gradcheck", "gradgradcheck", "inference_mode", "is_anomaly_enabled",
    "no_grad", "profiler", "set_detect_anomaly", "set_grad_enabled",
]  # fmt: skip
