"""Tools around training."""

from tinygrad_lite.utils import checkpoint, data, dlpack

__all__ = ["checkpoint", "data", "dlpack"]
