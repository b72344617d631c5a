"""Gradients on request, derivatives of your own, and ways to check them."""

from tinygrad_lite.autograd.anomaly_mode import (
    detect_anomaly,
    is_anomaly_enabled,
    set_detect_anomaly,
)
from tinygrad_lite.autograd.function import Function
from tinygrad_lite.autograd.gradients import backward, grad

__all__ = [
    "Function", "backward", "detect_anomaly", "grad", "is_anomaly_enabled", "set_detect_anomaly",
]  # fmt: skip
