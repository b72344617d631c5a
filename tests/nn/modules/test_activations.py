import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import check_parity
from tinygrad_lite.testing import check_module

LAYERS = [
    ("ReLU6",), ("ReLU6", True), ("PReLU",), ("PReLU", 4, 0.1), ("ELU", 0.5, True), ("SELU",),
    ("CELU", 2.0), ("GELU",), ("GELU", "tanh"), ("SiLU", True), ("Mish",), ("GLU",),
    ("Softsign",), ("Softmin", 1), ("Hardtanh", -0.5, 1.5), ("Hardsigmoid", True),
    ("Hardswish", True), ("Hardshrink", 1.0), ("Softshrink",), ("Tanhshrink",),
    ("Threshold", 0.5, 0.5, True), ("Identity", 7), ("Unflatten", 1, (2, -1)),
]  # fmt: skip


@pytest.mark.parametrize("row", LAYERS, ids=str)
def test_matches_pytorch(torch, row):
    def call(library, x):
        layer, y = getattr(library.nn, row[0])(*row[1:]), x * 2
        return layer(y), y, repr(layer), list(layer.state_dict().items())

    check_parity(torch, call, sample((3, 4), "float32"))


@pytest.mark.parametrize("row", [row for row in LAYERS if row[-1] is not True], ids=str)
@pytest.mark.slow
def test_passes_check_module(row):
    check_module(getattr(tl.nn, row[0])(*row[1:]), (3, 4))


def test_bad_options_are_refused_at_once():
    with pytest.raises(AssertionError, match="must exceed"):
        tl.nn.Hardtanh(1, 1)
    with pytest.raises(TypeError, match="tuple of ints"):
        tl.nn.Unflatten(1, (2, 2.0))
