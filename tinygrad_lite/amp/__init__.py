"""Automatic mixed precision. Tensors stay float32 under it, which is what a CPU is quickest at."""

from tinygrad_lite.amp import autocast_mode as autocast_mode, grad_scaler as grad_scaler
from tinygrad_lite.amp.autocast_mode import (
    autocast as autocast,
    custom_bwd as custom_bwd,
    custom_fwd as custom_fwd,
    is_autocast_available as is_autocast_available,
)
from tinygrad_lite.amp.grad_scaler import GradScaler as GradScaler
