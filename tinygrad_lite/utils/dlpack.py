"""Sharing memory with other array libraries."""

from tinygrad_lite.ops.exchange import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
