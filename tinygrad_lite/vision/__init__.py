"""The part of torchvision that MNIST scripts use."""

from tinygrad_lite.vision import datasets, transforms

__all__ = ["datasets", "transforms"]
