"""Running a `Loop` by itself."""

import numpy as np

from tinygrad_lite.kernels.runtime.buffers import FIXED, Buffer
from tinygrad_lite.kernels.runtime.planner import Planner, native_call


def run_loop(loop, operands, overwrite=False):
    """Return the sum, or None if it declined, and the results, which may overwrite an operand."""

    class Fixed(Planner):
        def empty(self, shape, dtype):
            arrays.append(array := np.empty(shape, dtype))
            return Buffer(self, array, FIXED, array)

    planner, arrays = Fixed(), []
    sealed = [Buffer(planner, x, FIXED, x) if type(x) is np.ndarray else x for x in operands]
    total = planner.constant(np.nan)
    outputs = loop.plan(planner, sealed, sealed[:overwrite], total)
    declined = native_call(planner.take_launches())() >= 0
    return None if declined else total.item(), [output._array for output in outputs]
