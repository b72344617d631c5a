"""Layers that are composed from other ops: their text, weights, values and gradients."""

import pytest

import tinygrad_lite as tl
from tests.strategies import sample
from tests.support import assert_same, check_expression

VOLUME = (2, 4, 5, 4, 6)
MODULES = {
    VOLUME: [
        "Conv3d(4, 6, 3, padding=1)", "Conv3d(4, 2, (2, 3, 1), (2, 1, 2), (2, 0, 1), 2 - 1, 2)",
        "Conv3d(4, 4, 2, 1, 'same', (3, 1, 1), 4, False)",
        "Conv3d(4, 2, 3, 2, 1, padding_mode='circular')", "ConvTranspose3d(4, 6, 3, 2, 1, 1, 2)",
        "ConvTranspose3d(4, 2, 2, 1, 0, 1, 1, False, 2)", "MaxPool3d(2)",
        "MaxPool3d(3, 2, 1, 1, True, True)", "AvgPool3d(3, 2, 1, True, False)",
        "AvgPool3d(2, divisor_override=3)", "AdaptiveMaxPool3d((2, None, 4), True)",
        "AdaptiveAvgPool3d((3, 2, 4))", "AdaptiveAvgPool3d(1)", "ZeroPad3d(1)",
        "ConstantPad3d((1, 0, 2, 1, 0, 1), 2.0)", "ReflectionPad3d(2)", "ReplicationPad3d(1)",
        "CircularPad3d(1)",
    ],
}  # fmt: skip


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    ("source", "shape"), [(source, shape) for shape in MODULES for source in MODULES[shape]]
)
def test_module(torch, source, shape):
    seeded = f"(lib.manual_seed(0), lib.nn.{source})[1]"
    ours, theirs = (eval(seeded, {"lib": library}) for library in (tl, torch))
    assert repr(ours) == repr(theirs)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_same(list(ours.state_dict().values()), list(theirs.state_dict().values()))
    check_expression(torch, f"{seeded}.double()(x)", 1, x=sample(shape).astype(float))
