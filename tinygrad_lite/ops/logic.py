"""Operations on truth values and on bits."""

from __future__ import annotations

import numpy as np

from tinygrad_lite.core.op import Op
from tinygrad_lite.ops.pointwise import binary, pointwise, unary
from tinygrad_lite.ops.promotions import promote_bits, promote_integers

__all__ = [
    "bitwise_and", "bitwise_left_shift", "bitwise_not", "bitwise_or", "bitwise_right_shift",
    "bitwise_xor", "logical_and", "logical_not", "logical_or", "logical_xor",
]  # fmt: skip


def _logical(ufunc: np.ufunc) -> Op:
    return pointwise(ufunc.__name__, ufunc)


def _bitwise(name: str, ufunc: np.ufunc) -> Op:
    promotion = promote_integers if "shift" in name else promote_bits
    return pointwise(f"bitwise_{name}", ufunc, promotion=promotion)


logical_and = binary(_logical(np.logical_and), "Return where both are nonzero.")
logical_or = binary(_logical(np.logical_or), "Return where either is nonzero.")
logical_xor = binary(_logical(np.logical_xor), "Return where exactly one is nonzero.")
logical_not = unary(_logical(np.logical_not), "Return where elements are 0.")

bitwise_and = binary(_bitwise("and", np.bitwise_and), "Return `input & other`.")
bitwise_or = binary(_bitwise("or", np.bitwise_or), "Return `input | other`.")
bitwise_xor = binary(_bitwise("xor", np.bitwise_xor), "Return `input ^ other`.")
bitwise_not = unary(_bitwise("not", np.invert), "Return `~input`.")
bitwise_left_shift = binary(_bitwise("left_shift", np.left_shift), "Return `input << other`.")
bitwise_right_shift = binary(_bitwise("right_shift", np.right_shift), "Return `input >> other`.")
