"""The GPU libraries that programs ask about or configure. None is in use."""

from tinygrad_lite.backends import cuda, cudnn, mps

__all__ = ["cuda", "cudnn", "mps"]
