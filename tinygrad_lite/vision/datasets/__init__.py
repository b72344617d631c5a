"""Public collections of images."""

from tinygrad_lite.vision.datasets.mnist import MNIST, FashionMNIST

__all__ = ["MNIST", "FashionMNIST"]
