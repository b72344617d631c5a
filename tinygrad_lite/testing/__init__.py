"""Testing code that uses tensors: comparisons, checks of losses and layers, and strategies."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tinygrad_lite.testing.checks import check_loss, check_module
from tinygrad_lite.testing.comparison import assert_close
from tinygrad_lite.testing.creation import make_tensor

if TYPE_CHECKING:
    from tinygrad_lite.testing.strategies import *

from tinygrad_lite._extras import from_extra

__all__ = ["assert_close", "check_loss", "check_module", "make_tensor"]

_STRATEGIES = (
    "arrays", "broadcastable_pairs", "broadcastable_shapes", "dim_tuples", "dims", "in_any_order",
    "logits_and_targets", "networks", "networks_and_inputs", "probabilities", "shapes", "tensors",
)  # fmt: skip


def _strategy(name: str) -> Any:
    # Only the strategies need Hypothesis, so they are imported when one is asked for.
    if name != "strategies" and name not in _STRATEGIES:
        raise AttributeError(f"tinygrad_lite has no 'testing.{name}'")
    strategies = from_extra("testing", f"{__name__}.strategies")
    return strategies if name == "strategies" else getattr(strategies, name)


if not TYPE_CHECKING:  # which would then accept any name
    __getattr__ = _strategy
