"""PyTorch's `_foreach_*` functions, which apply one method to each tensor of a list."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tinygrad_lite._tensor import Tensor

_WITH_IN_PLACE = """abs add addcdiv addcmul ceil clamp_max clamp_min cos div exp expm1 floor lerp
    log log1p maximum minimum mul neg pow reciprocal round rsqrt sigmoid sign sin sqrt sub tanh"""


def _for_each(name: str) -> Callable[..., Any]:
    # A bound may be a number, which only the clamps take.
    method = name.replace("maximum", "clamp_min").replace("minimum", "clamp_max")

    def function(tensors: Sequence[Tensor], *operands: Any, **options: Any) -> Any:
        if name == "pow" and not isinstance(tensors, list | tuple):
            return tuple(tensors**exponent for exponent in operands[0])
        lists = [x if isinstance(x, list | tuple) else [x] * len(tensors) for x in operands]
        if any(len(x) != len(tensors) for x in lists):
            sizes = [len(x) for x in (tensors, *lists)]
            raise RuntimeError(f"_foreach_{name} needs lists of one length, got {sizes}")
        results = []
        for tensor, *own in zip(tensors, *lists, strict=True):
            if name.startswith("addc") and len(own) == 3:
                options["value"] = own.pop()
            if name == "norm" and "ord" in options:
                options["p"] = options.pop("ord")
            results.append(getattr(tensor, method)(*own, **options))
        return tensors if name.endswith("_") else tuple(results)

    function.__name__ = function.__qualname__ = f"_foreach_{name}"
    function.__module__ = "tinygrad_lite"
    return function


FUNCTIONS = {
    f"_foreach_{name}": _for_each(name)
    for name in ["copy_", "zero_", "max", "norm"]
    + [name + suffix for name in _WITH_IN_PLACE.split() for suffix in ("", "_")]
}


def group_tensors(lists: Sequence[Sequence[Any]], with_indices: bool = False) -> dict[Any, Any]:
    """Split parallel lists by the device and dtype of the first one's tensors."""
    places: dict[Any, list[int]] = {}
    for at, tensor in enumerate(lists[0]):
        places.setdefault((tensor.device, tensor.dtype), []).append(at)
    return {
        key: ([[x[at] for at in own] if x else [] for x in lists], own if with_indices else [])
        for key, own in places.items()
    }
