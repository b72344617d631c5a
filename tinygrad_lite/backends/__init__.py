"""The GPU libraries that programs ask about or configure. None is in use."""

from tinygrad_lite.backends import cudnn, mps

__all__ = ["cudnn", "mps"]
