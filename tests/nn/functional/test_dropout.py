import numpy as np
import pytest

import tinygrad_lite as tl
from tests.support import check_parity, raises

ROWS = [
    "F.dropout(x)", "F.dropout(x, 0.0)", "F.dropout(x, 1.0)", "F.dropout(x, 0.3, False)",
    "F.dropout(x.transpose(0, 2), 0.3)", "F.dropout(x[..., ::2], 0.3)", "F.dropout(x.sum(), 0.1)",
    "F.dropout(x[:0])", "F.dropout(x[:1].expand(3, -1, -1, -1))", "F.dropout(x * x, inplace=True)",
    raises("F.dropout(x.long())"), raises("F.dropout(x, 1.5)"), "F.dropout1d(x[0])",
    "F.dropout1d(x[0, 0], 0.3)",
    raises("F.dropout1d(x)"), "F.dropout2d(x, 0.3)", "F.dropout2d(x[0])", "F.dropout2d(x[0, 0])",
    raises("F.dropout2d(x.flatten())"), "F.dropout2d(x.transpose(0, 1) * 2, inplace=True)",
    "F.dropout3d(x)", "F.dropout3d(x[..., None])", "nn.Dropout(0.2)(x)", "nn.Dropout().eval()(x)",
    "nn.Dropout1d()(x[0])", "nn.Dropout2d()(x)", "nn.Dropout3d()(x)", raises("nn.Dropout(-0.1)"),
    "repr(nn.Dropout2d(0.1, True))",
]  # fmt: skip


@pytest.mark.filterwarnings("ignore:dropout2d")
@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_seed_gives_the_masks_of_pytorch(torch, row, dtype):
    def call(lib, x):
        lib.manual_seed(2)
        return eval(row, {"F": lib.nn.functional, "nn": lib.nn, "x": x}), lib.rand(1)

    check_parity(torch, call, np.random.default_rng(0).random((4, 3, 2, 5)).astype(dtype), order=2)


@pytest.mark.parametrize("p", [0.1, 0.15, 0.35, 0.7])
def test_survivors_are_scaled_to_the_bit(torch, kernels, p):
    def dropped(lib):
        lib.manual_seed(0)
        return lib.nn.functional.dropout(lib.rand(3000), p).tolist()

    assert dropped(tl) == dropped(torch)


def test_in_place_returns_its_input():
    x = tl.ones(100)
    assert tl.nn.Dropout(inplace=True)(x) is x
    assert set(x.tolist()) == {0, 2}
