"""The same values, laid out in memory in different ways."""

import numpy as np


def _strided(array):
    wide = np.zeros((*array.shape, 2), array.dtype)
    wide[..., 0] = array
    return wide[..., 0]


def _read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def _unaligned(array):
    raw = bytearray(b"\0" + array.tobytes())
    return np.frombuffer(raw, array.dtype, offset=1).reshape(array.shape)


def _rotated(array):
    return np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0) if array.ndim else array


LAYOUTS = {
    "contiguous": np.array,
    "transposed": lambda array: array.copy(order="F"),
    "rotated": _rotated,
    "reversed": lambda array: np.flip(np.flip(array).copy()) if array.ndim else array,
    "strided": _strided,
    "read-only": _read_only,
    "unaligned": _unaligned,
}


def whole_numbers(shape, dtype=np.float32, seed=0):
    """Return small integers, whose sums and products are exact in any order."""
    return np.asarray(np.random.default_rng(seed).integers(-8, 9, shape), dtype)
