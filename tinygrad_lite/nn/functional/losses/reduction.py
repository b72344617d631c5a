"""From a loss per element to one number, and the precision in which definitions work."""

from __future__ import annotations

from typing import Any, Literal

from tinygrad_lite._tensor import Tensor
from tinygrad_lite.core import dtypes

Reduction = Literal["none", "mean", "sum"]


def read_reduction(
    reduction: str, size_average: bool | None = None, reduce: bool | None = None
) -> Reduction:
    """Check `reduction`. PyTorch's two older flags override it, if either is given."""
    if size_average is not None or reduce is not None:
        if reduce is not None and not reduce:
            return "none"
        return "mean" if size_average is None or size_average else "sum"
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'none', 'mean' or 'sum', got {reduction!r}")
    return reduction  # type: ignore[return-value]


def reduced(losses: Tensor, reduction: Reduction, count: Tensor | float | None = None) -> Tensor:
    """Apply a reduction. The mean divides by `count`, which is by default that of the losses."""
    if reduction != "mean":
        return losses if reduction == "none" else losses.sum()
    count = losses.numel() if count is None else count
    # Dividing first, because the sum can overflow where the mean does not.
    return (losses / count).sum() if losses.numel() else losses.sum() / count


def widened(value: Any) -> Any:
    """Return a tensor in float64, and anything else as it is."""
    return value.to(dtypes.float64) if isinstance(value, Tensor) else value


def is_mask(value: Any) -> bool:
    """Tell whether a value is a tensor of truth values."""
    return isinstance(value, Tensor) and value.dtype is dtypes.bool
