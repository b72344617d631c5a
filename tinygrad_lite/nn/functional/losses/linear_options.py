"""The settings that PyTorch takes for `linear_cross_entropy`."""

from __future__ import annotations

import dataclasses
import re

from tinygrad_lite.core import dtypes


@dataclasses.dataclass(frozen=True)
class LinearCrossEntropyOptions:
    """`acc_dtype` is the least precision to work in. The others are hints that change no result.

    Chunks are always sized automatically, and a graph can always be retained.
    """

    allow_retain_graph: bool = False
    batch_chunk_size: int | None = None
    chunking_method: str | None = "auto"
    acc_policy: str = "auto"
    acc_dtype: dtypes.dtype | None = None

    def __post_init__(self) -> None:
        size, method, dtype = self.batch_chunk_size, self.chunking_method, self.acc_dtype
        if size is not None and not (isinstance(size, int) and size > 0):
            raise ValueError(f"batch_chunk_size must be a positive int or None, got {size!r}")
        if method is not None and not re.fullmatch(r"auto|aspect_ratio(:0*[1-9]\d*)?", method):
            raise ValueError(f"chunking_method must be auto or aspect_ratio[:N], got {method!r}")
        if self.acc_policy not in (policies := ("auto", "accurate", "balanced", "compact")):
            raise ValueError(f"acc_policy must be one of {policies}, got {self.acc_policy!r}")
        if dtype is not None and not getattr(dtype, "is_floating_point", False):
            raise ValueError(f"acc_dtype must be a floating dtype or None, got {dtype!r}")
