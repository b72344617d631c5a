"""The modules that pad, pool and resize."""

import pytest

from tests.strategies import sample
from tests.support import check_expression
from tinygrad_lite import nn
from tinygrad_lite.testing import check_module

MODULES = [
    "ZeroPad1d(2)", "ZeroPad2d((1, 2, -1, 0))", "ConstantPad1d((1, 0), 3.5)",
    "ConstantPad2d(1, -1)", "ReflectionPad1d(2)", "ReflectionPad2d((1, 2, 0, 3))",
    "ReplicationPad1d((4, 1))", "ReplicationPad2d(2)", "CircularPad1d(1)", "CircularPad2d(2)",
    "MaxPool1d(2, 1, 1, 2)", "MaxPool2d(2)", "MaxPool2d((3, 2), 2, 1, 1, True, True)",
    "AvgPool1d(3, None, 1, True, False)", "AvgPool2d(2)", "AvgPool2d(3, 2, 1, True, False, 5)",
    "AdaptiveMaxPool1d(2, True)", "AdaptiveMaxPool2d((None, 2))", "AdaptiveAvgPool1d(3)",
    "AdaptiveAvgPool2d((1, 1))", "Upsample(scale_factor=2)", "Upsample((3, 7), None, 'bilinear')",
    "Upsample(None, (1.5, 2), 'bilinear', True, True)",
]  # fmt: skip


def public(module):
    return {name: value for name, value in vars(module).items() if not name.startswith("_")}


@pytest.mark.parametrize("source", MODULES)
def test_module(torch, source):
    ours, theirs = (eval(f"nn.{source}", {"nn": library}) for library in (nn, torch.nn))
    assert repr(ours) == repr(theirs)
    assert public(ours) == public(theirs)
    shape = (2, 2, 5) if "1d" in source else (2, 2, 4, 5)
    check_expression(torch, f"lib.nn.{source}(x)", x=sample(shape))
    check_module(ours, shape)
