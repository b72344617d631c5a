"""Logging for TensorBoard, through tensorboardX."""

from tinygrad_lite.utils.tensorboard.writer import SummaryWriter

__all__ = ["SummaryWriter"]
