"""Tools around training."""

from tinygrad_lite.utils import data

__all__ = ["data"]
