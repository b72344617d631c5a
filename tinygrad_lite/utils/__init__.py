"""Tools around training."""

from tinygrad_lite.utils import data, dlpack

__all__ = ["data", "dlpack"]
