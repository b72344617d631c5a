"""The names that a suite needs."""

from tinygrad_lite.benchmark.case import *  # noqa: F403
