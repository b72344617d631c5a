import numpy as np
import pytest

import tinygrad_lite as tl
from tests.kernels.layouts import LAYOUTS
from tests.strategies import sample
from tinygrad_lite.nn import functional as F


def in_records(array):
    """Put each row in a record, so that rows are not a whole number of elements apart."""
    records = np.zeros(array.shape[:-1], [("row", array.dtype, array.shape[-1:]), ("tag", "u1")])
    records["row"] = array
    return records["row"]


def attend(*arrays):
    *inputs, grad = map(tl.from_numpy, arrays)
    out = F.scaled_dot_product_attention(*(x.requires_grad_() for x in inputs))
    return out, *tl.autograd.grad(out, inputs, grad)


@pytest.mark.parametrize("layout", [LAYOUTS["rotated"], LAYOUTS["unaligned"], in_records])
def test_each_layout_gives_the_same_results(layout):
    arrays = [sample((2, 9, 8), np.float32, seed) for seed in range(4)]
    tl.testing.assert_close(attend(*map(layout, arrays)), attend(*arrays))
