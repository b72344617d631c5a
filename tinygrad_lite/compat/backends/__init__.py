"""The GPU libraries that programs ask about or configure. None is in use."""

from tinygrad_lite.compat.backends import cuda, cudnn, mps

__all__ = ["cuda", "cudnn", "mps"]
