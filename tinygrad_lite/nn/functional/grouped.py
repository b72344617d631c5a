"""Products in groups of uneven size, as in a mixture of experts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tinygrad_lite.core.state import array_of
from tinygrad_lite.ops.joining import cat, stack

if TYPE_CHECKING:
    from tinygrad_lite._tensor import Tensor

__all__ = ["grouped_mm"]


def grouped_mm(mat_a: Tensor, mat_b: Tensor, *, offs: Tensor | None = None) -> Tensor:
    """Multiply group by group. A 3-d operand has a matrix for each, and a 2-d one is cut up.

    `offs` holds where each group ends: in the rows of `mat_a`, in the columns of `mat_b`, or, if
    both are 2-d, in the inner axis. Rows or columns past the last group give zeros.
    """
    a, b = array_of(mat_a, "mat_a").shape, array_of(mat_b, "mat_b").shape
    if not {len(a), len(b)} <= {2, 3} or (offs is None) != (len(a) == len(b) == 3):
        raise RuntimeError(
            f"grouped_mm takes 2-d or 3-d tensors, with offs unless both are 3-d, got {a} and {b}"
        )
    if offs is None:
        return mat_a.bmm(mat_b)
    ends = array_of(offs, "offs")
    groups = a[0] if len(a) == 3 else b[0] if len(b) == 3 else ends.size
    length = a[0] if len(b) == 3 else b[1] if len(a) == 3 else a[1]
    if ends.shape != (groups,) or not groups or ends.dtype.kind != "i":
        raise RuntimeError(f"offs must hold an integer for each of {groups} groups, got {ends}")
    pieces = np.diff([0, *offs.tolist(), length]).tolist()
    if min(pieces) < 0:
        raise RuntimeError(f"offs must ascend from 0 to at most {length}, got {ends}")
    if len(a) == len(b):
        pairs = zip(mat_a.split(pieces, 1)[:-1], mat_b.split(pieces)[:-1], strict=True)
        return stack([left @ right for left, right in pairs])
    if len(a) == 3:
        return grouped_mm(mat_b.mT, mat_a.mT, offs=offs).mT.contiguous()
    pairs = zip(mat_a.split(pieces)[:-1], mat_b.unbind(), strict=True)
    return cat([*(rows @ matrix for rows, matrix in pairs), mat_a.new_zeros(pieces[-1], b[2])])
